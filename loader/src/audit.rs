//! `syscomb audit`

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use syscomb_policy::Action;
use syscomb_session::{Purpose, Request};

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::shipped;
use crate::supervise::{Stopping, conclude, parse_seconds};
use crate::target::Target;

const EXAMPLES: &str = "\
The record is captured in the kernel where that is possible, and otherwise in
the interposer; --layers ebpf or --layers interposer insists on one of them.

Examples:
  syscomb audit -o build.jsonl -- make
  syscomb audit -o nginx.jsonl --policy nginx -- nginx
  syscomb audit -o web.jsonl --cgroup /sys/fs/cgroup/system.slice/web.service
  syscomb graph build.jsonl --format prov";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_group("target", |group| group.required(false)))]
pub struct Options {
    /// Where to write the record, as JSON Lines; an earlier one is kept as FILE.1
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The policy that gives the states: a file, or the name of a shipped one, such as nginx
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// What a violation of the policy gets: log (the default), errno (EPERM) or kill
    #[arg(long, requires = "policy")]
    action: Option<Action>,
    /// Append violations to FILE as JSON Lines, and not to standard error in words
    #[arg(long, value_name = "FILE", requires = "policy")]
    log: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// Record the tasks in this cgroup and beneath it; a command is then only waited for
    #[arg(long, value_name = "PATH", required_unless_present = "target")]
    #[arg(conflicts_with_all = ["pid", "tid", "uid"])]
    cgroup: Option<PathBuf>,
    /// End after this long; a command is sent SIGTERM
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    duration: Option<Duration>,
}

pub fn audit(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let mut target = options.target;
    target.cgroup = options.cgroup;
    let policy = options.policy.as_deref().map(shipped::read_policy);
    let setup = target.set_up(&Request {
        purpose: match policy {
            Some(_) => Purpose::Apply(options.action.unwrap_or(Action::Log)),
            None => Purpose::Observe,
        },
        policy: policy.transpose()?.zip(options.policy),
        audit: Some(options.output),
        log: options.log,
        ..target.request()?
    })?;
    let stopping = Stopping {
        is_enforced: options.duration.is_some(),
        after: options.duration,
        is_prompt: false,
    };
    let is_in_kernel = !(setup.session.plan().config.as_ref()).is_some_and(|config| config.audit);
    let (collector, status) = setup.watch(inherited, stopping, &mut |_| {})?;
    let has_run = is_in_kernel || collector.region().was_entered();
    let summary = collector.finish();
    conclude(status?, has_run, &summary, "recorded")
}
