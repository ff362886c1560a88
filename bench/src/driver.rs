//! Starts a program under a contender, and asks a worker for batches.
#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::contender::Contender;
use crate::filter::flat_launcher;
use crate::processes::{self, scratch};
use crate::settings::Settings;
use crate::workload::{Job, Workload};

impl Contender {
    /// Plain seccomp and the classic mechanisms are left to the program to set up.
    pub fn command(&self, settings: &Settings, policy: &Path, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        if let Some((layers, action)) = self.layers_and_action() {
            command = Command::new(settings.syscomb()?);
            command.args(["run", "--layers", layers, "--action", action, "--policy"]);
            command.arg(policy).arg("--").arg(program);
        }
        match self {
            Self::SlowPath => _ = command.env("SYSCOMB_REWRITE", "off"),
            Self::Hooked(hook) => _ = command.env("SYSCOMB_HOOK", &hook.library),
            Self::Preloaded(peer) => {
                command
                    .env("LD_PRELOAD", &peer.library)
                    .envs(peer.variables.clone());
            }
            _ => {}
        }
        Ok(command)
    }

    /// For a program that sets up nothing itself.
    pub fn whole_command(
        &self,
        settings: &Settings,
        policy: &Path,
        program: &Path,
    ) -> Result<Command> {
        if *self != Self::PlainSeccomp {
            return self.command(settings, policy, program);
        }
        let words = flat_launcher(&settings.bench()?, policy);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(program);
        Ok(command)
    }

    pub fn worker(
        &self,
        settings: &Settings,
        policy: &Path,
        workload: &Workload,
    ) -> Result<Command> {
        let job = Job {
            contender: self.clone(),
            workload: workload.clone(),
        };
        let mut command = self.command(settings, policy, &std::env::current_exe()?)?;
        command.arg("worker").arg(serde_json::to_string(&job)?);
        Ok(command)
    }
}

pub struct Worker {
    contender: Contender,
    child: Child,
    requests: ChildStdin,
    replies: ChildStdout,
    /// Holds the policy, and standard error, which is shown only on failure.
    directory: TempDir,
}

impl Worker {
    pub fn start(settings: &Settings, contender: &Contender, workload: &Workload) -> Result<Self> {
        let command = |policy: &Path| contender.worker(settings, policy, workload);
        Self::start_other(contender, &workload.policy(), command)
    }

    /// For any program that answers as a worker does. `command` gets the policy's file.
    pub fn start_other(
        contender: &Contender,
        policy: &Value,
        command: impl FnOnce(&Path) -> Result<Command>,
    ) -> Result<Self> {
        let directory = scratch()?;
        let file = directory.path().join("policy.json");
        fs::write(&file, policy.to_string())?;
        let mut command = command(&file)?;
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(directory.path().join("messages"))?)
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self {
            contender: contender.clone(),
            requests: child.stdin.take().context("no pipe to the worker")?,
            replies: child.stdout.take().context("no pipe from the worker")?,
            child,
            directory,
        })
    }

    pub fn pid(&self) -> i32 {
        self.child.id().cast_signed()
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Returns nanoseconds per operation.
    pub fn time_batch(&mut self) -> Result<f64> {
        let mut exchange = || -> io::Result<f64> {
            let mut reply = [0; 8];
            self.requests.write_all(&[1])?;
            self.replies.read_exact(&mut reply)?;
            Ok(f64::from_ne_bytes(reply))
        };
        exchange().with_context(|| failure(&self.contender, &self.directory, "failed"))
    }

    pub fn finish(mut self) -> Result<()> {
        drop(self.requests);
        let status = self.child.wait()?;
        let failure = |what| failure(&self.contender, &self.directory, what);
        // Under `kill`, the guard ends the worker at its last call.
        ensure!(
            status.success() || self.contender == Contender::Ebpf,
            failure("failed")
        );
        if self.contender.is_interposer() || self.contender.is_guard() {
            // A run in which nothing is checked must fail, not look fast.
            let is_reported = || {
                Ok(failure("")
                    .replace("mkdirat", "mkdir")
                    .contains("mkdir in state \"serve\""))
            };
            processes::wait_until(is_reported).with_context(|| failure("had no mkdir reported"))?;
        }
        Ok(())
    }
}

fn failure(contender: &Contender, directory: &TempDir, what: &str) -> String {
    let messages = fs::read_to_string(directory.path().join("messages")).unwrap_or_default();
    format!("the {} worker {what}:\n{messages}", contender.name())
}
