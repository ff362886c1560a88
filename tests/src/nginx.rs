//! An nginx site on loopback, and a load that checks every response.

use std::fs::{self, Permissions};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use syscomb_servers::processes;

use crate::loopback::{free_address, http, response, send};
use crate::running::is_idle;
use crate::{Outcome, Run, Scratch, eventually, source_path, tool};

const INDEX: &str = "<h1>It works</h1>\n";
const CLIENTS: usize = 4;

fn large_page() -> String {
    (0..40_000).map(|line| format!("{line}\n")).collect()
}

pub struct Nginx {
    pub scratch: Scratch,
    nginx: PathBuf,
    address: SocketAddr,
    daemon: &'static str,
}

impl Nginx {
    /// `daemon` is `on` or `off`.
    pub fn new(daemon: &'static str) -> Option<Self> {
        let nginx = tool("nginx")?;
        let scratch = Scratch::new();
        let address = free_address();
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

    /// Starts nginx through `launcher`, calls `use_server`, and stops nginx gracefully.
    pub fn serve(&self, launcher: &mut Command, use_server: impl FnOnce()) -> Outcome {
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
        use_server();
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

    /// Makes nginx read its configuration again, and waits until only new workers are left.
    pub fn reload(&self) {
        let master = self.master().unwrap();
        let old = workers(master);
        kill(master, Signal::SIGHUP).unwrap();
        eventually("the workers are replaced", || {
            all_idle(master) && workers(master).iter().all(|worker| !old.contains(worker))
        });
    }

    /// Moves `access.log` to `access.log.1`, and waits until nginx has let go of it.
    pub fn rotate_log(&self) {
        let master = self.master().unwrap();
        let old = self.scratch.path("access.log.1");
        fs::rename(self.scratch.path("access.log"), &old).unwrap();
        kill(master, Signal::SIGUSR1).unwrap();
        let holds_old = |&pid: &u32| processes::has_open(pid, &old);
        eventually("the log is reopened", || {
            let is_new = self.scratch.path("access.log").exists();
            is_new && !workers(master).iter().any(holds_old) && all_idle(master)
        });
    }

    /// Returns the status and the body.
    pub fn request(&self, method: &str, path: &str) -> (u16, String) {
        http(self.address, method, path)
    }

    pub fn load(&self, requests: usize) {
        self.open_many_connections();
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
    fn open_many_connections(&self) {
        let streams: Vec<_> = (0..200)
            .map(|_| send(self.address, "GET / HTTP/1.0\r\n"))
            .collect();
        assert_eq!(self.request("GET", "/").0, 200);
        for mut stream in streams {
            stream.write_all(b"\r\n").unwrap();
            assert_eq!(response(stream), (200, INDEX.to_owned()));
        }
    }
}

fn workers(master: Pid) -> Vec<u32> {
    processes::children(master.as_raw().cast_unsigned())
}

fn all_idle(master: Pid) -> bool {
    let workers = workers(master);
    let is_master_idle = is_idle(master.as_raw().cast_unsigned());
    workers.len() == 2 && is_master_idle && workers.into_iter().all(is_idle)
}

impl Drop for Nginx {
    /// A daemon has left the test's process group, and leads one of its own.
    fn drop(&mut self) {
        if let Some(master) = self.master().filter(|_| self.daemon == "on") {
            let _ = killpg(master, Signal::SIGKILL);
        }
    }
}
