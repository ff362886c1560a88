//! The operations that are timed, and the policy that they run under.

use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use nix::sys::signal::{SigHandler, SigSet, Signal, raise, signal};
use serde_json::{Value, json};
use syscomb_policy::syscalls;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Benchmark {
    /// The cheapest syscall
    Getpid,
    /// Reaching the current state's own transition point
    Point,
    /// Blocking or unblocking a signal
    Sigprocmask,
    /// Raising a signal and returning from its handler
    Signal,
    /// Creating and joining a thread
    Thread,
    /// fork, exec of /bin/true, and wait
    ForkExec,
    /// Running `python3 -c pass`
    Python,
}

/// As narrow as a server's serving state: the interposer can't rewrite or map anything.
const NARROW_STATE: [&str; 12] = [
    "clock_gettime",
    "exit",
    "exit_group",
    "getpid",
    "gettid",
    "munmap",
    "read",
    "rt_sigprocmask",
    "rt_sigreturn",
    "sigaltstack",
    "tgkill",
    "write",
];

static DELIVERED: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_delivery(_signal: i32) {
    DELIVERED.fetch_add(1, Ordering::Relaxed);
}

/// The transition point.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn bench_serve() {
    black_box(black_box(1_u64) + 1);
}

/// Both states deny something, so that each has a kernel filter of its own.
fn everything_but(denied: &[&str]) -> Vec<&'static str> {
    let names = (0..).take(syscalls::LIMIT).filter_map(syscalls::name);
    names.filter(|name| !denied.contains(name)).collect()
}

impl Benchmark {
    pub fn batch_size(self) -> u32 {
        match self {
            Self::Point => 100_000,
            Self::Getpid | Self::Sigprocmask => 2000,
            Self::Signal => 400,
            Self::Thread => 30,
            Self::ForkExec => 2,
            Self::Python => 1,
        }
    }

    pub fn rounds(self) -> usize {
        match self {
            Self::Getpid => 600,
            Self::Python => 60,
            _ => 240,
        }
    }

    /// What the second state allows. It never allows `mkdir`.
    pub fn allowed(self) -> Vec<&'static str> {
        match self {
            Self::Thread | Self::ForkExec | Self::Python => everything_but(&["reboot", "mkdir"]),
            _ => NARROW_STATE.to_vec(),
        }
    }

    pub fn policy(self) -> Value {
        json!({"mode": "seccomp", "states": [
            {"id": 0, "name": "startup", "syscalls": everything_but(&["reboot"]), "next": [1]},
            {"id": 1, "name": "serve", "probe": {"symbol": "bench_serve"},
             "syscalls": self.allowed(), "next": []},
        ]})
    }

    pub fn set_up() -> Result<()> {
        // SAFETY: the handler only adds to an atomic.
        unsafe { signal(Signal::SIGUSR1, SigHandler::Handler(count_delivery)) }?;
        Ok(())
    }

    pub fn run_batch(self) -> Result<()> {
        let batch = 0..self.batch_size();
        match self {
            Self::Getpid => batch.for_each(|_| _ = black_box(nix::unistd::getpid())),
            Self::Point => batch.for_each(|_| bench_serve()),
            Self::Sigprocmask => {
                let set = SigSet::from(Signal::SIGUSR2);
                for _ in batch.step_by(2) {
                    set.thread_block()?;
                    set.thread_unblock()?;
                }
            }
            Self::Signal => {
                for _ in batch {
                    raise(Signal::SIGUSR1)?;
                }
                let delivered = DELIVERED.swap(0, Ordering::Relaxed);
                ensure!(delivered == self.batch_size(), "signals were lost");
            }
            Self::Thread => {
                for _ in batch {
                    let joined = thread::spawn(|| ()).join();
                    joined.map_err(|_| anyhow!("a thread panicked"))?;
                }
            }
            Self::ForkExec => {
                let mut command = Command::new("/bin/true");
                // SAFETY: the hook does nothing; having one makes std use fork, not vfork.
                unsafe { command.pre_exec(|| Ok(())) };
                for _ in batch {
                    ensure!(command.status()?.success(), "true failed");
                }
            }
            Self::Python => {
                let mut command = Command::new("/usr/bin/python3");
                let status = command.args(["-c", "pass"]).status()?;
                ensure!(status.success(), "python3 failed");
            }
        }
        Ok(())
    }
}
