//! Telling `syscomb status` which state each task is in.

use syscomb_events::TaskStates;

use crate::state::run::{region, run};
use crate::state::{Thread, pool};

/// `None` where there is only one state to be in.
fn table() -> Option<&'static TaskStates> {
    Some(
        region()
            .filter(|_| run().config.states.len() > 1)?
            .task_states(),
    )
}

fn id_of(thread: &Thread) -> u32 {
    let task = thread.task();
    if run().config.is_process_scope {
        task.pid
    } else {
        task.tid
    }
}

pub fn publish(thread: &Thread) {
    table().inspect(|table| table.set(id_of(thread), thread.state()));
}

pub fn withdraw(thread: &Thread, ends_process: bool) {
    let Some(table) = table() else { return };
    if ends_process || !run().config.is_process_scope {
        table.remove(id_of(thread));
    }
    if ends_process {
        pool::siblings(thread).for_each(|other| table.remove(id_of(other)));
    }
}
