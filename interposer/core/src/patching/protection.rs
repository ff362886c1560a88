//! Keeps the program from changing a protection while generated code is patched under it.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32};

use crate::state::Thread;

/// Calls that change a protection, now under way.
static PROTECTING: AtomicU32 = AtomicU32::new(0);

/// Generated code is being patched, under a protection that must not change.
static HOLDING_STILL: AtomicBool = AtomicBool::new(false);

/// Runs `body` while no thread changes a protection, or not at all if one is doing so.
pub fn holding_still<T>(body: impl FnOnce() -> T) -> Option<T> {
    HOLDING_STILL.store(true, SeqCst);
    let result = (PROTECTING.load(SeqCst) == 0).then(body);
    HOLDING_STILL.store(false, SeqCst);
    result
}

pub fn forget_other_threads() {
    PROTECTING.store(0, Relaxed);
}

/// Runs `body`, which changes a protection.
pub fn changing<T>(thread: &Thread, body: impl FnOnce() -> T) -> T {
    PROTECTING.fetch_add(1, SeqCst);
    while HOLDING_STILL.load(SeqCst) {
        thread.pause();
    }
    let result = body();
    PROTECTING.fetch_sub(1, SeqCst);
    result
}
