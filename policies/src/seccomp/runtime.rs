//! The closed list of calls that the library needs beyond what a state allows.
//!
//! The kernel cannot tell the library from the program, so hijacked code gets these too.

use std::fmt;

use ::syscalls::Sysno;

use crate::entry::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};
use crate::{Compiled, Condition, Entry};

const SECCOMP_SET_MODE_FILTER: u64 = 1;
const SECCOMP_FILTER_FLAG_SPEC_ALLOW: u64 = 4;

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
    /// `seccomp`, which stacks the filter of a later state.
    AddFilter,
}

/// The runtime list in `state`. Along every edge it shrinks or stays the same.
pub fn runtime_list(compiled: &Compiled, state: usize) -> Vec<RuntimeCall> {
    let state = &compiled.states[state];
    let calls = [
        Some(RuntimeCall::LeaveHandler),
        state.creates_tasks.then_some(RuntimeCall::ArmDispatch),
        state.narrows.then_some(RuntimeCall::AddFilter),
    ];
    calls.into_iter().flatten().collect()
}

impl RuntimeCall {
    pub fn number(self) -> u32 {
        match self {
            Self::LeaveHandler => Sysno::rt_sigreturn as u32,
            Self::ArmDispatch => Sysno::prctl as u32,
            Self::AddFilter => Sysno::seccomp as u32,
        }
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
                Some(self.entry_with(&[(2, offset), (3, length)]))
            }
            _ => Some(self.entry()),
        }
    }

    fn entry_with(self, more_args: &[(u8, u64)]) -> Entry {
        let number = self.number();
        let args: &[(u8, u64)] = match self {
            Self::LeaveHandler => return Entry::Call(number),
            // The selector is each thread's own, so its address cannot be tested.
            Self::ArmDispatch => &[(0, PR_SET_SYSCALL_USER_DISPATCH), (1, PR_SYS_DISPATCH_ON)],
            Self::AddFilter => &[(0, SECCOMP_SET_MODE_FILTER)],
        };
        let equal = |&(index, value): &(u8, u64)| Condition::equals(index, value);
        let mut conditions = Vec::from_iter(args.iter().chain(more_args).map(equal));
        if self == Self::AddFilter {
            // Any other flag could affect other threads or add a listener.
            conditions.push(Condition {
                mask: Some(!SECCOMP_FILTER_FLAG_SPEC_ALLOW),
                ..Condition::equals(1, 0)
            });
        }
        Entry::Conditional { number, conditions }
    }
}

impl fmt::Display for RuntimeCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LeaveHandler => "rt_sigreturn",
            Self::ArmDispatch => "prctl (only to arm Syscall User Dispatch in a new task)",
            Self::AddFilter => "seccomp (only to add a filter)",
        })
    }
}
