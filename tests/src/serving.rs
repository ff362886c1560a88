//! Learns and enforces `programs/serving.c`, with its clients and its database.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::{Learning, Scratch, Trial, compile, enforce, free_address};

thread_local! {
    /// A policy names folders and ports, so all of a test's runs have the same.
    static FOLDER: Scratch = Scratch::new();
    static ADDRESSES: [SocketAddr; 3] = [(); 3].map(|()| free_address());
    static DATABASE: TcpListener = TcpListener::bind(ADDRESSES.with(|it| it[2])).unwrap();
}

pub fn serving() -> PathBuf {
    compile("programs/serving.c")
}

/// Until it is dropped, each of the program's sockets gets a byte to read.
pub struct Peers {
    addresses: [SocketAddr; 3],
    is_over: Arc<AtomicBool>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Peers {
    pub fn start() -> Peers {
        let addresses @ [service, control, _] = ADDRESSES.with(|it| *it);
        let database = DATABASE.with(TcpListener::try_clone).unwrap();
        database.set_nonblocking(true).unwrap();
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        let is_over = Arc::new(AtomicBool::new(false));
        let has_ended = Arc::clone(&is_over);
        let thread = thread::spawn(move || {
            while !has_ended.load(SeqCst) {
                let connect =
                    |address| TcpStream::connect_timeout(&address, Duration::from_millis(20));
                let streams = [
                    connect(service),
                    connect(control),
                    database.accept().map(|it| it.0),
                ];
                streams
                    .into_iter()
                    .flatten()
                    .for_each(|mut stream| _ = stream.write(b"xxxx"));
                let _ = datagrams.send_to(b"x", service);
                thread::sleep(Duration::from_millis(5));
            }
        });
        Peers {
            addresses,
            is_over,
            thread: Some(thread),
        }
    }

    #[track_caller]
    pub fn trial(&self, command: &mut Command, script: &str) -> Trial {
        FOLDER.with(|folder| Trial::within(folder, self.introduce(command), script))
    }

    pub fn introduce<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let ports = self.addresses.map(|address| address.port().to_string());
        command.envs(["SERVICE", "CONTROL", "DATABASE"].into_iter().zip(ports))
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        self.thread.take().map(thread::JoinHandle::join);
    }
}

pub struct Served {
    learning: Learning,
    pub training: Trial,
    script: String,
}

impl Deref for Served {
    type Target = Learning;

    fn deref(&self) -> &Learning {
        &self.learning
    }
}

/// Runs `launcher` on the program and its script, in which `SELF` is the program.
#[track_caller]
pub fn serve(launcher: &mut Command, script: &str) -> Trial {
    let (peers, script) = (
        Peers::start(),
        script.replace("SELF", serving().to_str().unwrap()),
    );
    peers.trial(launcher.arg(serving()), &script)
}

impl Served {
    #[track_caller]
    pub fn learn(options: &[&str], script: &str) -> Served {
        let learning = Learning::new();
        let training = serve(&mut learning.learn(options), script);
        training.assert_success();
        Served {
            learning,
            training,
            script: script.to_owned(),
        }
    }

    /// The script of the training, with its `try` steps.
    #[track_caller]
    pub fn enforce(&self) -> Trial {
        self.enforce_on(&[], &self.script)
    }

    #[track_caller]
    pub fn enforce_on(&self, options: &[&str], script: &str) -> Trial {
        let trial = serve(enforce(&self.path(), options).env("ENFORCED", "1"), script);
        trial.assert_success();
        assert!(
            !trial.stderr.contains("denied") || trial.stderr.contains("mkdir"),
            "{}",
            *trial
        );
        trial
    }
}
