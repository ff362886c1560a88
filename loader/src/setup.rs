//! Gathers the facts for the choice of layers, and sets up what is chosen.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, bail};
use nix::unistd::{getgid, getuid};
use syscomb_collector::{Capture, Collector, Learner};
use syscomb_guard::{Guard, GuardConfig, GuardError, Kernel, Strength, Subject};
use syscomb_policy::{Mode, Policy, State};
use syscomb_session::{
    KernelFacts, NoDecision, Request, Session, TargetFacts, decide, needs_no_guard,
};

use crate::credentials::Credentials;
use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::{Launch, Start};
use crate::supervise::{Stopping, attached, supervise};
use crate::{console, landlock, library};

pub struct Setup {
    pub session: Session,
    pub guard: Option<Guard>,
    /// `None` if the target is running already.
    pub start: Option<Start>,
    pub learner: Option<Learner>,
}

impl Setup {
    /// For the `subject`, whose tasks begin in `start_state`. Says where it gets less than was asked for.
    pub fn new(
        request: &Request,
        subject: Subject,
        start_state: usize,
        mut start: Option<Start>,
    ) -> anyhow::Result<Setup> {
        let is_running = !subject.is_launched();
        let target = target_facts(&subject, start.as_ref());
        let (mut kernel, mut facts) = (None, None);
        let (decision, mut session, mut guard) = loop {
            let decision = match decide(request, &target, facts.as_ref()) {
                Ok(decision) => decision,
                Err(NoDecision::Refused(why)) => bail!(why),
                Err(NoDecision::NeedsKernel) => {
                    let probed = probe_kernel(!needs_no_guard(request, &target))?;
                    facts = Some(kernel_facts(&probed, request));
                    kernel = probed.ok();
                    continue;
                }
            };
            let library = decision.layers.has_library().then(library::locate);
            let library = library.transpose()?.unwrap_or_default();
            let mut session = Session::new(request.clone(), &target, &decision, library)?;
            if !decision.layers.has_guard() {
                break (decision, session, None);
            }
            let (kernel, facts) =
                (kernel.as_ref().zip(facts.as_mut())).expect("a guard was chosen");
            let audits = decision.capture == Some(Capture::Kernel);
            if is_running {
                // A record's first line needs the guard.
                if !audits {
                    session.open_outputs()?;
                }
                attached::hold_signals()?;
            }
            match load(kernel, &session, subject.clone(), start_state, audits) {
                Ok(guard) => break (decision, session, Some(guard)),
                Err(why) if audits => facts.audit_load_failure = Some(why.to_string()),
                Err(why) => facts.load_failure = Some(why.to_string()),
            }
        };
        if is_running && let Some(guard) = &mut guard {
            attach(guard, &subject, &mut session)?;
            if start.is_some() {
                console::say("the command is not moved there; the record ends when it does");
            }
        } else if let Some(start) = &mut start {
            start.registration = guard.as_mut().map(Guard::registration).transpose()?;
            if let Some((policy, abi)) = request
                .policy()
                .zip(decision.landlock)
                .filter(|_| !decision.layers.has_library())
            {
                start.whole_policy_ruleset =
                    Some(landlock::WholePolicy::new(policy, abi, &target.files));
            }
        }
        let of_guard = guard.iter().flat_map(|guard| &guard.notices);
        (decision.notices.iter().chain(of_guard)).for_each(console::say);
        Ok(Setup {
            session,
            guard,
            start,
            learner: None,
        })
    }

    pub fn for_command(request: &Request, start: Start) -> anyhow::Result<Setup> {
        let own_ids = (getuid().as_raw(), getgid().as_raw());
        let subject = Subject::Launch {
            program: start.program.elf.clone(),
            ids: start.credentials.as_ref().map_or(own_ids, Credentials::ids),
        };
        Setup::new(request, subject, 0, Some(start))
    }

    /// Collects until the target ends or is stopped, and calls `after_drain` every few milliseconds.
    pub fn watch(
        self,
        inherited: Inherited,
        stopping: Stopping,
        after_drain: &mut dyn FnMut(&Collector),
    ) -> Result<(Collector, Result<Status, Failure>), Failure> {
        let guard = self.guard.map(|guard| Box::new(guard) as _);
        let (plan, mut collector) = self.session.collect(guard)?;
        self.learner
            .into_iter()
            .for_each(|learner| collector.set_learner(learner));
        let watch = |start: Option<Start>| match start {
            Some(start) => {
                let launch = Launch::new(start, plan, inherited)?;
                supervise(launch, &mut collector, stopping, after_drain)
            }
            None => {
                // Its region file would pass for a program that is still running.
                drop(plan);
                Ok(attached::wait(&mut collector, stopping.after, after_drain).map(|()| 0)?)
            }
        };
        let status = watch(self.start);
        Ok((collector, status))
    }
}

/// The outer error is the user's, and the inner one the machine's.
pub fn probe_kernel(wants_hooks: bool) -> anyhow::Result<Result<Kernel, GuardError>> {
    let word = env::var_os("SYSCOMB_EBPF_METHOD").filter(|word| !word.is_empty());
    let limit = word.map(|word| word.to_string_lossy().trim().parse());
    let limit = (limit.transpose().map_err(anyhow::Error::msg)).context("SYSCOMB_EBPF_METHOD")?;
    Ok(Kernel::probe(limit.unwrap_or_default(), wants_hooks))
}

fn target_facts(subject: &Subject, start: Option<&Start>) -> TargetFacts {
    let program = start.map(|start| &start.program);
    TargetFacts {
        running: (!subject.is_launched()).then(|| subject.to_string()),
        files: program.map_or(Vec::new(), |it| vec![it.path.clone(), it.elf.clone()]),
        arguments: program.map_or(Vec::new(), |it| it.arguments.clone()),
        obstacle: program.and_then(|it| it.obstacle.clone()),
        needs_launcher: program.is_some_and(|it| it.needs_launcher),
        needs_no_new_privs: program.is_some_and(|it| it.needs_no_new_privs),
    }
}

fn kernel_facts(probed: &Result<Kernel, GuardError>, request: &Request) -> KernelFacts {
    let method = probed.as_ref().map(|kernel| kernel.method);
    let mut facts = KernelFacts::new(method.map_err(GuardError::to_string));
    facts.spares_others = probed
        .as_ref()
        .is_ok_and(|it| it.strength(true) == Strength::Prevents);
    if request.needs_landlock() {
        facts.landlock = landlock::abi();
    }
    if let (Ok(kernel), Some(_)) = (probed, &request.audit) {
        facts.capture = kernel.can_audit();
    }
    facts
}

fn load(
    kernel: &Kernel,
    session: &Session,
    subject: Subject,
    start_state: usize,
    audits: bool,
) -> Result<Guard, GuardError> {
    // Only tidying, which is no reason not to start.
    let _ = syscomb_guard::sweep();
    let none = (one_empty_state(), PathBuf::new());
    let (policy, policy_file) = session.policy().unwrap_or(&none);
    let config = GuardConfig {
        plan: session.plan(),
        policy,
        policy_file,
        subject,
        start_state,
        audits,
    };
    Guard::load(kernel, &config)
}

/// In place of the policy that an audit may lack.
pub fn one_empty_state() -> Policy {
    Policy::new(Mode::Seccomp, vec![State::default()]).expect("one empty state is valid")
}

fn attach(guard: &mut Guard, subject: &Subject, session: &mut Session) -> anyhow::Result<()> {
    let is_cgroup = matches!(subject, Subject::Cgroup(_));
    if let Some(audit) = session.audit() {
        audit.filtering = is_cgroup.then(|| guard.filtering.to_string());
        // Otherwise it can wait, so that a mistyped pid sets no earlier record aside.
        if session.plan().enforcing().is_some() {
            session.open_outputs()?;
        }
    }
    guard.register_running()?;
    let extent = match is_cgroup {
        true => "with all beneath it".to_owned(),
        false => console::counted(guard.tasks() as usize, "thread"),
    };
    let id = guard.id;
    console::say(format_args!(
        "guard {id} is attached to {subject} ({extent})"
    ));
    Ok(())
}
