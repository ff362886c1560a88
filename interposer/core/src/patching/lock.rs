//! The one lock.

use spin::{Mutex, MutexGuard};

use super::patches::Patches;
use super::placed_points::PlacedPoints;
use super::thunks::Thunks;
use crate::state::Thread;

/// All that only one thread may touch at a time, and the right to use the heap.
pub struct Code {
    pub patches: Patches,
    pub placed_points: PlacedPoints,
    pub thunks: Thunks,
}

/// No signal handler can re-enter this: the program's wait until we have left.
pub static CODE: Mutex<Code> = Mutex::new(Code {
    patches: Patches::new(),
    placed_points: PlacedPoints::new(),
    thunks: Thunks::new(),
});

pub fn lock(thread: &Thread) -> MutexGuard<'static, Code> {
    loop {
        match CODE.try_lock() {
            Some(code) => return code,
            None => thread.pause(),
        }
    }
}

/// For a fork that the core does not see.
pub fn lock_for_fork() {
    core::mem::forget(CODE.lock());
}

/// # Safety
/// The caller has locked it, and that guard will never be dropped.
pub unsafe fn unlock_after_fork() {
    // SAFETY: the caller's promise.
    unsafe { CODE.force_unlock() };
}
