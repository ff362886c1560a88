//! A running server, the operations that all servers share, and the recipe for the rest.

use std::net::TcpStream;
use std::ops::Deref;
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Directory, Load, StartMode, processes, programs};

const TIMEOUT: Duration = Duration::from_secs(90);
const IDLE_TIME: Duration = Duration::from_secs(2);

pub(crate) type Step = fn(&Server) -> Result<()>;

/// In files and arguments, `@DIR@`, `@PORT@` and the like are [filled in](Directory::expand).
/// Every server writes its pid to `run/pid` and its logs under `logs`.
pub struct Recipe {
    /// Also the name of its policy.
    pub name: &'static str,
    /// The server, and then the clients that the recipe runs.
    pub(crate) programs: &'static [&'static str],
    /// For the paper's measures, each state but the first, as `NAME=POINT`.
    pub states: &'static [&'static str],
    /// Whether root may start it.
    pub(crate) accepts_root: bool,
    /// Writes its files, once for each site.
    pub(crate) prepare: fn(&Directory) -> Result<()>,
    pub(crate) arguments: fn(StartMode) -> Vec<&'static str>,
    /// One request, whose answer it checks.
    pub(crate) probe: Step,
    /// Stores what the load reads, at a site's first start.
    pub(crate) fill: Step,
    pub(crate) load: fn(&Server, seconds: u32) -> Result<Load>,
    pub(crate) operations: &'static [(&'static str, Step)],
    /// Those that make it reload or reopen its logs.
    pub(crate) signals: &'static [Signal],
    /// The ways to shut it down, which a site's runs take in turn. The first needs no client.
    pub(crate) shutdowns: &'static [Step],
    /// It logs one of these at a clean end. If there are none, it must remove its pid file.
    pub(crate) exit_messages: &'static [&'static str],
}

impl Recipe {
    /// Whether its load can last a tenth of a second.
    pub fn has_bursts(&self) -> bool {
        self.programs.contains(&"wrk")
    }

    /// Fails with the name of a program that is missing.
    pub fn find_programs(&self) -> Result<()> {
        (self.programs.iter()).try_for_each(|name| programs::find(name).map(drop))
    }
}

/// Dropping it kills the server.
pub struct Server<'a> {
    directory: &'a Directory,
    recipe: &'static Recipe,
    /// How often its site has been started, this time included.
    pub(crate) runs: usize,
    launcher: Child,
    /// Zero until the pid file is written.
    main: u32,
    pub(crate) start_mode: StartMode,
}

impl Deref for Server<'_> {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        self.directory
    }
}

impl<'a> Server<'a> {
    pub(crate) fn adopt(
        directory: &'a Directory,
        recipe: &'static Recipe,
        runs: usize,
        launcher: Child,
        start_mode: StartMode,
    ) -> Result<Self> {
        let mut server = Self {
            directory,
            recipe,
            runs,
            launcher,
            main: 0,
            start_mode,
        };
        let started = server.await_start();
        server.explain("starting", started)?;
        Ok(server)
    }

    fn await_start(&mut self) -> Result<()> {
        poll("the pid file is written", || {
            if let Some(status) = self.launcher.try_wait()? {
                ensure!(
                    status.success() && self.start_mode.daemon,
                    "it ended ({status})"
                );
            }
            self.main = self.directory.read("run/pid").trim().parse().unwrap_or(0);
            Ok(self.main != 0)
        })?;
        self.until("it listens", || Ok(processes::is_listening(self.port())))?;
        self.settle()
    }

    pub(crate) fn await_service(&self) -> Result<()> {
        let fill = if self.runs == 1 {
            self.recipe.fill
        } else {
            |_: &Server| Ok(())
        };
        let ready = self.await_answer().and_then(|()| fill(self));
        self.explain("starting", ready.and_then(|()| self.settle()))
    }

    /// The life of a server that no client finds: it is paused, reloaded and shut down.
    pub(crate) fn run_without_clients(mut self) -> Result<()> {
        let rest = |server: &Server| {
            // Only a request could show that it is done.
            thread::sleep(IDLE_TIME);
            server.settle()
        };
        let lived = (|| {
            rest(&self)?;
            for &signal in self.recipe.signals {
                self.signal(signal)?;
                rest(&self)?;
            }
            Self::pause(&self)?;
            self.shut_down(0)
        })();
        self.explain("with no client", lived)
    }

    /// The main process, and then its descendants.
    pub fn pids(&self) -> Vec<u32> {
        processes::family(self.main)
    }

    /// Runs the load tool for about this long. Tools that take only a number of requests get
    /// one in proportion. A failed request is an error. Zero asks for a [burst](Recipe::has_bursts).
    pub fn load(&self, seconds: u32) -> Result<Load> {
        let load = (self.recipe.load)(self, seconds).and_then(|load| {
            ensure!(load.requests > 0, "no request was answered");
            Ok(load)
        });
        self.explain("under load", load)
    }

    /// Goes through the recipe's operations, each of which checks that it worked.
    pub fn operate(&self) -> Result<()> {
        let pause = ("SIGSTOP and SIGCONT", Self::pause as _);
        for (name, operation) in self.recipe.operations.iter().chain([&pause]) {
            let done = self.settle().and_then(|()| operation(self));
            self.explain(name, done.and_then(|()| self.await_answer()))?;
        }
        Ok(())
    }

    /// Shuts it down, and checks that it ended cleanly.
    pub fn stop(mut self) -> Result<()> {
        let stopped = self.shut_down(self.runs);
        self.explain("shutdown", stopped)
    }

    fn shut_down(&mut self, turn: usize) -> Result<()> {
        self.settle()?;
        let (pids, ways) = (self.pids(), self.recipe.shutdowns);
        ways[turn % ways.len()](self)?;
        poll("it has ended", || {
            let is_gone = !pids.iter().copied().any(processes::is_alive);
            Ok(is_gone && self.launcher.try_wait()?.is_some())
        })?;
        self.main = 0;
        let status = self.launcher.wait()?;
        ensure!(status.success(), "it ended ({status})");
        let is_logged = |words: &&str| self.logs(usize::MAX).contains(words);
        match self.recipe.exit_messages {
            words @ [_, ..] => ensure!(words.iter().any(is_logged), "it said none of {words:?}"),
            [] => ensure!(!self.path("run/pid").exists(), "it left its pid file"),
        }
        Ok(())
    }

    fn pause(server: &Server) -> Result<()> {
        let pids = server.pids();
        signal_all(&pids, Signal::SIGSTOP);
        let is_stopped = |&pid| processes::states(pid).all(|state| "TtD".contains(state));
        server.until("it has stopped", || Ok(pids.iter().all(is_stopped)))?;
        signal_all(&pids, Signal::SIGCONT);
        server.settle()
    }

    /// Waits until no process of `old` but the first, which is the master, is left.
    pub(crate) fn await_new_workers(&self, old: &[u32]) -> Result<()> {
        let is_old = |pid: &u32| old[1..].contains(pid);
        self.until("the workers are replaced", || {
            Ok(!self.pids().iter().any(is_old))
        })
    }

    pub(crate) fn connect(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect(("127.0.0.1", self.port()))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        Ok(stream)
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.main.cast_signed()), signal)?)
    }

    pub(crate) fn terminate(server: &Server) -> Result<()> {
        server.signal(Signal::SIGTERM)
    }

    /// Moves `log` away as logrotate does, calls `reopen`, and calls `write` until a new one grows.
    pub(crate) fn rotate(
        &self,
        log: &str,
        reopen: impl FnOnce() -> Result<()>,
        write: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let old = self.path(&format!("{log}.1"));
        fs::rename(self.path(log), &old)?;
        reopen()?;
        let holds_old = |pid| processes::has_open(pid, &old);
        self.until("the old log is closed", || {
            Ok(!self.pids().into_iter().any(holds_old))
        })?;
        self.await_answer()?;
        self.until("the new log is written", || {
            write()?;
            Ok(!self.read(log).is_empty())
        })
    }

    pub(crate) fn await_answer(&self) -> Result<()> {
        let mut last = Ok(());
        let answered = self.until("it answers", || {
            last = (self.recipe.probe)(self);
            Ok(last.is_ok())
        });
        answered.map_err(|error| match last {
            Ok(()) => error,
            Err(cause) => cause.context(error),
        })
    }

    /// Waits until every thread sleeps, so that one operation's calls don't race the next one's.
    pub(crate) fn settle(&self) -> Result<()> {
        let sleeps = |pid| processes::states(pid).all(|state| state == 'S');
        self.until("it is idle", || Ok(self.pids().into_iter().all(sleeps)))
    }

    pub(crate) fn until(&self, what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
        poll(what, || {
            ensure!(processes::is_alive(self.main), "it has ended");
            holds()
        })
    }

    /// The last lines of each file under `logs`, other than the access logs.
    fn logs(&self, last: usize) -> String {
        let mut text = String::new();
        for file in fs::read_dir(self.path("logs"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = format!("logs/{}", file.file_name().display());
            let content = if name.contains("access") {
                String::new()
            } else {
                self.read(&name)
            };
            let lines = Vec::from_iter(content.lines());
            for line in &lines[lines.len().saturating_sub(last)..] {
                text += &format!("{name}: {line:.600}\n");
            }
        }
        text
    }

    fn explain<T>(&self, doing: &str, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("{}{}, {doing}", self.logs(12), self.recipe.name))
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let mut pids = self.pids();
        if let Ok(None) = self.launcher.try_wait() {
            pids.extend(processes::family(self.launcher.id()));
        }
        signal_all(&pids, Signal::SIGKILL);
        let _ = self.launcher.wait();
    }
}

fn signal_all(pids: &[u32], signal: Signal) {
    for pid in pids {
        // It may have ended meanwhile.
        let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
    }
}

pub(crate) fn poll(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds().with_context(|| format!("waiting until {what}"))? {
        if start.elapsed() > TIMEOUT {
            bail!("gave up waiting until {what}");
        }
        thread::sleep(Duration::from_millis(5).max(start.elapsed() / 10));
    }
    Ok(())
}
