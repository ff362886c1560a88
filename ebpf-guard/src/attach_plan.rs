//! Which hooks a guard needs on this kernel, and what they leave uncovered.

use std::collections::{BTreeMap, BTreeSet};

use syscomb_config::peer::READS;
use syscomb_policy::seccomp::{Instruction, fallbacks_program, native_calls_program};
use syscomb_policy::{Action, Compiled, Point, Scope, Table, Verdict, Version, syscalls};
use syscomb_session::{Method, Purpose};

use crate::error::Attempt;
use crate::tables;
use crate::{GuardConfig, GuardError, Kernel, Strength, kprobes, security_hooks};

pub struct AttachPlan {
    /// What the guard lets each state do; see [`tables::of_states`].
    pub tables: Vec<Table>,
    /// By number, the states that `syscall:` points lead to.
    pub syscall_points: BTreeMap<u32, usize>,
    pub watches_entry: bool,
    pub watches_exit: bool,
    pub watches_signals: bool,
    pub uses_security_hooks: bool,
    /// By number, the kernel functions to probe.
    pub kprobes: BTreeMap<u32, String>,
    /// The refusable calls that no hook stops.
    pub unstoppable: BTreeSet<u32>,
    /// For the launched program: other ABIs and unknown numbers pass no kprobe.
    pub filter: Option<Vec<Instruction>>,
    pub strength: Strength,
}

impl AttachPlan {
    pub fn choose(kernel: &Kernel, config: &GuardConfig) -> Result<AttachPlan, GuardError> {
        let states = config.policy.states().iter().enumerate();
        let syscall_points = states.filter_map(|(id, state)| match state.probe {
            Some(Point::Syscall(number)) => Some((number, id)),
            _ => None,
        });
        let compiled = config.policy.compile();
        let mut attach_plan = AttachPlan {
            tables: tables::of_states(config, &compiled),
            syscall_points: syscall_points.collect(),
            watches_entry: config.plan.purpose != Purpose::Observe,
            watches_exit: config.plan.purpose == Purpose::Learn,
            watches_signals: config.plan.purpose == Purpose::Learn,
            uses_security_hooks: false,
            kprobes: BTreeMap::new(),
            unstoppable: BTreeSet::new(),
            filter: None,
            strength: Strength::Detects,
        };
        if let Some(action) = config.plan.enforcing() {
            attach_plan.enforce(kernel, config, &compiled, action)?;
        } else if config.policy.version() == Version::Two
            && config.subject.is_launched()
            && !config.plan.layers.has_library()
        {
            attach_plan.filter = Some(fallbacks_program(&attach_plan.missing(true)));
        }
        Ok(attach_plan)
    }

    /// The calls with a fallback that get ENOSYS in every state, or else `in_any`.
    fn missing(&self, in_any: bool) -> Vec<u32> {
        let is_missing = |&number: &u32| {
            let lacks = |table: &Table| {
                !table.may_allow(number)
                    && [Verdict::Missing, Verdict::Errno(libc::ENOSYS as u16)]
                        .contains(&table.refusal(number))
            };
            self.tables.iter().all(lacks) || in_any && self.tables.iter().any(lacks)
        };
        Vec::from_iter(syscalls::WITH_FALLBACK.into_iter().filter(is_missing))
    }

    fn enforce(
        &mut self,
        kernel: &Kernel,
        config: &GuardConfig,
        compiled: &Compiled,
        action: Action,
    ) -> Result<(), GuardError> {
        let is_launched = config.subject.is_launched();
        self.strength = kernel.strength(is_launched);
        self.watches_entry = self.strength != Strength::Prevents;
        // Without a filter, only a call's result tells whether the kernel knows its number.
        self.watches_exit = self.strength == Strength::BestEffort || !is_launched;
        self.uses_security_hooks = self.watches_exit && kernel.security_hooks.is_ok();

        let mut refusable: BTreeSet<u32> = (syscalls::all().map(|(number, _)| number))
            .filter(|&number| self.tables.iter().any(|table| !table.always_allows(number)))
            .collect();
        if config.plan.layers.installs_filters() {
            let first_filter = tables::of_first_filter(config, compiled);
            refusable.retain(|&number| first_filter.may_allow(number));
        } else if is_launched {
            // A guard that may miss a call would have to kill for it, in a state that lacks it.
            let missing =
                self.missing(config.policy.version() == Version::Two && self.watches_entry);
            refusable.retain(|number| !missing.contains(number));
            self.filter =
                Some(native_calls_program(action, &missing).trying_to("make its filter")?);
        }
        match kernel.method {
            Method::Kprobe | Method::KprobeMulti => {
                self.kprobes = kprobes::syscall_functions()?;
                let is_needed = |number: &u32| {
                    refusable.contains(number)
                        || !self.watches_entry
                            && (self.syscall_points.contains_key(number)
                                || moves_process(config, *number))
                };
                self.kprobes.retain(|number, _| is_needed(number));
            }
            Method::Lsm => {
                refusable.retain(|&number| !security_hooks::cover(number));
                self.unstoppable = refusable;
            }
            Method::Detect => {
                self.unstoppable = refusable;
                self.check_killing_is_enough(config, action)?;
            }
        }
        Ok(())
    }

    fn check_killing_is_enough(
        &self,
        config: &GuardConfig,
        action: Action,
    ) -> Result<(), GuardError> {
        if action == Action::Errno {
            let what = "carry out the action \"errno\"; \"kill\" ends the process just after a denied call";
            return Err(GuardError::Undeliverable(what.to_owned()));
        }
        // The interposer gives those answers, and only code that evades it is killed.
        match self
            .unstoppable_with_errno()
            .filter(|_| !config.plan.layers.arms_dispatch())
        {
            Some(name) => Err(GuardError::Undeliverable(format!(
                "give {name} the errno that the policy names"
            ))),
            None => Ok(()),
        }
    }

    fn unstoppable_with_errno(&self) -> Option<&'static str> {
        let has_errno = |&&number: &&u32| {
            let mut refusals = self.tables.iter().map(|table| table.refusal(number));
            refusals.any(|refusal| matches!(refusal, Verdict::Errno(_)))
        };
        syscalls::name(*self.unstoppable.iter().find(has_errno)?)
    }

    /// Where the guard gives less than the action's name promises. Under the
    /// library that concerns only code which evades it, and `doctor` says so.
    pub fn caveat(&self, kernel: &Kernel, config: &GuardConfig) -> Option<String> {
        if !matches!(
            config.plan.purpose,
            Purpose::Apply(Action::Errno | Action::Kill)
        ) || config.plan.layers.arms_dispatch()
        {
            return None;
        }
        let late = "runs, and then ends the process and is reported as late";
        let reason = match (kernel.method, &kernel.no_skipping) {
            (Method::Detect, _) => format!("a denied call {late}"),
            (Method::Lsm, _) if self.unstoppable.is_empty() => {
                format!("a denied call that reaches no security hook {late}")
            }
            (Method::Lsm, _) => format!(
                "a denied call that passes no security hook, such as {}, {late}",
                (self.unstoppable_with_errno())
                    .or_else(|| syscalls::name(*self.unstoppable.first()?))?
            ),
            (_, Err(why)) => format!("{why}, so it may skip a kprobe; such a call {late}"),
            _ if self.strength == Strength::Prevents => return None,
            _ => format!("a 32-bit call that passes no security hook {late}"),
        };
        Some(format!(
            "ebpf is {:?} here: {reason}; see `syscomb doctor`",
            self.strength.to_string()
        ))
    }
}

/// Whether the programs must see the call to keep a process's state, though every state allows it.
fn moves_process(config: &GuardConfig, number: u32) -> bool {
    let mut points = config.policy.states().iter().flat_map(|state| &state.probe);
    // An exec's point fires at the latest when its program first reads.
    let reads =
        READS.iter().any(|&(call, _)| call as u32 == number) || number == libc::SYS_pread64 as u32;
    match config.policy.scope() {
        Scope::Thread => false,
        Scope::Process if reads => !config.plan.layers.has_library() && points.any(Point::is_event),
        Scope::Process => [libc::SYS_execve, libc::SYS_execveat].contains(&number.into()),
    }
}
