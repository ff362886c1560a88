//! Calls that may sleep, in a thread that blocks or ignores a reserved signal.
//!
//! Such a signal would wake the thread, and a call that is made again starts its timeout again.
//! So the kernel really blocks the signal for the length of the call. That takes Rust and two
//! changes of mask, so it is kept to the threads and calls that need it ([`Scope`]).

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use libc::*;
use syscomb_trampoline::{Context, Route};

use super::{RESERVED, mask, pending, signalfd};
use crate::dispatch::IO_PGETEVENTS;
use crate::policy::routes;
use crate::sys::{Answer, Call};
use crate::thread::Thread;

/// Whether a socket has been given a timeout, which any call on a descriptor may then be under.
static HAS_SOCKET_TIMEOUTS: AtomicBool = AtomicBool::new(false);

/// Which of a thread's calls need the reserved signals blocked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    NoCalls,
    /// Those that are given a relative timeout.
    TimedCalls,
    /// Also all that wait for a descriptor.
    DescriptorCalls,
}

/// The reserved signals that the thread would not notice.
pub(super) fn unnoticed(thread: &Thread) -> u64 {
    (thread.signals.effective_mask() | thread.signals.actions.get().ignored()) & RESERVED
}

pub fn scope(thread: &Thread) -> Scope {
    let unnoticed = unnoticed(thread);
    if unnoticed == 0 {
        return Scope::NoCalls;
    }
    // A signalfd that was inherited is not known to be watching.
    let readable = (signalfd::watched() | pending::held_set(thread)) & unnoticed;
    match readable != 0 || HAS_SOCKET_TIMEOUTS.load(SeqCst) {
        true => Scope::DescriptorCalls,
        false => Scope::TimedCalls,
    }
}

/// The gate's route for an allowed call that may have a relative timeout. `select` and `ppoll`
/// need none, as the kernel leaves the remaining time in their argument.
#[expect(non_upper_case_globals)]
pub fn timed_route(number: u32) -> Option<Route> {
    match number.into() {
        SYS_futex | SYS_semtimedop | SYS_epoll_wait => Some(Route::UnlessR10),
        SYS_poll | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_nanosleep | SYS_clock_nanosleep
        | SYS_io_getevents | IO_PGETEVENTS | SYS_io_uring_enter | SYS_recvmmsg => Some(Route::Rust),
        _ => None,
    }
}

/// The argument that holds the call's timeout in milliseconds.
#[expect(non_upper_case_globals)]
fn milliseconds_index(call: &Call) -> Option<usize> {
    match call.number.into() {
        SYS_poll => Some(2),
        SYS_epoll_wait | SYS_epoll_pwait => Some(3),
        _ => None,
    }
}

#[expect(non_upper_case_globals)]
fn is_timed(call: &Call) -> bool {
    let [_, second, third, fourth, fifth, _] = call.args;
    match call.number.into() {
        SYS_nanosleep => true,
        SYS_clock_nanosleep => second as c_int & TIMER_ABSTIME == 0,
        SYS_futex => second as c_int & FUTEX_CMD_MASK == FUTEX_WAIT && fourth != 0,
        SYS_rt_sigtimedwait => third != 0,
        SYS_semtimedop | SYS_epoll_pwait2 => fourth != 0,
        SYS_io_getevents | IO_PGETEVENTS | SYS_recvmmsg => fifth != 0,
        // With or without a timeout, a signal ends the wait for completions early.
        SYS_io_uring_enter => third as u32 != 0,
        _ => milliseconds_index(call).is_some_and(|index| call.args[index] as c_int > 0),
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
pub fn perform(thread: &Thread, call: Call) -> Answer {
    let scope = scope(thread);
    if scope == Scope::NoCalls {
        return perform_unblocked(thread, call);
    }
    if [SYS_execve, SYS_execveat].contains(&call.number.into()) {
        return super::exec::perform(thread, call);
    }
    if scope == Scope::DescriptorCalls && waits_for_descriptor(call.number) {
        return perform_blocked(thread, call);
    }
    if !is_timed(&call) {
        return perform_unblocked(thread, call);
    }
    // An event loop that has work to do need not pay for a sleep.
    let without_sleep = milliseconds_index(&call).map(|index| call.with(index, 0));
    match without_sleep
        .filter(|call| thread.may(call))
        .map(|call| thread.enter_kernel(call))
    {
        None | Some(None | Some(Ok(0))) => perform_blocked(thread, call),
        Some(Some(answer)) => answer,
    }
}

fn perform_unblocked(thread: &Thread, call: Call) -> Answer {
    (thread.enter_kernel(call)).unwrap_or_else(|| perform_blocked(thread, call))
}

/// Also for any call that such a signal has interrupted, so that the next one does not.
pub(super) fn perform_blocked(thread: &Thread, call: Call) -> Answer {
    loop {
        let unnoticed = unnoticed(thread);
        let mut shown = 0;
        let answer = mask::blocking_reserved(thread, unnoticed, |is_blocked| {
            if is_blocked && waits_for_descriptor(call.number) {
                shown = signalfd::show_held(thread, unnoticed);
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

pub fn setsockopt(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    const SO_RCVTIMEO_NEW: c_int = 66;
    const SO_SNDTIMEO_NEW: c_int = 67;
    let is_timeout = call.args[1] as c_int == SOL_SOCKET
        && [SO_RCVTIMEO, SO_SNDTIMEO, SO_RCVTIMEO_NEW, SO_SNDTIMEO_NEW]
            .contains(&(call.args[2] as c_int));
    if is_timeout && !HAS_SOCKET_TIMEOUTS.swap(true, SeqCst) {
        routes::close_for_siblings(thread);
    }
    thread.perform(call)
}
