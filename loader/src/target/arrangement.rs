//! Which layers a target gets on this machine, with its guard loaded.

use anyhow::{Context, bail};
use nix::unistd::{getgid, getuid};
use syscomb_guard::{Enrolment, Guard, GuardError, Kernel, Method, Mission, Subject};
use syscomb_policy::seccomp::{Instruction, whole_policy_program};
use syscomb_session::{Purpose, Session};

use super::{Account, Target, probe_kernel};
use crate::console;
use crate::failure::Failure;
use crate::program::Program;
use crate::supervise::attached::hold_signals;

pub struct Arrangement {
    pub session: Session,
    pub guard: Option<Guard>,
    /// `None` if the target is running already.
    pub start: Option<Start>,
}

/// How to start the command, beside what the plan says.
pub struct Start {
    pub program: Program,
    pub account: Option<Account>,
    pub enrolment: Option<Enrolment>,
    /// In place of the library's filters, where that cannot be loaded.
    pub whole_policy_filter: Option<Vec<Instruction>>,
}

impl Start {
    pub fn of(program: Program) -> Start {
        Start {
            program,
            account: None,
            enrolment: None,
            whole_policy_filter: None,
        }
    }
}

impl Target {
    /// Says where the target gets less than was asked for.
    pub fn arrange(self, mut session: Session) -> Result<Arrangement, Failure> {
        if let Some(subject) = self.running() {
            let start_state = self.start_state(session.policy().0)?;
            let kernel = probe_kernel()??;
            session.open_outputs()?;
            hold_signals()?;
            let guard = load(&kernel, &session, subject.clone(), start_state)?;
            let threads = console::counted(guard.tasks() as usize, "thread");
            console::say(format_args!(
                "guard {} is attached to {subject} ({threads})",
                guard.id
            ));
            guard.notices.iter().for_each(console::say);
            return Ok(Arrangement {
                session,
                guard: Some(guard),
                start: None,
            });
        }

        self.user.iter().try_for_each(Account::check_can_assume)?;
        let new_ids = self.user.as_ref().map(Account::ids);
        let program = Program::find(self.command, session.plan().no_new_privs, new_ids)?;
        let subject = Subject::Launch {
            program: program.elf.clone(),
            ids: new_ids.unwrap_or((getuid().as_raw(), getgid().as_raw())),
        };
        let mut start = Start {
            account: self.user,
            ..Start::of(program)
        };
        let obstacle = start
            .program
            .obstacle
            .clone()
            .filter(|_| session.plan().has_library());
        let mut guard = match obstacle {
            Some(obstacle) => without_library(&mut session, subject, &obstacle, &mut start)?,
            None if session.layers().ebpf => Some(load(&probe_kernel()??, &session, subject, 0)?),
            None => beside_library(&mut session, subject)?,
        };
        session.notices().iter().for_each(console::say);
        guard
            .iter()
            .flat_map(|guard| &guard.notices)
            .for_each(console::say);
        start.enrolment = guard.as_mut().map(Guard::enrolment).transpose()?;
        Ok(Arrangement {
            session,
            guard,
            start: Some(start),
        })
    }
}

fn load(
    kernel: &Kernel,
    session: &Session,
    subject: Subject,
    start_state: usize,
) -> Result<Guard, GuardError> {
    // Only tidying, which is no reason not to start.
    let _ = syscomb_guard::sweep();
    let (policy, policy_file) = session.policy();
    Guard::load(
        kernel,
        &Mission {
            plan: session.plan(),
            policy,
            policy_file,
            subject,
            start_state,
        },
    )
}

/// `auto` adds the guard wherever it can stop calls.
fn beside_library(session: &mut Session, subject: Subject) -> anyhow::Result<Option<Guard>> {
    if !session.layers().is_auto || session.plan().enforcing().is_none() {
        return Ok(None);
    }
    let Some(kernel) = probe_kernel()?
        .ok()
        .filter(|kernel| kernel.method > Method::Detect)
    else {
        return Ok(None);
    };
    session.set_announcing(true);
    let guard = load(&kernel, session, subject, 0);
    session.set_announcing(guard.is_ok());
    Ok(guard
        .inspect_err(|why| console::say(format_args!("{why}; going on with interposer,seccomp")))
        .ok())
}

/// The guard where it is to be had, and one flat filter unless `auto` has something better.
fn without_library(
    session: &mut Session,
    subject: Subject,
    obstacle: &str,
    start: &mut Start,
) -> anyhow::Result<Option<Guard>> {
    if session.plan().hook.is_some() {
        bail!("{obstacle}, so it cannot have a hook");
    }
    let (layers, purpose) = (session.layers(), session.plan().purpose);
    let filter_action = session.plan().enforcing().filter(|_| layers.seccomp);
    session.leave_library_out();
    let try_guard = |kernel: Kernel| Ok((load(&kernel, session, subject, 0)?, kernel.method));
    let guard = match layers.ebpf || layers.is_auto {
        true => probe_kernel()?
            .and_then(try_guard)
            .map_err(anyhow::Error::from),
        false => Err(anyhow::anyhow!("--layers leaves the ebpf layer out")),
    };
    let filter = |action| {
        whole_policy_program(&session.policy().0.compile(), action)
            .context("cannot make one filter of the whole policy")
    };
    match (guard, filter_action) {
        (Err(why), _) if layers.ebpf => Err(why),
        (Ok((guard, method)), Some(action)) if !layers.is_auto || method < Method::Kprobe => {
            start.whole_policy_filter = Some(filter(action)?);
            console::say(format_args!(
                "{obstacle}. The ebpf layer tells its states apart; calls that no state allows \
                 are refused by one seccomp filter, and not reported"
            ));
            Ok(Some(guard))
        }
        (Ok((guard, _)), _) => {
            console::say(format_args!(
                "{obstacle}; it runs under the ebpf layer alone"
            ));
            Ok(Some(guard))
        }
        (Err(why), Some(action)) => {
            start.whole_policy_filter = Some(filter(action)?);
            console::say(format_args!(
                "{obstacle}. It gets one seccomp filter for the whole policy, plus execve: \
                 states are not told apart, and denials are not reported ({why})"
            ));
            Ok(None)
        }
        (Err(why), None) => match purpose {
            Purpose::Learn => bail!("cannot learn: {obstacle}, and {why}"),
            _ if session.plan().enforcing().is_some() => {
                bail!(
                    "{obstacle}; only the seccomp layer or the ebpf layer can hold it, and --layers leaves that out"
                )
            }
            _ => bail!(
                "{obstacle}, which the action \"log\" needs, as {why}; errno and kill work without it"
            ),
        },
    }
}
