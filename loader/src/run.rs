//! `syscomb run`

use std::env;

use anyhow::{Context, bail};
use syscomb_collector::cancel_own_exec;
use syscomb_policy::seccomp::{Instruction, whole_policy_program};
use syscomb_session::{Plan, Request, Session};

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Launch;
use crate::program::Program;
use crate::{cli, console, library};

pub fn run(options: cli::Run, inherited: Inherited) -> Result<Status, Failure> {
    let request = Request {
        policy: Some(options.policy),
        action: Some(options.action),
        log: options.log,
        layers: options.target.layers,
        ..Request::from_tuning_variables(|name| env::var_os(name))?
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
