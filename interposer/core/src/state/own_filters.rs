//! Seccomp filters that the program installs itself. The library keeps a copy
//! and runs it, so that it never makes a call of its own that they would refuse.

use alloc::boxed::Box;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use syscomb_config::seccomp::bpf::{ARCH_X86_64, Data, Instruction};
use syscomb_config::seccomp::evaluate;
use syscomb_trampoline::label;

use crate::sys::{Syscall, call, number};

/// How many filters the program has meant for all its threads, which each installs for itself.
pub static SYNCED_COUNT: AtomicUsize = AtomicUsize::new(0);

/// In an argument that `seccomp` ignores, this tells the library's calls from the program's.
pub const OURS: u64 = u32::from_be_bytes(*b"comb") as u64;

#[derive(Clone, Copy)]
pub enum Rules {
    Strict,
    /// Of the previous program, known only by [`refused_calls`].
    Inherited(u64),
    Program(&'static [Instruction]),
}

struct Filter {
    rules: Rules,
    earlier: Option<&'static Filter>,
}

/// A thread's stack of filters. None is ever freed.
#[derive(Default)]
#[repr(transparent)]
pub struct OwnFilters(AtomicPtr<Filter>);

/// A filter that the kernel is about to put on all threads at once.
pub static INCOMING: OwnFilters = OwnFilters(AtomicPtr::new(core::ptr::null_mut()));

impl OwnFilters {
    fn newest(&self) -> Option<&'static Filter> {
        // SAFETY: null, or leaked by `with`.
        unsafe { self.0.load(SeqCst).as_ref() }
    }

    /// This stack with one more on top. Allocates.
    pub fn with(&self, rules: Rules) -> OwnFilters {
        OwnFilters(AtomicPtr::new(Box::into_raw(Box::new(Filter {
            rules,
            earlier: self.newest(),
        }))))
    }

    pub fn inherit(&self, parent: &OwnFilters) {
        self.0.store(parent.0.load(SeqCst), SeqCst);
    }

    pub fn are_those_of(&self, other: &OwnFilters) -> bool {
        self.0.load(SeqCst) == other.0.load(SeqCst)
    }

    pub fn allow(&self, call: &Syscall) -> bool {
        self.actions(call).chain(INCOMING.actions(call)).all(allows)
    }

    /// Whether the call is sure not to run. A supervisor may yet allow what is neither.
    pub fn refuse(&self, call: &Syscall) -> bool {
        self.actions(call)
            .any(|action| action as i32 <= libc::SECCOMP_RET_ERRNO as i32)
    }

    fn actions(&self, call: &Syscall) -> impl Iterator<Item = u32> {
        let filters = core::iter::successors(self.newest(), |filter| filter.earlier);
        filters.map(|filter| match filter.rules {
            Rules::Strict if STRICT_CALLS.contains(&call.number) => libc::SECCOMP_RET_ALLOW,
            Rules::Strict => libc::SECCOMP_RET_KILL_THREAD,
            // Neither allowed nor sure to be refused.
            Rules::Inherited(refused) if covers(refused, call) => libc::SECCOMP_RET_TRACE,
            Rules::Inherited(_) => libc::SECCOMP_RET_ALLOW,
            Rules::Program(program) => action_of(program, call),
        })
    }
}

pub fn action_of(program: &[Instruction], &Syscall { number, args }: &Syscall) -> u32 {
    let instruction_pointer = label::gate_returned();
    let data = Data {
        number,
        arch: ARCH_X86_64,
        instruction_pointer,
        args,
    };
    evaluate(program, &data) & libc::SECCOMP_RET_ACTION_FULL
}

pub fn allows(action: u32) -> bool {
    matches!(action, libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG)
}

const STRICT_CALLS: [u32; 4] = [
    number!(SYS_read),
    number!(SYS_write),
    number!(SYS_exit),
    number!(SYS_rt_sigreturn),
];

/// For a child that shares the memory and has all capabilities over nothing else. A pid namespace
/// that the program has made ready would end with that child, but then `CLONE_NEWPID` fails.
pub const IN_OWN_NAMESPACES: i32 =
    libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_NEWUSER | libc::CLONE_NEWPID;

/// The calls of the library's that the dynamic loader does not make too.
fn optional_calls() -> impl Iterator<Item = Syscall> {
    let text = libc::PROT_READ | libc::PROT_EXEC;
    let with_arguments = [
        call!(SYS_mprotect, 0, 1, text | libc::PROT_WRITE),
        call!(
            SYS_mmap,
            0,
            1,
            text,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS
        ),
        call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, 1, 0, 8),
        call!(SYS_sigaltstack, 1),
        call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 1, 0, OURS),
        call!(SYS_prctl, libc::PR_GET_NO_NEW_PRIVS),
        call!(SYS_clone, IN_OWN_NAMESPACES),
        call!(SYS_prctl, libc::PR_SET_NAME),
        call!(SYS_prctl, libc::PR_SET_MM, libc::PR_SET_MM_MAP),
        call!(SYS_futex, 1, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG),
    ];
    let plain = [
        libc::SYS_clock_nanosleep,
        libc::SYS_execveat,
        libc::SYS_fgetxattr,
        libc::SYS_fcntl,
        libc::SYS_fstatfs,
        libc::SYS_getcwd,
        libc::SYS_getegid,
        libc::SYS_geteuid,
        libc::SYS_getgid,
        libc::SYS_getpid,
        libc::SYS_getrlimit,
        libc::SYS_gettid,
        libc::SYS_getuid,
        libc::SYS_faccessat2,
        libc::SYS_kill,
        libc::SYS_landlock_add_rule,
        libc::SYS_landlock_create_ruleset,
        libc::SYS_landlock_restrict_self,
        libc::SYS_mlock,
        libc::SYS_mlock2,
        libc::SYS_readlink,
        libc::SYS_readlinkat,
        libc::SYS_rt_sigaction,
        libc::SYS_rt_sigreturn,
        libc::SYS_rt_tgsigqueueinfo,
        libc::SYS_sched_yield,
        libc::SYS_tgkill,
        libc::SYS_wait4,
    ];
    with_arguments
        .into_iter()
        .chain(plain.map(|number| Syscall::new(number as u32, &[])))
}

/// The program's own filters outlive an exec, but our copies do not. The next program gets a bit
/// for each of the optional calls that `filters` do not allow.
pub fn refused_calls(filters: &OwnFilters) -> u64 {
    optional_calls()
        .zip(0..)
        .map(|(call, bit)| u64::from(!filters.allow(&call)) << bit)
        .sum()
}

fn covers(refused: u64, call: &Syscall) -> bool {
    let is_mapping = [libc::SYS_mmap, libc::SYS_mprotect].contains(&call.number.into());
    let is_for_data = is_mapping && call.args[2] as i32 & libc::PROT_EXEC == 0;
    let is_same = |other: &Syscall| {
        other.number == call.number
            && (call.number != number!(SYS_prctl) || other.args[0] == call.args[0])
    };
    !is_for_data
        && optional_calls()
            .zip(0..)
            .any(|(other, bit)| is_same(&other) && refused >> bit & 1 != 0)
}

/// At start-up, with what [`refused_calls`] gave the previous program.
pub fn adopt(filters: &OwnFilters, refused: u64) {
    if refused != 0 {
        filters.inherit(&filters.with(Rules::Inherited(refused)));
    }
}
