//! The program's signal actions.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::sys::bit;
use crate::sys::memory::Plain;

pub const SIGNAL_COUNT: usize = 64;
pub const DEFAULT: u64 = libc::SIG_DFL as u64;
pub const IGNORE: u64 = libc::SIG_IGN as u64;

/// The kernel's `sigaction`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

// SAFETY: four words.
unsafe impl Plain for Action {}

impl Action {
    pub fn has_handler(&self) -> bool {
        self.handler > IGNORE
    }
}

/// The program's actions for the reserved signals and SIGTRAP. For the others the kernel
/// knows whether there is a handler, and this keeps the last one, which a
/// signal already on its way still needs.
pub struct Actions {
    /// Each has two copies, so that a reader never waits, even for a writer that it has interrupted.
    entries: [(AtomicUsize, [[AtomicU64; 4]; 2]); SIGNAL_COUNT],
    is_being_written: AtomicBool,
    /// The signals whose entry says to ignore them.
    ignored: AtomicU64,
    /// At least those that the kernel has a handler for.
    pub handled: AtomicU64,
}

// SAFETY: all atomics, for which zeros are valid.
pub static PROCESS_ACTIONS: Actions = unsafe { core::mem::zeroed() };

impl Actions {
    pub fn get(&self, signal: i32) -> Action {
        let (version, copies) = &self.entries[signal as usize - 1];
        loop {
            let seen = version.load(Acquire);
            let [handler, flags, restorer, mask] =
                copies[seen % 2].each_ref().map(|word| word.load(Acquire));
            if version.load(Acquire) == seen {
                return Action {
                    handler,
                    flags,
                    restorer,
                    mask,
                };
            }
        }
    }

    pub fn set(
        &self,
        signal: i32,
        Action {
            handler,
            flags,
            restorer,
            mask,
        }: Action,
    ) {
        let (version, copies) = &self.entries[signal as usize - 1];
        while self.is_being_written.swap(true, Acquire) {
            core::hint::spin_loop();
        }
        let next = version.load(Relaxed).wrapping_add(1);
        for (word, value) in copies[next % 2]
            .iter()
            .zip([handler, flags, restorer, mask])
        {
            word.store(value, Release);
        }
        version.store(next, Release);
        match handler {
            IGNORE => self.ignored.fetch_or(bit(signal), SeqCst),
            _ => self.ignored.fetch_and(!bit(signal), SeqCst),
        };
        self.is_being_written.store(false, Release);
    }

    pub fn ignored(&self) -> u64 {
        self.ignored.load(SeqCst)
    }

    pub fn handled(&self) -> u64 {
        self.handled.load(Relaxed) | bit(libc::SIGTRAP)
    }

    /// Where the writer, if there was one, is gone.
    pub fn unlock(&self) {
        // A needless store would copy the page in each child of a fork.
        if self.is_being_written.load(Relaxed) {
            self.is_being_written.store(false, Relaxed);
        }
    }

    pub fn copy_from(&self, other: &Actions) {
        (1..=SIGNAL_COUNT as i32).for_each(|signal| self.set(signal, other.get(signal)));
        self.handled.store(other.handled(), Relaxed);
    }
}
