//! What the library posts for `syscomb audit`.

mod bases;
mod perform;
mod sends;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use libc::{SYS_io_uring_enter, SYS_io_uring_setup, SYS_sendmmsg, SYS_sendmsg, SYS_sendto};
use syscomb_events::{AuditEvent, Event, Gap, Outcome, is_announced, is_audited};

pub use self::perform::perform;
use crate::report;
use crate::run::{region, run};
use crate::sys::{Call, memory};
use crate::thread::Thread;
use crate::trace::{post_call, with_captured};

/// Whether a record is being written, whichever layer captures it.
pub fn is_on() -> bool {
    region().is_some_and(|region| region.is_audited())
}

/// Comes before the verdict on `call`.
pub fn begin(thread: &Thread, call: &Call) {
    if run().plan.audit {
        announce(thread, call);
    }
}

/// Comes after `call`, or in its place.
pub fn end(thread: &Thread, call: &Call, outcome: Outcome) {
    let is_refused = matches!(outcome, Outcome::Denied(_) | Outcome::Killed);
    if run().plan.audits(call.number) {
        record(thread, call, outcome);
    } else if is_refused && is_audited(call.number) && is_on() && announce_refusal(thread, call) {
        // The kernel captures the rest, and the thread's next deed there must not overtake this.
        record(thread, call, outcome);
        await_collector(thread);
    }
}

/// Says whether the call would have been a deed.
fn announce_refusal(thread: &Thread, call: &Call) -> bool {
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
fn record(thread: &Thread, call: &Call, outcome: Outcome) {
    match (call.number.into(), outcome) {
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
fn announce(thread: &Thread, call: &Call) -> bool {
    let call = &sends::as_connect(call).unwrap_or(*call);
    if !is_announced(call.number) {
        return false;
    }
    with_captured(call, Outcome::Pending, memory::read_some, |captured| {
        let mut room = [[0; bases::PATH_SIZE]; 2];
        let bases = bases::of(thread, call, captured, &mut room);
        let cycles = report::cycles();
        let waits = cycles != 0 && bases.iter().flatten().any(|base| base.path.is_empty());
        let waiting = AtomicU64::new(cycles);
        let begun = AuditEvent::Begun {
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
    if is_on() {
        let pid = thread.task().pid;
        if TOLD_IN[cause as usize].swap(pid, Relaxed) != pid {
            post(thread, AuditEvent::Gap(cause));
        }
    }
}

pub fn post(thread: &Thread, event: AuditEvent) {
    post_at(thread, report::cycles(), event);
}

fn post_at(thread: &Thread, cycles: u64, event: AuditEvent) {
    let event = Event::Audit {
        task: thread.task(),
        state: thread.state() as u32,
        cycles,
        event,
    };
    report::post_patiently(thread, &event);
}
