//! An nginx site on loopback, and a load that checks every response.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use syscomb_tests::*;

const INDEX: &str = "<h1>It works</h1>\n";
const CLIENTS: usize = 4;

fn large_page() -> String {
    (0..40_000).map(|line| format!("{line}\n")).collect()
}

pub struct Site {
    pub scratch: Scratch,
    nginx: PathBuf,
    address: SocketAddr,
    daemon: &'static str,
}

impl Site {
    /// `daemon` is `on` or `off`.
    pub fn new(daemon: &'static str) -> Option<Self> {
        let nginx = tool("nginx")?;
        let scratch = Scratch::new();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let template = fs::read_to_string(source_path("programs/nginx.conf")).unwrap();
        scratch.write(
            "nginx.conf",
            template.replace("ADDRESS", &address.to_string()),
        );
        scratch.write("html/index.html", INDEX);
        scratch.write("html/large.txt", large_page());
        // Root's workers run as another user.
        let uploads = scratch.path("html/uploads");
        fs::create_dir(&uploads).unwrap();
        fs::set_permissions(uploads, Permissions::from_mode(0o777)).unwrap();
        Some(Self {
            scratch,
            nginx,
            address,
            daemon,
        })
    }

    /// Starts nginx through `launcher`, calls `visit`, and stops nginx gracefully.
    pub fn serve(&self, launcher: &mut Command, visit: impl FnOnce()) -> Outcome {
        launcher.arg(&self.nginx).arg("-p").arg(self.scratch.root());
        launcher.args([
            "-c",
            "nginx.conf",
            "-g",
            &format!("daemon {};", self.daemon),
        ]);
        let running = launcher.start();
        let killed = || running.stderr().contains("killed");
        let failed = || running.has_exited() && running.stderr().contains("syscomb");
        eventually("nginx starts", || self.master().is_some() || failed());
        let master = self.master().unwrap_or_else(|| panic!("{running}"));

        // Otherwise a worker may read the master's greeting in either state.
        eventually("the workers are idle", || all_idle(master) || killed());
        visit();
        kill(master, Signal::SIGQUIT).unwrap();
        eventually("nginx ends", || self.master().is_none() || killed());
        assert!(!killed(), "{running}");
        let outcome = running.finish();
        outcome.assert_success();
        let errors = self.scratch.read("error.log");
        assert!(!errors.contains("[alert]"), "{errors}\n{outcome}");
        outcome
    }

    fn master(&self) -> Option<Pid> {
        let text = fs::read_to_string(self.scratch.path("nginx.pid")).ok()?;
        Some(Pid::from_raw(text.strip_suffix('\n')?.parse().ok()?))
    }

    fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    /// Returns the status and the body.
    pub fn request(&self, method: &str, path: &str) -> (u16, String) {
        response(self.send(&format!("{method} {path} HTTP/1.0\r\n\r\n")))
    }

    pub fn load(&self, requests: usize) {
        self.crowd();
        let large = large_page();
        thread::scope(|scope| {
            for _ in 0..CLIENTS {
                scope.spawn(|| {
                    for _ in 0..requests / CLIENTS / 3 {
                        assert_eq!(self.request("GET", "/"), (200, INDEX.to_owned()));
                        assert!(self.request("GET", "/large.txt") == (200, large.clone()));
                        assert_eq!(self.request("GET", "/missing").0, 404);
                    }
                });
            }
        });
    }

    /// Many half-sent requests at once, so that a worker's heap grows in every
    /// run, and not only in those with unlucky timing.
    fn crowd(&self) {
        let crowd: Vec<_> = (0..200).map(|_| self.send("GET / HTTP/1.0\r\n")).collect();
        assert_eq!(self.request("GET", "/").0, 200);
        for mut stream in crowd {
            stream.write_all(b"\r\n").unwrap();
            assert_eq!(response(stream), (200, INDEX.to_owned()));
        }
    }
}

fn all_idle(master: Pid) -> bool {
    let read = |file: String| fs::read_to_string(file).unwrap_or_default();
    let sleeps = |pid: &str| read(format!("/proc/{pid}/status")).contains("State:\tS");
    let children = read(format!("/proc/{master}/task/{master}/children"));
    let workers: Vec<_> = children.split_whitespace().collect();
    workers.len() == 2 && sleeps(&master.to_string()) && workers.into_iter().all(sleeps)
}

fn response(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").expect("nginx sent no response");
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    (status, body.to_owned())
}

impl Drop for Site {
    /// A daemon has left the test's process group, and leads one of its own.
    fn drop(&mut self) {
        if let Some(master) = self.master().filter(|_| self.daemon == "on") {
            let _ = killpg(master, Signal::SIGKILL);
        }
    }
}
