//! What a new task keeps of its parent's signals.

use core::sync::atomic::Ordering::Relaxed;

use super::pending;
use crate::state::Thread;
use crate::state::actions::PROCESS_ACTIONS;

/// Sets up a `child` that shares its parent's memory, and is not running yet.
pub fn from_parent(child: &Thread, parent: &Thread, shares_handlers: bool, is_vfork: bool) {
    child.signals.set_mask(parent.signals.mask());
    if is_vfork {
        child.signals.altstack.set(parent.signals.altstack.get());
    }
    let mut actions = parent.signals.actions.get();
    if !shares_handlers {
        child.own_actions().unlock();
        child.own_actions().copy_from(actions);
        actions = child.own_actions();
    }
    child.signals.actions.set(actions);
}

/// In the child of a fork, whose handlers may be in a block that it is about to free.
pub fn keep_after_fork(thread: &Thread) {
    PROCESS_ACTIONS.unlock();
    let actions = thread.signals.actions.replace(&PROCESS_ACTIONS);
    if !core::ptr::eq(actions, &PROCESS_ACTIONS) {
        PROCESS_ACTIONS.copy_from(actions);
    }
    pending::forget(thread);
    thread.signals.plain_wakeups.store(0, Relaxed);
    thread.signals.deferred.set(None);
}
