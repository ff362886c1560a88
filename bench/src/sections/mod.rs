//! The parts of the benchmark. Each runs in a process of its own, so that one's
//! crash, orphans or affinity never reach another, and prints a line of JSON for
//! each measurement as it completes.

mod audit;
mod calls;
mod containers;
mod files;
mod go;
mod growth;
mod guard;
mod instructions;
mod launchers;
mod memory;
mod record;
mod servers;
mod startup;
mod trace;
mod transitions;

use std::ffi::OsString;
use std::fmt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::results::Results;
use crate::settings::Settings;
use crate::workload::Operation;

#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    /// The cheapest syscall, under every mechanism and peer
    Getpid,
    /// The same with a hook
    Hook,
    /// The same under the eBPF guard; needs root
    Guard,
    /// The same in the guest, by instruction count
    Instructions,
    /// Reaching the current state's own point, and changing state
    Transitions,
    /// sigprocmask, and a signal's round trip
    Signals,
    /// Creating and joining a thread
    Thread,
    /// fork and wait, without and with an exec of /bin/true
    ForkExec,
    /// A syscall in Go
    Go,
    /// `python3 -c pass`, as a first program and inside a run
    Startup,
    /// A container under runc and under `syscomb runtime`; needs root
    Containers,
    /// `syscomb trace` and strace
    Trace,
    /// `syscomb audit` on files, connections and execs
    Audit,
    /// Private memory added to a process
    Memory,
    /// Ten times the threads, processes, states and sites
    Growth,
    /// Each server's CPU per request, throughput and latency, and `learn` on redis
    Servers,
    /// nginx with and without files, and starts with many paths
    Files,
    /// What `instructions` runs in the guest
    #[value(hide = true)]
    InGuest,
}

impl fmt::Display for Section {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let value = self.to_possible_value().expect("no section is skipped");
        out.write_str(value.get_name())
    }
}

impl Section {
    pub fn all() -> Vec<Self> {
        let mut all = Self::value_variants().to_vec();
        all.retain(|section| !matches!(section, Self::InGuest));
        all
    }

    fn command_line(self, settings: &Settings) -> Result<[OsString; 4]> {
        Ok([
            std::env::current_exe()?.into(),
            "section".into(),
            self.to_string().into(),
            serde_json::to_string(settings)?.into(),
        ])
    }

    /// Also returns what it measured before it failed.
    pub fn run_apart(self, settings: &Settings) -> (Results, Result<()>) {
        let mut results = Results::default();
        let mut run = || {
            let [program, arguments @ ..] = self.command_line(settings)?;
            let output = Command::new(program)
                .args(arguments)
                .stderr(Stdio::inherit())
                .output()?;
            for line in String::from_utf8_lossy(&output.stdout).lines() {
                let (name, measurement) = serde_json::from_str(line).context(line.to_owned())?;
                results.0.insert(name, measurement);
            }
            ensure!(
                output.status.success(),
                "{}, for the reason above",
                output.status
            );
            Ok(())
        };
        let outcome = run();
        (results, outcome)
    }

    pub fn serve(self, settings: &Settings) -> Result<()> {
        let record = |name, operation| calls::under_layers(settings, name, operation);
        match self {
            Self::Getpid => calls::getpid(settings),
            Self::Hook => calls::getpid_with_hooks(settings),
            Self::Guard => guard::measure(settings),
            Self::Instructions => instructions::boot_guest(&Self::InGuest.command_line(settings)?),
            Self::InGuest => instructions::count(settings),
            Self::Transitions => transitions::measure(settings),
            Self::Signals => {
                record("sigprocmask", Operation::Sigprocmask)?;
                record("signal", Operation::Signal)
            }
            Self::Thread => {
                record("thread", Operation::Thread)?;
                record("rust-thread", Operation::RustThread)
            }
            Self::ForkExec => {
                record("fork", Operation::Fork)?;
                record("fork-exec", Operation::ForkExec)
            }
            Self::Go => go::measure(settings),
            Self::Startup => {
                startup::as_first_program(settings)?;
                record("python-exec", Operation::Python)
            }
            Self::Containers => containers::measure(settings),
            Self::Trace => trace::measure(settings),
            Self::Audit => audit::measure(settings),
            Self::Memory => memory::measure(settings),
            Self::Servers => servers::measure(settings),
            Self::Files => files::measure(settings),
            Self::Growth => growth::measure(settings),
        }
    }
}
