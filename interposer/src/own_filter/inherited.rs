//! The program's own filters outlive an exec, but our copies do not. What the
//! next program's library needs of them fits in one word.

use super::{OwnFilters, Rules};
use crate::sys::{Call, call};

/// The calls of the library's that the dynamic loader does not make too.
fn optional_calls() -> impl Iterator<Item = Call> {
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
        call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 1),
        call!(SYS_futex, 1, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG),
    ];
    let plain = [
        libc::SYS_clock_nanosleep,
        libc::SYS_fgetxattr,
        libc::SYS_flock,
        libc::SYS_getcwd,
        libc::SYS_getegid,
        libc::SYS_geteuid,
        libc::SYS_getgid,
        libc::SYS_getpid,
        libc::SYS_gettid,
        libc::SYS_getuid,
        libc::SYS_kill,
        libc::SYS_readlink,
        libc::SYS_rt_sigaction,
        libc::SYS_rt_sigreturn,
        libc::SYS_rt_tgsigqueueinfo,
        libc::SYS_sched_yield,
        libc::SYS_sigaltstack,
        libc::SYS_tgkill,
    ];
    with_arguments
        .into_iter()
        .chain(plain.map(|number| Call::new(number as u32, &[])))
}

/// One bit for each of the optional calls that `filters` do not allow.
pub fn refused_calls(filters: &OwnFilters) -> u64 {
    optional_calls()
        .zip(0..)
        .map(|(call, bit)| u64::from(!filters.allow(&call)) << bit)
        .sum()
}

pub(super) fn covers(refused: u64, call: &Call) -> bool {
    let is_mapping = [libc::SYS_mmap, libc::SYS_mprotect].contains(&call.number.into());
    let is_for_data = is_mapping && call.args[2] as i32 & libc::PROT_EXEC == 0;
    !is_for_data
        && optional_calls()
            .zip(0..)
            .any(|(other, bit)| other.number == call.number && refused >> bit & 1 != 0)
}

/// At start-up.
pub fn adopt(filters: &OwnFilters, refused: u64) {
    if refused != 0 {
        filters.inherit(&filters.with(Rules::Inherited(refused)));
    }
}
