//! The syscalls by which the phases of a server show. In each list, the better point comes first.

use libc::c_long;

const fn numbers<const COUNT: usize>(calls: [c_long; COUNT]) -> [u32; COUNT] {
    let mut numbers = [0; COUNT];
    let mut index = 0;
    while index < COUNT {
        numbers[index] = calls[index] as u32;
        index += 1;
    }
    numbers
}

pub const BIND: u32 = libc::SYS_bind as u32;
pub const LISTEN: u32 = libc::SYS_listen as u32;
pub const EVENT_WAITS: [u32; 7] = numbers([
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_ppoll,
    libc::SYS_poll,
    libc::SYS_pselect6,
    libc::SYS_select,
]);
pub const ACCEPTS: [u32; 2] = numbers([libc::SYS_accept4, libc::SYS_accept]);
pub const RECEIVES: [u32; 3] = numbers([libc::SYS_recvmmsg, libc::SYS_recvmsg, libc::SYS_recvfrom]);
pub const SIGNAL_WAITS: [u32; 3] = numbers([
    libc::SYS_rt_sigsuspend,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_pause,
]);

/// Those that get a state in the skeleton, for a layer that keeps no trails. There, a call that is
/// made both while starting and while serving, as `poll` is, would blur the two phases.
pub const SKELETON: [u32; 7] = numbers([
    libc::SYS_listen,
    libc::SYS_accept4,
    libc::SYS_accept,
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_rt_sigsuspend,
]);

pub fn all() -> impl Iterator<Item = u32> {
    let set_up = [BIND, LISTEN].into_iter();
    (set_up.chain(EVENT_WAITS).chain(ACCEPTS))
        .chain(RECEIVES)
        .chain(SIGNAL_WAITS)
}
