//! `syscomb audit`

mod kernel;

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;
use syscomb_collector::{AuditOutput, Audited, Capture};
use syscomb_policy::Action;
use syscomb_session::{Request, Session};

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::program::Program;
use crate::supervise::{Stopping, attached, conclude, supervise};
use crate::target::{Arrangement, Target};
use crate::{console, library, shipped};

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
    #[command(flatten)]
    scope: kernel::Scope,
}

pub fn audit(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let Options {
        output,
        policy,
        action,
        log,
        mut target,
        scope: kernel::Scope { cgroup, duration },
    } = options;
    target.cgroup = cgroup;
    let request = Request {
        action: Some(action.unwrap_or(Action::Log)),
        policy,
        log,
        ..target.request()?
    };
    let arrangement = arrange(request, &target, output)?;
    let guard = arrangement.guard.map(|guard| Box::new(guard) as _);
    let (plan, mut collector) = arrangement.session.collect(guard)?;
    let stopping = duration.map_or(Stopping::LeftToCommand, |limit| Stopping::Enforced {
        after: Some(limit),
        is_prompt: false,
    });
    let status = match arrangement.start {
        Some(start) => Launch::new(start, &plan, inherited)
            .map_err(Failure::from)
            .and_then(|launch| supervise(launch, &mut collector, stopping, &mut |_| {})),
        None => attached::stay(&mut collector, duration, &mut |_| {})
            .map(|()| 0)
            .map_err(Failure::from),
    };
    let has_run = !plan.audit || collector.region().was_entered();
    let summary = collector.finish();
    conclude(status?, has_run, &summary, "recorded")
}

/// Chooses the capture, and sets the layers up for it.
fn arrange(request: Request, target: &Target, file: PathBuf) -> Result<Arrangement, Failure> {
    let layers = request.layers;
    let means = match layers.ebpf || layers.is_auto {
        true => kernel::find()?,
        false => Err("--layers leaves the ebpf layer out".into()),
    };
    let (audited, obstacle) = match target.running() {
        Some(subject) => (Audited::Attached(subject.to_string()), None),
        None => {
            let program = target.program(request.policy.is_some() && layers.seccomp)?;
            let Program {
                path,
                arguments,
                obstacle,
                ..
            } = program;
            (
                Audited::Command {
                    program: path,
                    arguments,
                },
                obstacle,
            )
        }
    };
    if let Err(why) = &means {
        let reason = match obstacle {
            _ if layers.ebpf => Some("only the ebpf layer can capture this"),
            _ if !layers.interposer => Some("the seccomp layer captures nothing"),
            _ => obstacle.as_deref(),
        };
        if let Some(reason) = reason {
            return Err(anyhow!(
                "cannot audit: {reason}, and there is no capture in the kernel: {why}"
            )
            .into());
        }
    }
    let session_for = |request: Request, capture| {
        let library = library::locate_for(request.layers)?;
        let mut session = Session::reading(request, library, shipped::read_policy)?;
        session.set_audit(AuditOutput {
            file: file.clone(),
            capture,
            audited: audited.clone(),
            filtering: None,
        });
        anyhow::Ok(session)
    };
    if let Ok(found) = means {
        let session = session_for(kernel::with_guard(&request), Capture::Kernel)?;
        match target.arrange_with(session, || Ok(Ok(found))) {
            Err(failure)
                if layers.is_auto && obstacle.is_none() && kernel::is_refusal(&failure) =>
            {
                console::say(format_args!(
                    "{}; capturing in the interposer",
                    failure.cause
                ));
            }
            arranged => return arranged,
        }
    }
    target.arrange(session_for(request, Capture::Interposer)?)
}
