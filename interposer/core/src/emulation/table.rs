//! Which calls the core must see, and what it does with each.

use libc::*;
use syscomb_trampoline::{Context, Route};

use super::signals::{action, mask, sigreturn, wait};
use super::{
    clone, control, descriptors, exec, exit, mappings, memory_lock, own_filter, own_ruleset,
};
use crate::state::Thread;
use crate::sys::{IO_PGETEVENTS, Syscall, SyscallResult};

pub type Emulation = fn(&Thread, Syscall, &mut Context) -> SyscallResult;

/// With how the gate is to route the call.
#[expect(non_upper_case_globals)]
pub fn find(number: u32) -> Option<(Emulation, Route)> {
    let always: Emulation = match number.into() {
        SYS_ppoll => return Some((wait::with_mask::<3>, Route::UnlessR10)),
        SYS_epoll_pwait | SYS_epoll_pwait2 => return Some((wait::with_mask::<4>, Route::UnlessR8)),
        SYS_io_uring_enter => return Some((wait::io_uring_enter, Route::UnlessR8)),
        SYS_pselect6 | IO_PGETEVENTS => return Some((wait::with_packed_mask, Route::UnlessR9)),
        SYS_rt_sigprocmask => return Some((mask::sigprocmask, Route::PlainMask)),
        SYS_rt_sigsuspend => wait::with_mask::<0>,
        SYS_rt_sigtimedwait => wait::sigtimedwait,
        SYS_rt_sigaction => action::sigaction,
        SYS_rt_sigpending => mask::sigpending,
        SYS_signalfd | SYS_signalfd4 => mask::signalfd,
        SYS_sigaltstack => mask::sigaltstack,
        SYS_rt_sigreturn => sigreturn::sigreturn,
        SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork => clone::clone,
        SYS_execve | SYS_execveat => exec::exec,
        SYS_exit | SYS_exit_group => exit::exit,
        SYS_prctl => control::prctl,
        SYS_arch_prctl => control::arch_prctl,
        SYS_ptrace => control::ptrace,
        SYS_seccomp => own_filter::seccomp,
        SYS_landlock_restrict_self => own_ruleset::restrict_self,
        SYS_mmap | SYS_munmap | SYS_mremap | SYS_mseal => mappings::change,
        SYS_mprotect | SYS_pkey_mprotect => mappings::protect,
        SYS_madvise => mappings::advise,
        SYS_mlockall => memory_lock::mlockall,
        SYS_dup2 | SYS_dup3 => descriptors::replace,
        SYS_close_range => descriptors::close_range,
        SYS_getdents64 => descriptors::list,
        _ => return None,
    };
    Some((always, Route::Rust))
}

/// The route of a call that the policy allows.
pub fn route_when_allowed(number: u32, has_descriptors: bool) -> Route {
    match find(number) {
        Some((_, route)) => route,
        None if has_descriptors && descriptors::hides_from(number) => Route::UnlessWatched,
        None => Route::Kernel,
    }
}

/// Whether the call is emulated under the `seccomp` layer alone too, where libc makes it.
#[expect(non_upper_case_globals)]
pub fn is_seen_without_dispatch(number: u32, has_points: bool) -> bool {
    match number.into() {
        SYS_execve | SYS_execveat | SYS_close_range | SYS_mlockall => true,
        // They may map over a point.
        SYS_mmap | SYS_munmap | SYS_mremap | SYS_mprotect | SYS_madvise => has_points,
        _ => false,
    }
}
