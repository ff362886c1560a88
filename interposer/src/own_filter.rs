//! Seccomp filters that the program installs itself. The library keeps a copy
//! and runs it, so that it never makes a call of its own that they would refuse.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use syscomb_policy::seccomp::{ARCH_X86_64, Data, Instruction, evaluate};
use syscomb_trampoline::{Context, label};

use crate::sys::{Answer, Call, Errno, memory, number};
use crate::thread::{Thread, pool};
use crate::{code, report, signals};

enum Rules {
    Strict,
    Program(Vec<Instruction>),
}

struct Filter {
    rules: Rules,
    earlier: Option<&'static Filter>,
}

/// A thread's stack of filters. None is ever freed.
#[derive(Default)]
pub struct OwnFilters(AtomicPtr<Filter>);

impl OwnFilters {
    fn newest(&self) -> Option<&'static Filter> {
        // SAFETY: null, or leaked by `install`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn inherit(&self, parent: &OwnFilters) {
        self.0.store(parent.0.load(Acquire), Release);
    }

    pub fn are_strict(&self) -> bool {
        self.newest()
            .is_some_and(|filter| matches!(filter.rules, Rules::Strict))
    }

    pub fn allow(&self, call: &Call) -> bool {
        self.actions(call)
            .all(|action| matches!(action, libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG))
    }

    /// Whether the call is sure not to run. A supervisor may yet allow what is neither.
    pub fn refuse(&self, call: &Call) -> bool {
        self.actions(call)
            .any(|action| action as i32 <= libc::SECCOMP_RET_ERRNO as i32)
    }

    fn actions(&self, &Call { number, args }: &Call) -> impl Iterator<Item = u32> {
        let filters = std::iter::successors(self.newest(), |filter| filter.earlier);
        filters.map(move |filter| match &filter.rules {
            Rules::Strict if STRICT_CALLS.contains(&number) => libc::SECCOMP_RET_ALLOW,
            Rules::Strict => libc::SECCOMP_RET_KILL_THREAD,
            Rules::Program(program) => {
                let instruction_pointer = label::gate_returned();
                let data = Data {
                    number,
                    arch: ARCH_X86_64,
                    instruction_pointer,
                    args,
                };
                evaluate(program, &data) & libc::SECCOMP_RET_ACTION_FULL
            }
        })
    }
}

const STRICT_CALLS: [u32; 4] = [
    number!(SYS_read),
    number!(SYS_write),
    number!(SYS_exit),
    number!(SYS_rt_sigreturn),
];

pub fn seccomp(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let [operation, flags, program, ..] = call.args;
    match operation as u32 {
        libc::SECCOMP_SET_MODE_STRICT if flags == 0 => install(thread, call, None, 0),
        libc::SECCOMP_SET_MODE_FILTER if program != 0 => {
            install(thread, call, Some(program), flags)
        }
        _ => thread.perform(call),
    }
}

/// Makes `call`, which installs the `sock_fprog` at `program`, or else strict mode.
pub fn install(thread: &Thread, call: Call, program: Option<u64>, flags: u64) -> Answer {
    // The last chance, if the filter takes mprotect away.
    code::sweep(thread);
    if program.is_none() {
        // Strict mode takes away the clock that this waits by.
        report::flush(thread);
    }
    let filter = {
        let _heap = code::lock(thread);
        let rules = match program {
            Some(address) => Rules::Program(read_program(address)?),
            None => Rules::Strict,
        };
        Box::into_raw(Box::new(Filter {
            rules,
            earlier: thread.own_filters.newest(),
        }))
    };
    let future = OwnFilters(AtomicPtr::new(filter));
    signals::action::prepare_for(thread, &future);

    let result = thread.perform(call)?;
    let has = |flag: libc::c_ulong| flags & flag != 0;
    // Otherwise a positive result names a thread that could not be synchronised.
    if result == 0 || has(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER) {
        thread.own_filters.inherit(&future);
        if has(libc::SECCOMP_FILTER_FLAG_TSYNC) {
            let siblings = pool::threads().filter(|other| other.task().pid == thread.task().pid);
            siblings.for_each(|sibling| sibling.own_filters.inherit(&future));
        }
    }
    Ok(result)
}

fn read_program(address: u64) -> Result<Vec<Instruction>, Errno> {
    let [length, start] = memory::read::<[u64; 2]>(address)?;
    let length = length as u16;
    if i32::from(length) > libc::BPF_MAXINSNS || start == 0 {
        return Err(Errno(libc::EINVAL));
    }
    let instruction = |index: u16| {
        let word = memory::read::<u64>(start.wrapping_add(8 * u64::from(index)))?;
        let (jt, jf) = ((word >> 16) as u8, (word >> 24) as u8);
        Ok(Instruction {
            code: word as u16,
            jt,
            jf,
            k: (word >> 32) as u32,
        })
    };
    (0..length).map(instruction).collect()
}
