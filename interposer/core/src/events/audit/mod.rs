//! What the library posts for `syscomb audit`.

mod bases;
mod sends;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use libc::{SYS_io_uring_enter, SYS_io_uring_setup, SYS_sendmmsg, SYS_sendmsg, SYS_sendto};
use syscomb_events::{AuditNote, Event, Gap, Outcome, is_announced, is_audited};

use super::calls::{is_audit_on, post_call, with_captured};
use super::report;
use crate::state::Thread;
use crate::state::run::{region, run};
use crate::sys::{Syscall, memory};

/// Comes before the verdict on `call`.
pub fn begin(thread: &Thread, call: &Syscall) {
    if run().config.audit {
        announce(thread, call);
    }
}

/// Comes after `call`, or in its place.
pub fn end(thread: &Thread, call: &Syscall, outcome: Outcome) {
    let is_refused = matches!(outcome, Outcome::Denied(_) | Outcome::Killed);
    if run().audits(call.number) {
        record(thread, call, outcome);
    } else if is_refused
        && is_audited(call.number)
        && is_audit_on()
        && announce_refusal(thread, call)
    {
        // The kernel captures the rest, and the thread's next event there must not overtake this.
        record(thread, call, outcome);
        await_collector(thread);
    }
}

/// Says whether the call would have been an audit event.
fn announce_refusal(thread: &Thread, call: &Syscall) -> bool {
    use libc::{SYS_accept, SYS_accept4, SYS_clone, SYS_clone3, SYS_fork, SYS_vfork};
    let unannounced = [
        SYS_accept,
        SYS_accept4,
        SYS_clone,
        SYS_clone3,
        SYS_fork,
        SYS_vfork,
    ];
    announce(thread, call) || unannounced.contains(&call.number.into())
}

#[expect(non_upper_case_globals)]
pub fn record(thread: &Thread, call: &Syscall, outcome: Outcome) {
    match (call.number.into(), outcome) {
        _ if call.is_exec_check() => {}
        (SYS_sendto | SYS_sendmsg | SYS_sendmmsg, _) => match sends::as_connect(call) {
            Some(connect) => post_call(thread, &connect, outcome, None),
            None if sends::has_named_a_peer(call, outcome) => gap(thread, Gap::Datagram),
            None => {}
        },
        (SYS_io_uring_setup | SYS_io_uring_enter, Outcome::Returned(0..)) => {
            gap(thread, Gap::IoUring)
        }
        _ => post_call(thread, call, outcome, None),
    }
}

/// Says whether the call is one that is announced.
#[inline(never)]
fn announce(thread: &Thread, call: &Syscall) -> bool {
    let call = &sends::as_connect(call).unwrap_or(*call);
    if !is_announced(call.number) || call.is_exec_check() {
        return false;
    }
    with_captured(call, Outcome::Pending, memory::read_some, |captured| {
        let mut room = [[0; bases::PATH_SIZE]; 2];
        let bases = bases::of(thread, call, captured, &mut room);
        let cycles = report::cycles();
        let waits = cycles != 0 && bases.iter().flatten().any(|base| base.path.is_empty());
        let waiting = AtomicU64::new(cycles);
        let begun = AuditNote::Begun {
            number: call.number,
            args: call.args,
            captured,
            bases,
            waiting_at: if waits { waiting.as_ptr() as u64 } else { 0 },
        };
        post_at(thread, cycles, begun);
        if waits {
            await_collector(thread);
        }
        // SAFETY: a live local. Only the collector reads it, which the compiler cannot know.
        unsafe { waiting.as_ptr().write_volatile(0) };
    });
    true
}

fn await_collector(thread: &Thread) {
    if let Some(region) = region().filter(|_| report::cycles() != 0) {
        region.await_read(|| thread.pause());
    }
}

/// Once for each cause in a process.
pub fn gap(thread: &Thread, cause: Gap) {
    static TOLD_IN: [AtomicU32; Gap::ALL.len()] = [const { AtomicU32::new(0) }; _];
    if is_audit_on() {
        let pid = thread.task().pid;
        if TOLD_IN[cause as usize].swap(pid, Relaxed) != pid {
            post(thread, AuditNote::Gap(cause));
        }
    }
}

pub fn post(thread: &Thread, event: AuditNote) {
    post_at(thread, report::cycles(), event);
}

fn post_at(thread: &Thread, cycles: u64, event: AuditNote) {
    let event = Event::AuditNote {
        task: thread.task(),
        state: thread.state() as u32,
        cycles,
        event,
    };
    report::post_patiently(thread, &event);
}
