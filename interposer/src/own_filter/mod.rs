//! Seccomp filters that the program installs itself. The library keeps a copy
//! and runs it, so that it never makes a call of its own that they would refuse.

pub mod inherited;
pub mod install;
pub mod sync;

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use syscomb_policy::seccomp::{ARCH_X86_64, Data, Instruction, evaluate};
use syscomb_trampoline::label;

use crate::sys::{Call, number};

#[derive(Clone, Copy)]
enum Rules {
    Strict,
    /// Of the previous program, known only by [`inherited::refused_calls`].
    Inherited(u64),
    Program(&'static [Instruction]),
}

struct Filter {
    rules: Rules,
    earlier: Option<&'static Filter>,
}

/// A thread's stack of filters. None is ever freed.
#[derive(Default)]
pub struct OwnFilters(AtomicPtr<Filter>);

/// A filter that the kernel is about to put on all threads at once.
static INCOMING: OwnFilters = OwnFilters(AtomicPtr::new(std::ptr::null_mut()));

impl OwnFilters {
    fn newest(&self) -> Option<&'static Filter> {
        // SAFETY: null, or leaked by `with`.
        unsafe { self.0.load(SeqCst).as_ref() }
    }

    /// This stack with one more on top. Allocates.
    fn with(&self, rules: Rules) -> OwnFilters {
        OwnFilters(AtomicPtr::new(Box::into_raw(Box::new(Filter {
            rules,
            earlier: self.newest(),
        }))))
    }

    pub fn inherit(&self, parent: &OwnFilters) {
        self.0.store(parent.0.load(SeqCst), SeqCst);
    }

    pub fn allow(&self, call: &Call) -> bool {
        self.actions(call).chain(INCOMING.actions(call)).all(allows)
    }

    /// Whether the call is sure not to run. A supervisor may yet allow what is neither.
    pub fn refuse(&self, call: &Call) -> bool {
        self.actions(call)
            .any(|action| action as i32 <= libc::SECCOMP_RET_ERRNO as i32)
    }

    fn actions(&self, call: &Call) -> impl Iterator<Item = u32> {
        let filters = std::iter::successors(self.newest(), |filter| filter.earlier);
        filters.map(|filter| match filter.rules {
            Rules::Strict if STRICT_CALLS.contains(&call.number) => libc::SECCOMP_RET_ALLOW,
            Rules::Strict => libc::SECCOMP_RET_KILL_THREAD,
            // Neither allowed nor sure to be refused.
            Rules::Inherited(refused) if inherited::covers(refused, call) => {
                libc::SECCOMP_RET_TRACE
            }
            Rules::Inherited(_) => libc::SECCOMP_RET_ALLOW,
            Rules::Program(program) => action_of(program, call),
        })
    }
}

fn action_of(program: &[Instruction], &Call { number, args }: &Call) -> u32 {
    let instruction_pointer = label::gate_returned();
    let data = Data {
        number,
        arch: ARCH_X86_64,
        instruction_pointer,
        args,
    };
    evaluate(program, &data) & libc::SECCOMP_RET_ACTION_FULL
}

fn allows(action: u32) -> bool {
    matches!(action, libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG)
}

const STRICT_CALLS: [u32; 4] = [
    number!(SYS_read),
    number!(SYS_write),
    number!(SYS_exit),
    number!(SYS_rt_sigreturn),
];
