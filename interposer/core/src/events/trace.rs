//! The events of `syscomb trace`, of which `syscomb audit` takes a few.

use syscomb_events::{Event, Outcome, Task};

use super::calls::{notes, post_call};
use super::{audit, report};
use crate::state::Thread;
use crate::state::run::run;
use crate::sys::Syscall;

fn is_on() -> bool {
    run().config.trace || run().config.audit
}

#[inline]
pub fn call(thread: &Thread, call: &Syscall, outcome: Outcome) {
    if run().config.trace {
        post_call(thread, call, outcome, None);
    } else if run().config.audit || !matches!(outcome, Outcome::Returned(_)) {
        audit::end(thread, call, outcome);
    }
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
