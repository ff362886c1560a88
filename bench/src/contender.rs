//! The configurations that are compared, and the driver's handle on each one's worker.
#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::processes::{self, scratch};
use crate::settings::{Peer, Settings};
use crate::worker::{Job, Mechanism};
use crate::workload::Workload;

/// The name of the default layers, to which the targets apply.
pub const BOTH: &str = "interposer,seccomp";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Contender {
    Native,
    /// An allow-list filter, without syscomb.
    PlainSeccomp,
    Seccomp,
    Interposer,
    Both,
    /// Both layers, with no site rewritten.
    SlowPath,
    /// The guard alone, under `kill`.
    Ebpf,
    /// The guard alone, under `log`, which always uses `sys_enter`.
    EbpfLog,
    Classic(Mechanism),
    Preloaded(Peer),
    /// Both layers and a hook.
    Hooked(Hook),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub name: String,
    pub library: PathBuf,
    pub wants_getpid: bool,
}

/// A plain filter, and each choice of layers that needs no privilege.
pub const LAYERS: [Contender; 5] = [
    Contender::PlainSeccomp,
    Contender::Seccomp,
    Contender::Interposer,
    Contender::Both,
    Contender::SlowPath,
];

impl Contender {
    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::PlainSeccomp => "plain-seccomp",
            Self::Seccomp => "seccomp",
            Self::Interposer => "interposer",
            Self::Both => BOTH,
            Self::SlowPath => "slow-path",
            Self::Ebpf => "ebpf",
            Self::EbpfLog => "ebpf-log",
            Self::Classic(mechanism) => mechanism.name(),
            Self::Preloaded(peer) => &peer.name,
            Self::Hooked(hook) => &hook.name,
        }
    }

    fn layers_and_action(&self) -> Option<(&str, &str)> {
        match self {
            Self::Seccomp | Self::Interposer | Self::Both => Some((self.name(), "errno")),
            Self::SlowPath | Self::Hooked(_) => Some((BOTH, "errno")),
            Self::Ebpf => Some(("ebpf", "kill")),
            Self::EbpfLog => Some(("ebpf", "log")),
            _ => None,
        }
    }

    pub fn is_guard(&self) -> bool {
        matches!(self, Self::Ebpf | Self::EbpfLog)
    }

    pub fn is_interposer(&self) -> bool {
        matches!(
            self,
            Self::Interposer | Self::Both | Self::SlowPath | Self::Hooked(_)
        )
    }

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
        exchange().with_context(|| account(&self.contender, &self.directory, "failed"))
    }

    pub fn finish(mut self) -> Result<()> {
        drop(self.requests);
        let status = self.child.wait()?;
        let account = |what| account(&self.contender, &self.directory, what);
        // Under `kill`, the guard ends the worker at its last call.
        ensure!(
            status.success() || self.contender == Contender::Ebpf,
            account("failed")
        );
        if self.contender.is_interposer() || self.contender.is_guard() {
            // A run in which nothing is judged must fail, not look fast.
            let is_reported = || Ok(account("").contains("mkdir in state \"serve\""));
            processes::wait_until(is_reported).with_context(|| account("had no mkdir reported"))?;
        }
        Ok(())
    }
}

fn account(contender: &Contender, directory: &TempDir, what: &str) -> String {
    let messages = fs::read_to_string(directory.path().join("messages")).unwrap_or_default();
    format!("the {} worker {what}:\n{messages}", contender.name())
}
