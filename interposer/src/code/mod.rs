//! The program's code: what is loaded, and how its sites and points are rewritten.

pub mod backtrace;
pub mod loading;
pub mod mappings;
pub mod objects;
pub mod page_zero;
pub mod points;
pub mod sites;
pub mod thunks;

mod breakpoints;
mod frames;
mod generated;
mod listing;
mod patches;
mod placed_points;
mod point_thunk;
mod rewrite;
mod strategy;

use spin::{Mutex, MutexGuard};

pub use self::listing::instruction_at;
pub use self::rewrite::{
    SYSCALL, can_rewrite_with, rewrite_site, rewrite_without_dispatch, sweep, sweep_while_alone,
};
use crate::thread::Thread;

/// All that only one thread may touch at a time, and the right to use the heap.
pub struct Code {
    patches: patches::Patches,
    placed_points: placed_points::PlacedPoints,
    thunks: thunks::Thunks,
    loading: loading::Loading,
}

/// No signal handler can re-enter this: the program's wait until we have left.
static CODE: Mutex<Code> = Mutex::new(Code {
    patches: patches::Patches::new(),
    placed_points: placed_points::PlacedPoints::new(),
    thunks: thunks::Thunks::new(),
    loading: loading::Loading::new(),
});

pub fn lock(thread: &Thread) -> MutexGuard<'static, Code> {
    loop {
        match CODE.try_lock() {
            Some(code) => return code,
            None => thread.pause(),
        }
    }
}

/// # Safety
/// The caller is the only thread, and its guard will never be dropped.
pub unsafe fn unlock_after_fork() {
    mappings::forget_other_threads();
    // SAFETY: the caller's promise.
    unsafe { CODE.force_unlock() };
}

/// With dispatch off the library does not see a fork, so libc holds the lock across it.
pub fn lock_around_forks() {
    extern "C" fn before() {
        std::mem::forget(CODE.lock());
    }
    extern "C" fn after() {
        // SAFETY: `before` locked it, on this thread.
        unsafe { CODE.force_unlock() };
    }
    // SAFETY: the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}
