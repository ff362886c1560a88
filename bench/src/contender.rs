//! The configurations that are compared, and the driver's handle on each one's worker.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::benchmark::Benchmark;
use crate::name;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Contender {
    Native,
    /// An allow-list filter, without syscomb
    PlainSeccomp,
    Seccomp,
    Interposer,
    #[value(name = "interposer,seccomp")]
    Both,
    /// Both layers, with no site rewritten
    SlowPath,
    /// The guard alone, under `kill`; needs root
    Ebpf,
    /// The guard alone, under `log`, which always uses `sys_enter`
    EbpfLog,
}

impl Contender {
    fn layers(self) -> Option<&'static str> {
        match self {
            Self::Native | Self::PlainSeccomp => None,
            Self::Seccomp => Some("seccomp"),
            Self::Interposer => Some("interposer"),
            Self::Both | Self::SlowPath => Some("interposer,seccomp"),
            Self::Ebpf | Self::EbpfLog => Some("ebpf"),
        }
    }

    fn action(self) -> &'static str {
        match self {
            Self::Ebpf => "kill",
            Self::EbpfLog => "log",
            _ => "errno",
        }
    }

    pub fn is_guard(self) -> bool {
        matches!(self, Self::Ebpf | Self::EbpfLog)
    }
}

pub struct Worker {
    name: String,
    child: Child,
    requests: ChildStdin,
    replies: ChildStdout,
    batch_size: u32,
    /// Standard error, which holds the expected denial and is shown only on failure.
    messages: PathBuf,
}

impl Worker {
    pub fn start(
        contender: Contender,
        benchmark: Benchmark,
        syscomb: &Path,
        directory: &Path,
    ) -> Result<Self> {
        let this_program = std::env::current_exe()?;
        let mut command = Command::new(&this_program);
        if let Some(layers) = contender.layers() {
            let policy = directory.join(format!("{}.json", name(&contender)));
            fs::write(&policy, benchmark.policy().to_string())?;
            command = Command::new(syscomb);
            command.args([
                "run",
                "--layers",
                layers,
                "--action",
                contender.action(),
                "--policy",
            ]);
            command.arg(policy).arg("--").arg(this_program);
        }
        if contender == Contender::SlowPath {
            command.env("SYSCOMB_REWRITE", "off");
        }
        let messages = directory.join(name(&contender));
        let mut child = command
            .args(["--worker", &name(&contender), &name(&benchmark)])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&messages)?)
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self {
            name: name(&contender),
            requests: child.stdin.take().context("no pipe to the worker")?,
            replies: child.stdout.take().context("no pipe from the worker")?,
            child,
            batch_size: benchmark.batch_size(),
            messages,
        })
    }

    /// Returns nanoseconds per operation.
    pub fn time_batch(&mut self) -> Result<f64> {
        let mut exchange = || -> io::Result<f64> {
            let mut reply = [0; 8];
            self.requests.write_all(&[1])?;
            self.replies.read_exact(&mut reply)?;
            Ok(f64::from_ne_bytes(reply))
        };
        let elapsed = exchange().with_context(|| failure(&self.name, &self.messages))?;
        Ok(elapsed / f64::from(self.batch_size))
    }

    /// Lets the worker end in any way, and returns the file with its standard error.
    pub fn abandon(mut self) -> Result<PathBuf> {
        drop(self.requests);
        self.child.wait()?;
        Ok(self.messages)
    }

    pub fn finish(mut self) -> Result<()> {
        drop(self.requests);
        let status = self.child.wait()?;
        ensure!(status.success(), failure(&self.name, &self.messages));
        Ok(())
    }
}

fn failure(name: &str, messages: &Path) -> String {
    let messages = fs::read_to_string(messages).unwrap_or_default();
    format!("the {name} worker failed:\n{messages}")
}
