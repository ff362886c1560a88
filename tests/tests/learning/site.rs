//! A real server in a scratch directory: trained on one request, and then held to that.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use syscomb_policy::seccomp::{ARCH_X86_64, Data, Instruction, RET_ALLOW, evaluate};
use syscomb_servers::{processes, programs};
use syscomb_tests::*;

use crate::status::{states, status_of};

pub struct Site {
    pub scratch: Scratch,
    pub learning: Learning,
    pub address: SocketAddr,
    /// For what stands behind the server.
    pub other: SocketAddr,
    program: PathBuf,
    arguments: String,
}

impl Site {
    /// In `arguments` and files, `@DIR@`, `@TREE@`, `@PORT@` and `@OTHER@` are filled in.
    pub fn new(program: &str, arguments: &str) -> Option<Site> {
        let program = programs::find(program)
            .inspect_err(|why| skip(&why.to_string()))
            .ok()?;
        Some(Site::of(program, arguments))
    }

    pub fn of(program: PathBuf, arguments: &str) -> Site {
        let scratch = Scratch::new();
        // Root's workers run as another user.
        fs::set_permissions(scratch.root(), Permissions::from_mode(0o777)).unwrap();
        Site {
            scratch,
            learning: Learning::new(),
            address: free_address(),
            other: free_address(),
            program,
            arguments: arguments.to_owned(),
        }
    }

    pub fn expand(&self, text: &str) -> String {
        let text = text
            .replace("@DIR@", self.scratch.root().to_str().unwrap())
            .replace("@TREE@", programs::tree().to_str().unwrap());
        text.replace("@PORT@", &self.address.port().to_string())
            .replace("@OTHER@", &self.other.port().to_string())
    }

    pub fn write(&self, name: &str, text: &str) {
        self.scratch.write(name, self.expand(text));
    }

    /// Calls `use_server` with the launcher's pid, and then stops the server.
    pub fn serve(&self, launcher: &mut Command, use_server: impl FnOnce(u32)) -> Outcome {
        launcher
            .arg(&self.program)
            .args(self.expand(&self.arguments).split(' '));
        launcher.env(
            "LD_LIBRARY_PATH",
            self.expand("@TREE@/usr/lib/x86_64-linux-gnu"),
        );
        launcher
            .env(
                "PYTHONPATH",
                self.expand("@TREE@/usr/lib/python3/dist-packages"),
            )
            .env("PYTHONDONTWRITEBYTECODE", "1");
        launcher.env("HOME", self.scratch.root());
        let running = launcher.current_dir(self.scratch.root()).start();
        eventually("it listens", || {
            running.has_exited() || processes::is_listening(self.address.port())
        });
        assert!(!running.has_exited(), "{running}");
        use_server(running.pid());
        running.signal(libc::SIGTERM);
        running.finish()
    }

    pub fn learn(&self, request: impl FnOnce()) -> Outcome {
        self.serve(&mut self.learning.learn(&[]), |_| request())
    }

    /// Returns the violations.
    pub fn run(&self, action: &str, use_server: impl FnOnce(u32)) -> Vec<Value> {
        let log = self.learning.scratch.path("log");
        let _ = fs::remove_file(&log);
        let options = ["--action", action, "--log", log.to_str().unwrap()];
        let outcome = self.serve(&mut enforce(&self.learning.path(), &options), use_server);
        assert!(!outcome.stderr.contains("syscomb:"), "{outcome}");
        json_lines(&log)
    }

    /// Nothing is denied, and the serving processes have exactly these `expected` abilities.
    #[track_caller]
    pub fn assert_holds<T>(&self, expected: &str, use_server: impl FnOnce(u32) -> T) {
        let serving = &report(&self.learning.path())["serving"][0];
        let violations = self.run("errno", |pid| {
            let _connection = use_server(pid);
            check_threads(pid, serving);
        });
        assert_eq!(violations, [] as [Value; 0]);
        assert_eq!(abilities(serving), expected, "{serving:#}");
    }

    /// Writes `request`, and reads until the answer has `end` in it.
    #[track_caller]
    pub fn ask(&self, request: impl AsRef<[u8]>, end: &str) -> String {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        stream.write_all(request.as_ref()).unwrap();
        let (mut answer, mut piece) = (String::new(), [0; 65536]);
        while !answer.contains(end) {
            let length = stream.read(&mut piece).unwrap();
            assert!(length > 0, "no {end:?} in {answer:?}");
            answer += &String::from_utf8_lossy(&piece[..length]);
        }
        answer
    }

    /// Moves `log` away, sends `signal`, and makes `request` until there is a new one with text in it.
    pub fn rotate(&self, log: &str, pid: u32, signal: Signal, request: impl Fn()) {
        let old = self.scratch.path("rotated");
        fs::rename(self.scratch.path(log), &old).unwrap();
        send(pid, signal);
        eventually("the new log is written", || {
            request();
            fs::metadata(self.scratch.path(log)).is_ok_and(|file| file.len() > 0)
        });
    }
}

#[track_caller]
pub fn get(site: &Site, path: &str, status: u16) {
    assert_eq!(http(site.address, "GET", path).0, status, "{path}");
}

pub fn send(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

/// Sends `signal`, and waits until the master has only new children.
pub fn reload(master: u32, signal: Signal) {
    let old = processes::children(master);
    send(master, signal);
    await_new_children(master, &old);
}

pub fn await_new_children(master: u32, old: &[u32]) {
    eventually("the workers are replaced", || {
        let now = processes::children(master);
        !now.is_empty() && !now.iter().any(|pid| old.contains(pid))
    });
}

/// 2,000 requests from eight clients.
pub fn load(request: impl Fn(usize) + Sync) {
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| (0..250).for_each(&request))));
}

/// Some process serves, and the kernel's filter of each of its threads refuses what the report says.
fn check_threads(main: u32, serving: &Value) {
    let mut checked = 0;
    for pid in [vec![main], processes::children(main)].concat() {
        let status = status_of(pid);
        assert_eq!(status["confined"], true, "{status}");
        // One that connects out before its first client, as etcd may, goes on to `serve-clients`.
        let serves = |state| serving["names"].as_array().unwrap().contains(&json!(state));
        if states(&status).into_iter().all(serves) {
            checked += 1;
            threads_of(pid)
                .into_iter()
                .filter(|_| is_root())
                .for_each(|tid| check_filter(tid, serving));
        }
    }
    assert!(checked > 0, "no process serves");
    if !is_root() {
        runs_elsewhere("only root can read a thread's filters");
    }
}

fn check_filter(tid: u32, serving: &Value) {
    let dump = native(compile("programs/newest_filter.c"))
        .arg(tid.to_string())
        .run();
    let instruction = |line: &str| {
        let fields = Vec::from_iter(line.split(' ').map(|field| field.parse::<u32>().unwrap()));
        Instruction {
            code: fields[0] as u16,
            jt: fields[1] as u8,
            jf: fields[2] as u8,
            k: fields[3],
        }
    };
    let program = Vec::from_iter(dump.assert_success().stdout.lines().map(instruction));
    for (ability, route) in ROUTES {
        let (number, args) = parse_route(route);
        let data = Data {
            number,
            arch: ARCH_X86_64,
            instruction_pointer: 0,
            args,
        };
        let is_open = evaluate(&program, &data) == RET_ALLOW;
        assert!(
            !is_open || serving["abilities"][ability]["level"] != "no",
            "thread {tid} can {route}"
        );
    }
}
