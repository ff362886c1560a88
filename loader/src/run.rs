//! `syscomb run`

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use syscomb_collector::cancel_own_exec;
use syscomb_policy::Action;
use syscomb_policy::seccomp::{Instruction, whole_policy_program};
use syscomb_session::{Plan, Request, Session};

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::program::Program;
use crate::target::Target;
use crate::{console, library};

const EXAMPLES: &str = "\
The command replaces syscomb, and so keeps its pid, terminal and exit status.

Examples:
  syscomb run --policy nginx.json --action log --log violations.jsonl -- nginx
  syscomb run --policy nginx.json --action kill -- nginx";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The policy to enforce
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
    let session = Session::new(request, library::locate()?)?;
    let program = Program::find(options.target.command, session.plan().no_new_privs)?;
    let (launch, region) = match &program.obstacle {
        None => {
            session.notices().iter().for_each(console::say);
            let plan = session.detach()?;
            (
                Launch::with_library(program, &plan, inherited)?,
                plan.region,
            )
        }
        Some(obstacle) => {
            let filter = whole_policy_filter(session.plan(), obstacle)?;
            console::say(format_args!(
                "{obstacle}. It gets one seccomp filter for the whole policy, plus execve: \
                 states are not told apart, and denials are not reported"
            ));
            (Launch::with_filter(program, filter, inherited)?, None)
        }
    };
    let Err(cause) = launch.exec();
    if let Some(region) = region {
        // If this fails, the collector only reports the same exec a second time.
        let _ = cancel_own_exec(&region);
    }
    Err(Failure::cannot_run(&launch.path(), cause))
}

fn whole_policy_filter(plan: &Plan, obstacle: &str) -> anyhow::Result<Vec<Instruction>> {
    match (&plan.policy, plan.enforcing()) {
        (Some(policy), Some(action)) if plan.seccomp => {
            whole_policy_program(&policy.compile(), action)
                .context("cannot make one filter of the whole policy")
        }
        (_, Some(_)) => {
            bail!("{obstacle}; only the seccomp layer can hold it, and --layers leaves that out")
        }
        (_, None) => {
            bail!("{obstacle}, which the action \"log\" needs; errno and kill work without it")
        }
    }
}
