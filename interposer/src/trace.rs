//! The events of `syscomb trace`, of which `syscomb audit` takes a few.

use syscomb_events::signatures::{Kind, signature};
use syscomb_events::{CAPTURE_LIMIT, Event, Notes, Outcome, Task, capture};

use crate::run::run;
use crate::sys::{Answer, Call, Failure, memory};
use crate::thread::Thread;
use crate::{audit, report};

/// Enough for most calls, and far quicker to clear than the whole limit.
const SMALL_BUFFER: usize = 512;
/// A capture that leaves less room than this may have been cut short.
const MARGIN: usize = 8;

fn is_on() -> bool {
    run().plan.trace || run().plan.audit
}

#[inline]
pub fn call(thread: &Thread, call: &Call, outcome: Outcome) {
    if run().plan.trace {
        post_call(thread, call, outcome, None);
    } else {
        audit::end(thread, call, outcome);
    }
}

/// Makes and traces a call that the library does not emulate.
pub fn perform(thread: &Thread, call: Call) -> Answer {
    // The kernel replaces this with the address's whole length, even if less of it fits.
    let kinds = signature(call.number).map_or(&[][..], |signature| signature.args());
    let address = kinds.iter().position(|&kind| kind == Kind::AddressOut);
    let room = address.map(|at| {
        (
            call.args[at],
            memory::read::<u32>(call.args[at + 1]).unwrap_or(0),
        )
    });
    let read = |address, buffer: &mut [u8]| match room {
        Some((start, room)) if start == address => {
            memory::read_some(address, buffer).min(room as usize)
        }
        _ => memory::read_some(address, buffer),
    };
    let answer = thread.perform(call);
    outcome_of(answer).inspect(|&outcome| post_reading(thread, &call, outcome, None, read));
    answer
}

/// `None` for a call that will be made again.
pub fn outcome_of(answer: Answer) -> Option<Outcome> {
    match answer {
        Ok(value) => Some(Outcome::Returned(value as i64)),
        Err(Failure::Errno(errno)) => Some(Outcome::Returned(errno.result())),
        Err(Failure::Cancelled) => None,
    }
}

/// `created` says whether an `open` made its file.
#[inline(never)]
pub fn post_call(thread: &Thread, call: &Call, outcome: Outcome, created: Option<bool>) {
    post_reading(thread, call, outcome, created, memory::read_some);
}

fn post_reading(
    thread: &Thread,
    call: &Call,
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
    call: &Call,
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
    call: &Call,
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

fn notes(created: Option<bool>) -> Notes {
    let cycles = if audit::is_on() { report::cycles() } else { 0 };
    Notes { cycles, created }
}

/// The result of an exec that `task` began.
pub fn exec_ended(thread: &Thread, task: Task, result: i64) {
    if is_on() {
        report::post_patiently(thread, &Event::ExecEnded { task, result });
    }
}

/// `executor` has no ids for the first program.
pub fn program_started(thread: &Thread, executor: Task) {
    let task = if executor.pid == 0 {
        thread.task()
    } else {
        executor
    };
    exec_ended(thread, task, 0);
}

/// Says whose descriptors a new process has, before its first call.
pub fn forked(child: &Thread, parent: Task) {
    if is_on() {
        let event = Event::Forked {
            parent,
            child: child.task().pid,
            state: child.state() as u32,
            notes: notes(None),
        };
        report::post_patiently(child, &event);
    }
}
