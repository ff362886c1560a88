//! Calls that may sleep, in a thread that blocks or ignores a reserved signal.
//!
//! Such a signal would wake the thread, and a call that is made again starts its timeout again.
//! So the kernel really blocks the signal for the length of the call. That takes Rust and two
//! changes of mask, and many servers block or ignore these signals and never get one. So it
//! begins with the first that arrives, or with a `signalfd` for one.

use core::sync::atomic::Ordering::SeqCst;

use libc::*;

use super::pending::{self, HAS_BEEN_WOKEN};
use super::{exec, mask, signalfd, wakeup};
use crate::state::Thread;
use crate::state::run::run;
use crate::state::signals::RESERVED;
use crate::sys::{IO_PGETEVENTS, Syscall, SyscallResult, bit};

/// The reserved signals that the thread would not notice.
pub fn unnoticed(thread: &Thread) -> u64 {
    (thread.signals.effective_mask() | thread.signals.actions.get().ignored()) & RESERVED
}

/// Whether the thread's waits need the reserved signals blocked, and so must come to Rust.
pub fn needs_blocking(thread: &Thread) -> bool {
    let unnoticed = unnoticed(thread);
    // A signalfd that was inherited is not known to be watching.
    let is_readable = || (wakeup::watched() | pending::held_set(thread)) & unnoticed != 0;
    unnoticed != 0 && (HAS_BEEN_WOKEN.load(SeqCst) || is_readable())
}

/// Whether a call that waits for no descriptor has a relative timeout.
#[expect(non_upper_case_globals)]
fn is_timed(call: &Syscall) -> bool {
    let [_, second, third, fourth, fifth, _] = call.args;
    match call.number.into() {
        SYS_nanosleep => true,
        SYS_clock_nanosleep => second as c_int & TIMER_ABSTIME == 0,
        SYS_futex => second as c_int & FUTEX_CMD_MASK == FUTEX_WAIT && fourth != 0,
        SYS_rt_sigtimedwait => third != 0,
        SYS_semtimedop => fourth != 0,
        SYS_io_getevents | IO_PGETEVENTS => fifth != 0,
        // With or without a timeout, a signal ends the wait for completions early.
        SYS_io_uring_enter => third as u32 != 0,
        _ => false,
    }
}

/// Whether the call may wait for a socket or a signalfd.
#[expect(non_upper_case_globals)]
#[rustfmt::skip]
pub fn waits_for_descriptor(number: u32) -> bool {
    matches!(
        number.into(),
        SYS_read | SYS_readv | SYS_preadv2 | SYS_write | SYS_writev | SYS_pwritev2
            | SYS_sendfile | SYS_splice | SYS_accept | SYS_accept4 | SYS_connect
            | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg | SYS_sendto | SYS_sendmsg | SYS_sendmmsg
            | SYS_poll | SYS_ppoll | SYS_select | SYS_pselect6
            | SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2
    )
}

/// Makes a call of the program's, with the reserved signals blocked if it needs that.
#[inline(always)]
pub fn perform(thread: &Thread, call: Syscall) -> SyscallResult {
    if [SYS_execve, SYS_execveat].contains(&call.number.into()) && unnoticed(thread) != 0 {
        return exec::perform(thread, call);
    }
    if needs_blocking(thread) && (waits_for_descriptor(call.number) || is_timed(&call)) {
        return perform_blocked(thread, call);
    }
    (thread.enter_kernel(call)).unwrap_or_else(|| perform_blocked(thread, call))
}

/// How to go on with a call that a transition's wakeup has ended with `EINTR`. To make it again would
/// start its timeout again, so where the rest of that is unknown, the program gets the error, as it
/// does from a stop and a continue.
#[expect(non_upper_case_globals)]
pub fn rest_of(call: Syscall) -> Option<Syscall> {
    let [_, second, third, fourth, ..] = call.args;
    match call.number.into() {
        SYS_nanosleep if second != 0 => Some(call.with(0, second)),
        SYS_clock_nanosleep if is_timed(&call) && fourth != 0 => Some(call.with(2, fourth)),
        SYS_poll if third as c_int > 0 => None,
        SYS_epoll_wait | SYS_epoll_pwait if fourth as c_int > 0 => None,
        SYS_epoll_pwait2 if fourth != 0 => None,
        SYS_futex if is_timed(&call) => None,
        _ => Some(call),
    }
}

/// SIGSYS, if another thread may need it to wake this one. One that is held must show in a signalfd.
pub fn kept_open(thread: &Thread) -> u64 {
    match run().may_be_woken(thread.state()) {
        true => bit(SIGSYS) & !(pending::held_set(thread) & wakeup::watched()),
        false => 0,
    }
}

/// Also for any call that such a signal has interrupted, so that the next one does not.
#[cold]
pub fn perform_blocked(thread: &Thread, call: Syscall) -> SyscallResult {
    loop {
        let unnoticed = unnoticed(thread) & !kept_open(thread);
        // A signalfd that is being read takes even a wakeup that is not blocked.
        let mut shown = kept_open(thread) & wakeup::watched();
        let answer = mask::blocking_reserved(thread, unnoticed, |is_blocked| {
            if is_blocked && waits_for_descriptor(call.number) {
                shown |= signalfd::show_held(thread, unnoticed);
            }
            thread.enter_kernel(call)
        });
        let answer = match answer {
            Some(Ok(length)) if shown != 0 => signalfd::finish_read(thread, &call, length).map(Ok),
            answer => answer,
        };
        if let Some(answer) = answer {
            return answer;
        }
    }
}

/// After the thread's mask, or what it ignores or holds, may have changed.
pub fn follow_signals(thread: &Thread) {
    // Closed routes are opened again by the next verdict.
    if needs_blocking(thread) {
        run().closed.give_to(thread);
    }
}

/// The last thing before the thread leaves Rust.
pub fn settle(thread: &Thread) {
    mask::unblock(thread);
    pending::mark_if_due(thread);
    follow_signals(thread);
}
