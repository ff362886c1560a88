//! With dispatch off the core sees no fork, so the front end has libc call these around each.

use crate::patching;
use crate::policy::transition;
use crate::state::Thread;

pub extern "C" fn before() {
    patching::lock_for_fork();
}

/// # Safety
/// This thread has called [`before`].
pub unsafe extern "C" fn in_parent() {
    // SAFETY: the caller's promise.
    unsafe { patching::unlock_after_fork() };
}

/// # Safety
/// As for [`in_parent`].
pub unsafe extern "C" fn in_child() {
    // SAFETY: the caller's promise.
    unsafe { patching::unlock_after_fork() };
    // A constructor's child may never pass the entry point.
    transition::start(&Thread::new());
}
