//! What the threads of one process have in common.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use spin::Once;
use syscomb_config::MAX_STATES;
use syscomb_config::handover::Lineage;

pub struct Process {
    /// Under process scope, the state that it is moving to. Zero while it is not moving.
    pub entering: AtomicUsize,
    /// The highest `Peer` that it has read from and told of, or zero.
    pub met: AtomicU8,
    /// While learning, a bit for each state that it has been in.
    visited: [AtomicU64; MAX_STATES / 64],
    // As in `Lineage`.
    pub history: AtomicU64,
    executable: AtomicU64,
    pub master: AtomicU32,
    pub has_forked: AtomicBool,
    pub is_traced: AtomicBool,
}

/// A vfork child has its own, in its `Thread`.
pub static PROCESS: Process = Process::new();

/// The last part of the path by which this program was executed.
pub static PROGRAM: Once<Vec<u8>> = Once::new();

pub fn program() -> &'static [u8] {
    PROGRAM.get().map_or(&[], Vec::as_slice)
}

impl Process {
    pub const fn new() -> Process {
        Process {
            entering: AtomicUsize::new(0),
            met: AtomicU8::new(0),
            visited: [const { AtomicU64::new(0) }; _],
            history: AtomicU64::new(0),
            executable: AtomicU64::new(0),
            master: AtomicU32::new(0),
            has_forked: AtomicBool::new(false),
            is_traced: AtomicBool::new(false),
        }
    }

    pub fn lineage(&self) -> Lineage {
        Lineage {
            history: self.history.load(SeqCst),
            executable: self.executable.load(SeqCst),
            master: self.master.load(SeqCst),
            has_forked: self.has_forked.load(SeqCst),
            is_traced: self.is_traced.load(SeqCst),
        }
    }

    pub fn set_lineage(&self, lineage: Lineage) {
        self.history.store(lineage.history, SeqCst);
        self.executable.store(lineage.executable, SeqCst);
        self.master.store(lineage.master, SeqCst);
        self.has_forked.store(lineage.has_forked, SeqCst);
        self.is_traced.store(lineage.is_traced, SeqCst);
    }

    /// In a new process.
    pub fn become_child_of(&self, parent: u32) {
        self.master.store(parent, SeqCst);
        self.has_forked.store(false, SeqCst);
        self.is_traced.store(false, SeqCst);
        self.met.store(0, SeqCst);
    }

    /// Returns whether this is the first time.
    pub fn visit(&self, state: usize) -> bool {
        let (word, bit) = (&self.visited[state / 64], 1 << (state % 64));
        word.load(SeqCst) & bit == 0 && word.fetch_or(bit, SeqCst) & bit == 0
    }
}
