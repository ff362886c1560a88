//! A fork copies the locks of the hook's libc, whose own fork handlers nobody runs. So a
//! fork waits until no other thread is in the hook, and keeps them out meanwhile.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use crate::state::hook::HOOK;
use crate::state::{Thread, pool};

/// A hook may wait for the very thread that forks. This many pauses are about a second.
const PATIENCE: usize = 15_000;

static FORKS: AtomicU32 = AtomicU32::new(0);

pub struct Hold;

impl Drop for Hold {
    fn drop(&mut self) {
        FORKS.fetch_sub(1, Release);
    }
}

pub fn hold_others(thread: &Thread) -> Option<Hold> {
    HOOK.get().filter(|hook| hook.loaded.thread_memory != 0)?;
    FORKS.fetch_add(1, SeqCst);
    // The child of a `vfork` is no sibling, but takes the same locks.
    let others = || pool::threads().filter(|&other| !core::ptr::eq(other, thread));
    let is_any_busy = || others().any(|other| other.hook.is_busy.load(SeqCst));
    (0..PATIENCE)
        .take_while(|_| is_any_busy())
        .for_each(|_| thread.pause());
    Some(Hold)
}

/// In the child, which never drops its parent's hold.
pub fn forget_others() {
    FORKS.store(0, Relaxed);
}

#[inline]
fn become_busy(thread: &Thread) {
    loop {
        thread.hook.is_busy.store(true, SeqCst);
        if FORKS.load(SeqCst) == 0 {
            return;
        }
        await_forks(thread);
    }
}

#[cold]
fn await_forks(thread: &Thread) {
    thread.hook.is_busy.store(false, Release);
    while FORKS.load(SeqCst) != 0 {
        thread.pause();
    }
}

#[inline]
pub fn while_busy<T>(thread: &Thread, body: impl FnOnce() -> T) -> T {
    become_busy(thread);
    let result = body();
    thread.hook.is_busy.store(false, Release);
    result
}

/// For a call of the program's that may wait for good. `malloc` makes none like it.
pub fn while_idle<T>(thread: &Thread, body: impl FnOnce() -> T) -> T {
    let was_busy = thread.hook.is_busy.swap(false, Release);
    let result = body();
    if was_busy {
        become_busy(thread);
    }
    result
}
