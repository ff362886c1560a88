//! The events of `syscomb trace`, of which `syscomb audit` takes a few.

use syscomb_events::{CAPTURE_LIMIT, Event, Notes, Outcome, Task, capture};

use crate::report;
use crate::run::run;
use crate::sys::{Call, memory};
use crate::thread::Thread;

/// Enough for most calls, and far quicker to clear than the whole limit.
const SMALL_BUFFER: usize = 512;
/// A capture that leaves less room than this may have been cut short.
const MARGIN: usize = 8;

fn is_on() -> bool {
    run().plan.trace || run().plan.audit
}

#[inline]
pub fn call(thread: &Thread, call: &Call, outcome: Outcome) {
    if run().plan.trace || run().plan.audits(call.number) {
        post_call(thread, call, outcome, None);
    }
}

/// `created` says whether an `open` made its file.
#[inline(never)]
pub fn post_call(thread: &Thread, call: &Call, outcome: Outcome, created: Option<bool>) {
    if !post_within::<SMALL_BUFFER>(thread, call, outcome, created) {
        post_within::<CAPTURE_LIMIT>(thread, call, outcome, created);
    }
}

/// Out of line, so that only the calls that need it pay for the buffer.
#[inline(never)]
fn post_within<const SIZE: usize>(
    thread: &Thread,
    &Call { number, args }: &Call,
    outcome: Outcome,
    created: Option<bool>,
) -> bool {
    let mut buffer = [0; SIZE];
    let length = capture(number, &args, outcome, memory::read_some, &mut buffer);
    if SIZE < CAPTURE_LIMIT && length + MARGIN > SIZE {
        return false;
    }
    let event = Event::Call {
        task: thread.task(),
        state: thread.state() as u32,
        number,
        args,
        outcome,
        captured: &buffer[..length],
        notes: notes(created),
    };
    report::post_patiently(thread, &event);
    true
}

fn notes(created: Option<bool>) -> Notes {
    let cycles = if run().plan.audit {
        report::cycles()
    } else {
        0
    };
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
