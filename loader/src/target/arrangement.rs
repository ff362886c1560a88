//! Which layers a target gets on this machine, with its guard loaded.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use nix::unistd::{getgid, getuid};
use syscomb_guard::{Guard, GuardError, Kernel, Method, Mission, Subject};
use syscomb_policy::seccomp::whole_policy_program;
use syscomb_policy::{Mode, Policy, State};
use syscomb_session::{Purpose, Session};

use super::{Probed, Target, probe_kernel};
use crate::account::Account;
use crate::console;
use crate::failure::Failure;
use crate::launch::Start;
use crate::supervise::attached::hold_signals;

pub struct Arrangement {
    pub session: Session,
    pub guard: Option<Guard>,
    /// `None` if the target is running already.
    pub start: Option<Start>,
}

impl Target {
    /// Says where the target gets less than was asked for.
    pub fn arrange(&self, session: Session) -> Result<Arrangement, Failure> {
        self.arrange_with(session, probe_kernel)
    }

    /// For a caller that has probed the kernel already.
    pub fn arrange_with(
        &self,
        mut session: Session,
        probe: impl FnOnce() -> Probed,
    ) -> Result<Arrangement, Failure> {
        if let Some(subject) = self.running() {
            return self.attach(subject, session, probe);
        }
        let mut start = self.start(&mut session)?;
        let own_ids = (getuid().as_raw(), getgid().as_raw());
        let subject = Subject::Launch {
            program: start.program.elf.clone(),
            ids: self.user.as_ref().map_or(own_ids, Account::ids),
        };
        let obstacle = start
            .program
            .obstacle
            .clone()
            .filter(|_| session.plan().has_library());
        let mut guard = match obstacle {
            Some(obstacle) => without_library(&mut session, subject, &obstacle, &mut start, probe)?,
            None if session.layers().ebpf => Some(load(&probe()??, &mut session, subject, 0)?),
            None => beside_library(&mut session, subject, probe)?,
        };
        start.enrolment = guard.as_mut().map(Guard::enrolment).transpose()?;
        session.notices().iter().for_each(console::say);
        guard
            .iter()
            .flat_map(|guard| &guard.notices)
            .for_each(console::say);
        Ok(Arrangement {
            session,
            guard,
            start: Some(start),
        })
    }

    fn start(&self, session: &mut Session) -> Result<Start, Failure> {
        self.user.iter().try_for_each(Account::check_can_assume)?;
        let may_deny_privilege = session.layers().seccomp && session.plan().policy.is_some();
        let program = self.program(may_deny_privilege)?;
        if program.needs_no_new_privs {
            session.set_no_new_privs();
        }
        Ok(Start {
            account: self.user.clone(),
            ..Start::of(program)
        })
    }

    fn attach(
        &self,
        subject: Subject,
        mut session: Session,
        probe: impl FnOnce() -> Probed,
    ) -> Result<Arrangement, Failure> {
        let start_state = self.start_state(&policy_of(&session).0)?;
        // Beside a cgroup, a command only says for how long.
        let start = (!self.command.is_empty())
            .then(|| self.start(&mut session))
            .transpose()?;
        if start.is_none() && self.user.is_some() {
            return Err(anyhow!("--user needs a command to start").into());
        }
        let kernel = probe()??;
        // A record's first line needs the guard.
        if session.kernel_audit().is_none() {
            session.open_outputs()?;
        }
        hold_signals()?;
        let mut guard = load(&kernel, &mut session, subject.clone(), start_state)?;
        let is_cgroup = matches!(subject, Subject::Cgroup(_));
        if let Some(audit) = session.kernel_audit() {
            audit.filtering = is_cgroup.then(|| guard.filtering.to_string());
            // Otherwise it can wait, so that a mistyped pid sets no earlier record aside.
            if session.plan().enforcing().is_some() {
                session.open_outputs()?;
            }
        }
        guard.adopt()?;
        let extent = match is_cgroup {
            true => "with all beneath it".to_owned(),
            false => console::counted(guard.tasks() as usize, "thread"),
        };
        console::say(format_args!(
            "guard {} is attached to {subject} ({extent})",
            guard.id
        ));
        if start.is_some() {
            console::say("the command is not moved there; the record ends when it does");
        }
        guard.notices.iter().for_each(console::say);
        Ok(Arrangement {
            session,
            guard: Some(guard),
            start,
        })
    }
}

/// An audit may have none, and then has one state.
fn policy_of(session: &Session) -> (Policy, PathBuf) {
    if session.plan().policy.is_none() {
        let policy = Policy::new(Mode::Seccomp, vec![State::default()]);
        return (policy.expect("one empty state is valid"), PathBuf::new());
    }
    let (policy, file) = session.policy();
    (policy.clone(), file.to_owned())
}

fn load(
    kernel: &Kernel,
    session: &mut Session,
    subject: Subject,
    start_state: usize,
) -> Result<Guard, GuardError> {
    // Only tidying, which is no reason not to start.
    let _ = syscomb_guard::sweep();
    let (policy, policy_file) = &policy_of(session);
    let audits = session.kernel_audit().is_some();
    Guard::load(
        kernel,
        &Mission {
            plan: session.plan(),
            policy,
            policy_file,
            subject,
            start_state,
            audits,
        },
    )
}

/// `auto` adds the guard wherever it can stop calls.
fn beside_library(
    session: &mut Session,
    subject: Subject,
    probe: impl FnOnce() -> Probed,
) -> anyhow::Result<Option<Guard>> {
    if !session.layers().is_auto || session.plan().enforcing().is_none() {
        return Ok(None);
    }
    let Some(kernel) = probe()?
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
    probe: impl FnOnce() -> Probed,
) -> anyhow::Result<Option<Guard>> {
    if session.plan().hook.is_some() {
        bail!("{obstacle}, so it cannot have a hook");
    }
    let (layers, purpose) = (session.layers(), session.plan().purpose);
    let filter_action = session.plan().enforcing().filter(|_| layers.seccomp);
    session.leave_library_out();
    let try_guard = |kernel: Kernel| Ok((load(&kernel, session, subject, 0)?, kernel.method));
    let guard = match layers.ebpf || layers.is_auto {
        true => probe()?.and_then(try_guard).map_err(anyhow::Error::from),
        false => Err(anyhow!("--layers leaves the ebpf layer out")),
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
