//! `syscomb run`

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use syscomb_collector::cancel_own_exec;
use syscomb_policy::{Action, Concern, Policy};
use syscomb_session::{Request, Session};

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::target::Target;
use crate::{console, library, shipped, supervise};

const EXAMPLES: &str = "\
The command replaces syscomb, and so keeps its pid, terminal and exit status.

Examples:
  syscomb run --policy nginx.json --action log --log violations.jsonl -- nginx
  syscomb run --policy nginx.json --action kill -- nginx
  syscomb run --policy app.json --layers ebpf --user www-data -- /opt/static-app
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
    let request = Request {
        policy: Some(options.policy),
        action: Some(options.action),
        log: options.log,
        ..options.target.request()?
    };
    let library = library::locate_for(request.layers)?;
    let session = Session::reading(request, library, shipped::read_policy)?;
    warn_of_io_uring(session.policy().0);
    let mut arrangement = options.target.arrange(session)?;
    let guard = arrangement.guard.map(|guard| Box::new(guard) as _);
    let Some(start) = arrangement.start else {
        let (_, mut collector) = arrangement.session.collect(guard)?;
        supervise::attached::stay(&mut collector, None, &mut |_| {})?;
        collector.finish();
        return Ok(0);
    };
    start.protect_files(&mut arrangement.session);
    console::close();
    let plan = arrangement.session.detach(guard)?;
    let launch = Launch::new(start, &plan, inherited)?;
    let Err(cause) = launch.exec(env::vars_os().collect());
    if let Some(region) = plan.region.as_ref().filter(|_| plan.has_library()) {
        // If this fails, the collector only reports the same exec a second time.
        let _ = cancel_own_exec(region);
    }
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
