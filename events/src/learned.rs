//! What `learn` has seen. Bitmaps never fill up, so learning loses nothing
//! however far the collector falls behind.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_policy::MAX_STATES;
use syscomb_policy::syscalls::LIMIT;

#[repr(C)]
pub struct Learned {
    tasks_in_start: AtomicU64,
    tasks_left_start: AtomicU64,
    unfollowed_execs: AtomicU64,
    unnamed_calls: AtomicU64,
    calls: [[AtomicU64; LIMIT.div_ceil(64)]; MAX_STATES],
    edges: [[AtomicU64; MAX_STATES.div_ceil(64)]; MAX_STATES],
}

impl Learned {
    /// A number beyond the syscall table counts as an unnamed call.
    pub fn record_call(&self, state: u32, number: u32) {
        if !set(&self.calls, state, number) {
            self.record_unnamed_call();
        }
    }

    pub fn record_edge(&self, from: u32, to: u32) {
        set(&self.edges, from, to);
    }

    pub fn record_task_in_start(&self) {
        self.tasks_in_start.fetch_add(1, Relaxed);
    }

    pub fn record_task_left_start(&self) {
        self.tasks_left_start.fetch_add(1, Relaxed);
    }

    pub fn record_unfollowed_exec(&self) {
        self.unfollowed_execs.fetch_add(1, Relaxed);
    }

    pub fn record_unnamed_call(&self) {
        self.unnamed_calls.fetch_add(1, Relaxed);
    }

    /// The syscall numbers seen in `state`, in ascending order.
    pub fn calls(&self, state: u32) -> impl Iterator<Item = u32> {
        members(&self.calls, state)
    }

    /// The states entered from `from`, in ascending order.
    pub fn edges(&self, from: u32) -> impl Iterator<Item = u32> {
        members(&self.edges, from)
    }

    /// How many threads began in state 0.
    pub fn tasks_in_start(&self) -> u64 {
        self.tasks_in_start.load(Relaxed)
    }

    pub fn tasks_left_start(&self) -> u64 {
        self.tasks_left_start.load(Relaxed)
    }

    pub fn unfollowed_execs(&self) -> u64 {
        self.unfollowed_execs.load(Relaxed)
    }

    pub fn unnamed_calls(&self) -> u64 {
        self.unnamed_calls.load(Relaxed)
    }
}

/// Returns whether there is such a bit.
fn set<const WORDS: usize>(rows: &[[AtomicU64; WORDS]], row: u32, bit: u32) -> bool {
    let Some(word) = (rows.get(row as usize)).and_then(|row| row.get(bit as usize / 64)) else {
        return false;
    };
    let mask = 1 << (bit % 64);
    // Nearly always set already, and a load keeps the cache line shared.
    if word.load(Relaxed) & mask == 0 {
        word.fetch_or(mask, Relaxed);
    }
    true
}

fn members<const WORDS: usize>(rows: &[[AtomicU64; WORDS]], row: u32) -> impl Iterator<Item = u32> {
    rows.get(row as usize).into_iter().flat_map(|row| {
        (0..WORDS as u32 * 64)
            .filter(|bit| row[*bit as usize / 64].load(Relaxed) >> (bit % 64) & 1 == 1)
    })
}
