//! The closed list of calls that the library needs beyond what a state allows.
//!
//! The kernel cannot tell the library from the program, so hijacked code gets these too.

use std::collections::BTreeSet;
use std::fmt;

use ::syscalls::Sysno;
use syscomb_config::classes::INT;
use syscomb_config::landlock::OPEN_FLAGS;

use crate::entry::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};
use crate::{Compiled, Condition, Entry, Scope};

/// What a filter has to know of the library in this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Runtime {
    /// The offset and length of the range that is exempt from Syscall User Dispatch, if it is on.
    pub dispatch: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeCall {
    /// `rt_sigreturn`, which leaves the SIGSYS handler.
    LeaveHandler,
    /// `prctl`, which arms Syscall User Dispatch in a new task.
    ArmDispatch,
    /// `seccomp`, which stacks the filter of a later state on one thread, or on all.
    AddFilter(Scope),
    /// `rt_tgsigqueueinfo`, which has a thread stack that filter for itself.
    Wake,
    /// One that tells a peer from any other socket, a worker from its master, or where a path leads.
    Ask(Sysno),
    /// One with which the Landlock ruleset of a later state is made and added.
    Restrict(Sysno),
}

/// The runtime list in `state`. Along every edge it shrinks or stays the same.
pub fn runtime_list(compiled: &Compiled, state: usize) -> Vec<RuntimeCall> {
    const QUESTIONS: [Sysno; 4] = [
        Sysno::getsockopt,
        Sysno::getsockname,
        Sysno::getpeername,
        Sysno::getppid,
    ];
    const OF_PATHS: [Sysno; 5] = [
        Sysno::getsockopt,
        Sysno::faccessat2,
        Sysno::getcwd,
        Sysno::newfstatat,
        Sysno::readlinkat,
    ];
    const OF_LANDLOCK: [Sysno; 5] = [
        Sysno::landlock_create_ruleset,
        Sysno::landlock_add_rule,
        Sysno::landlock_restrict_self,
        Sysno::openat,
        Sysno::close,
    ];
    let (state, scope) = (&compiled.states[state], compiled.scope);
    let calls = [
        Some(RuntimeCall::LeaveHandler),
        state.creates_tasks.then_some(RuntimeCall::ArmDispatch),
        state.narrows.then_some(RuntimeCall::AddFilter(scope)),
        (state.narrows && scope == Scope::Process).then_some(RuntimeCall::Wake),
    ];
    let of_peers = QUESTIONS.into_iter().filter(|_| compiled.has_read_points);
    let questions = BTreeSet::from_iter(
        of_peers.chain(OF_PATHS.into_iter().filter(|_| compiled.has_resources)),
    );
    let restricting = OF_LANDLOCK
        .into_iter()
        .filter(|_| state.restricts)
        .map(RuntimeCall::Restrict);
    calls
        .into_iter()
        .flatten()
        .chain(questions.into_iter().map(RuntimeCall::Ask))
        .chain(restricting)
        .collect()
}

impl RuntimeCall {
    pub fn number(self) -> u32 {
        let call = match self {
            Self::LeaveHandler => Sysno::rt_sigreturn,
            Self::ArmDispatch => Sysno::prctl,
            Self::AddFilter(_) => Sysno::seccomp,
            Self::Wake => Sysno::rt_tgsigqueueinfo,
            Self::Ask(call) | Self::Restrict(call) => call,
        };
        call as u32
    }

    /// What the call must be, as far as that is known before the library has an address.
    pub fn entry(self) -> Entry {
        self.entry_with(&[])
    }

    /// What the call must be exactly. None if this process has no use for it.
    pub(super) fn exact_entry(self, runtime: Runtime) -> Option<Entry> {
        match self {
            Self::ArmDispatch => {
                let (offset, length) = runtime.dispatch?;
                Some(self.entry_with(&[Condition::equals(2, offset), Condition::equals(3, length)]))
            }
            Self::Wake => runtime.dispatch.map(|_| self.entry()),
            _ => Some(self.entry()),
        }
    }

    fn entry_with(self, more: &[Condition]) -> Entry {
        let number = self.number();
        let conditions = match self {
            Self::Restrict(Sysno::openat) => vec![Condition::masked(2, INT, OPEN_FLAGS)],
            Self::LeaveHandler | Self::Ask(_) | Self::Restrict(_) => return Entry::Call(number),
            // The selector is each thread's own, so its address cannot be tested.
            Self::ArmDispatch => vec![
                Condition::equals(0, PR_SET_SYSCALL_USER_DISPATCH),
                Condition::equals(1, PR_SYS_DISPATCH_ON),
            ],
            // Any other flag could add a listener, or affect threads in other states.
            Self::AddFilter(scope) => {
                let flags = match scope {
                    Scope::Thread => libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                    Scope::Process => {
                        libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW | libc::SECCOMP_FILTER_FLAG_TSYNC
                    }
                };
                vec![
                    Condition::equals(0, libc::SECCOMP_SET_MODE_FILTER.into()),
                    Condition::masked(1, !flags, 0),
                ]
            }
            Self::Wake => vec![Condition::masked(2, INT, libc::SIGSYS as u64)],
        };
        Entry::Conditional {
            number,
            conditions: [&conditions, more].concat(),
        }
    }
}

impl fmt::Display for RuntimeCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LeaveHandler => "rt_sigreturn",
            Self::ArmDispatch => "prctl (only to arm Syscall User Dispatch in a new task)",
            Self::AddFilter(_) => "seccomp (only to add a filter)",
            Self::Wake => "rt_tgsigqueueinfo (only SIGSYS)",
            Self::Restrict(Sysno::openat) => "openat (only with O_PATH)",
            Self::Ask(call) | Self::Restrict(call) => call.name(),
        })
    }
}
