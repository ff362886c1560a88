//! `syscomb run`

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use syscomb_policy::{Action, Concern, Policy};
use syscomb_session::{Purpose, Request};

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::supervise::Stopping;
use crate::target::Target;
use crate::{console, shipped};

const EXAMPLES: &str = "\
The command replaces syscomb, and so keeps its pid, terminal and exit status.

Examples:
  syscomb run --policy nginx.json --action log --log violations.jsonl -- nginx
  syscomb run --policy nginx.json --action kill -- nginx
  syscomb run --policy app.json --layers ebpf --user www-data -- /opt/app
  syscomb run --policy redis.json --action log --pid 4012 --start-state serve";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The policy to enforce: a file, or the name of a shipped one, such as nginx
    #[arg(long, value_name = "FILE")]
    pub policy: PathBuf,
    /// What a violation gets: errno (EPERM), kill, or log (allowed and reported)
    #[arg(long, default_value_t)]
    pub action: Action,
    /// Append violations to FILE as JSON Lines, and not to standard error in words
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    #[command(flatten)]
    pub target: Target,
}

pub fn run(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let policy = shipped::read_policy(&options.policy)?;
    warn_of_io_uring(&policy);
    let setup = options.target.set_up(&Request {
        purpose: Purpose::Apply(options.action),
        policy: Some((policy, options.policy)),
        log: options.log,
        ..options.target.request()?
    })?;
    let Some(start) = setup.start else {
        let (collector, status) = setup.watch(inherited, Stopping::default(), &mut |_| {})?;
        collector.finish();
        return status;
    };
    console::close();
    let guard = setup.guard.map(|guard| Box::new(guard) as _);
    let plan = setup.session.detach(guard)?;
    let launch = Launch::new(start, plan, inherited)?;
    let Err(cause) = launch.exec(env::vars_os().collect());
    Err(Failure::cannot_run(&launch.path(), cause))
}

/// Only to a person: a script may depend on what the command writes to standard error.
fn warn_of_io_uring(policy: &Policy) {
    if io::stderr().is_terminal() {
        let mut findings = policy.findings().into_iter();
        if let Some(finding) = findings.find(|finding| finding.concern == Concern::IoUring) {
            console::say(format_args!("warning: {finding}"));
        }
    }
}
