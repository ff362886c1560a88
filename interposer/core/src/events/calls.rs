//! Posting a call, with the memory behind its arguments.

use syscomb_events::{CAPTURE_LIMIT, Event, Notes, Outcome, capture};

use super::report;
use crate::state::Thread;
use crate::state::run::region;
use crate::sys::{Failure, Syscall, SyscallResult, memory};

/// Enough for most calls, and far quicker to clear than the whole limit.
const SMALL_BUFFER: usize = 512;
/// A capture that leaves less room than this may have been cut short.
const MARGIN: usize = 8;

/// Whether a record is being written, whichever layer captures it.
pub fn is_audit_on() -> bool {
    region().is_some_and(|region| region.is_audited())
}

/// `None` for a call that will be made again.
pub fn outcome_of(answer: SyscallResult) -> Option<Outcome> {
    match answer {
        Ok(value) => Some(Outcome::Returned(value as i64)),
        Err(Failure::Errno(errno)) => Some(Outcome::Returned(errno.result())),
        Err(Failure::Cancelled) => None,
    }
}

/// `created` says whether an `open` made its file.
#[inline(never)]
pub fn post_call(thread: &Thread, call: &Syscall, outcome: Outcome, created: Option<bool>) {
    post_reading(thread, call, outcome, created, memory::read_some);
}

pub fn post_reading(
    thread: &Thread,
    call: &Syscall,
    outcome: Outcome,
    created: Option<bool>,
    read: impl Fn(u64, &mut [u8]) -> usize,
) {
    with_captured(call, outcome, read, |captured| {
        let event = Event::Call {
            task: thread.task(),
            state: thread.state() as u32,
            number: call.number,
            args: call.args,
            outcome,
            captured,
            notes: notes(created),
        };
        report::post_patiently(thread, &event);
    });
}

/// Gives `post` the memory behind the call's arguments.
pub fn with_captured(
    call: &Syscall,
    outcome: Outcome,
    read: impl Fn(u64, &mut [u8]) -> usize,
    post: impl Fn(&[u8]),
) {
    if !capture_within::<SMALL_BUFFER>(call, outcome, &read, &post) {
        capture_within::<CAPTURE_LIMIT>(call, outcome, &read, &post);
    }
}

/// Out of line, so that only the calls that need it pay for the buffer.
#[inline(never)]
fn capture_within<const SIZE: usize>(
    call: &Syscall,
    outcome: Outcome,
    read: impl Fn(u64, &mut [u8]) -> usize,
    post: impl Fn(&[u8]),
) -> bool {
    let mut buffer = [0; SIZE];
    let length = capture(call.number, &call.args, outcome, read, &mut buffer);
    if SIZE < CAPTURE_LIMIT && length + MARGIN > SIZE {
        return false;
    }
    post(&buffer[..length]);
    true
}

pub fn notes(created: Option<bool>) -> Notes {
    let cycles = if is_audit_on() { report::cycles() } else { 0 };
    Notes { cycles, created }
}
