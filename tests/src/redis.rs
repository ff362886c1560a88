//! A redis server on loopback, and a load that checks every reply.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use crate::loopback::{self, free_address};
use crate::running::is_idle;
use crate::{Outcome, Run, Scratch, eventually, tool};

pub struct Redis {
    /// Its working directory, where `BGSAVE` leaves `dump.rdb`.
    pub scratch: Scratch,
    server: PathBuf,
    address: SocketAddr,
}

impl Redis {
    pub fn new() -> Option<Self> {
        Some(Self {
            server: tool("redis-server")?,
            scratch: Scratch::new(),
            address: free_address(),
        })
    }

    /// Starts redis through `launcher`, calls `use_server` with the launcher's pid (under
    /// `syscomb run` that is redis's own), and stops redis with SIGTERM.
    #[track_caller]
    pub fn serve(&self, launcher: &mut Command, use_server: impl FnOnce(u32)) -> Outcome {
        launcher.arg(&self.server);
        launcher.args(["--bind", "127.0.0.1", "--save", "", "--port"]);
        launcher.arg(self.address.port().to_string());
        launcher.arg("--dir").arg(self.scratch.root());
        let running = launcher.start();
        running.await_stdout("Ready to accept connections");
        eventually("redis is idle", || {
            is_idle(running.pid()) || running.has_exited()
        });
        use_server(running.pid());
        running.signal(libc::SIGTERM);
        let outcome = running.finish();
        outcome.assert_success().assert_stdout_has("bye bye");
        outcome
    }

    /// Sends one inline command, such as `GET key`, and returns the text of the reply.
    #[track_caller]
    pub fn command(&self, line: &str) -> String {
        ask(&mut self.connect(), line)
    }

    /// `SET` and `GET` this many keys.
    #[track_caller]
    pub fn load(&self, keys: usize) {
        let mut client = self.connect();
        for key in 0..keys {
            assert_eq!(ask(&mut client, &format!("SET k{key} v{key}")), "OK");
            assert_eq!(ask(&mut client, &format!("GET k{key}")), format!("v{key}"));
        }
    }

    /// `BGSAVE`, and `INFO` until it has succeeded.
    #[track_caller]
    pub fn save_in_background(&self) {
        let dump = self.scratch.path("dump.rdb");
        let _ = std::fs::remove_file(&dump);
        assert_eq!(self.command("BGSAVE"), "Background saving started");
        eventually("the save ends", || {
            self.command("INFO").contains("rdb_bgsave_in_progress:0")
        });
        assert!(self.command("INFO").contains("rdb_last_bgsave_status:ok"));
        assert!(dump.exists());
    }

    #[track_caller]
    fn connect(&self) -> BufReader<TcpStream> {
        BufReader::new(loopback::send(self.address, ""))
    }
}

#[track_caller]
fn ask(client: &mut BufReader<TcpStream>, line: &str) -> String {
    let request = format!("{line}\r\n");
    client.get_mut().write_all(request.as_bytes()).unwrap();
    let mut head = String::new();
    client.read_line(&mut head).unwrap();
    match head.trim_end().split_at_checked(1) {
        Some(("+" | ":", text)) => text.to_owned(),
        Some(("$", "-1")) => String::new(),
        Some(("$", length)) => {
            let mut text = vec![0; length.parse::<usize>().unwrap() + "\r\n".len()];
            client.read_exact(&mut text).unwrap();
            String::from_utf8_lossy(text.trim_ascii_end()).into_owned()
        }
        _ => panic!("redis answered {line:?} with {head:?}"),
    }
}
