//! The events of `syscomb trace`.

use syscomb_events::{CAPTURE_LIMIT, Event, Outcome, Task, capture};

use crate::report;
use crate::run::run;
use crate::sys::{Call, memory};
use crate::thread::Thread;

#[inline]
pub fn call(thread: &Thread, call: &Call, outcome: Outcome) {
    if run().plan.trace {
        post_call(thread, call, outcome);
    }
}

/// Out of line, so that only a trace pays for the buffer.
#[inline(never)]
fn post_call(thread: &Thread, &Call { number, args }: &Call, outcome: Outcome) {
    let mut buffer = [0; CAPTURE_LIMIT];
    let length = capture(number, &args, outcome, memory::read_some, &mut buffer);
    let (task, state, captured) = (thread.task(), thread.state() as u32, &buffer[..length]);
    report::post_patiently(
        thread,
        &Event::Call {
            task,
            state,
            number,
            args,
            outcome,
            captured,
        },
    );
}

/// The result of an exec that `task` began.
pub fn exec_ended(thread: &Thread, task: Task, result: i64) {
    if run().plan.trace {
        report::post_patiently(thread, &Event::ExecEnded { task, result });
    }
}

/// Says whose descriptors a new process has, before its first call.
pub fn forked(child: &Thread, parent: u32) {
    if run().plan.trace {
        report::post_patiently(
            child,
            &Event::Forked {
                parent,
                child: child.task().pid,
            },
        );
    }
}
