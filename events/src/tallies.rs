//! Counts repeated violations in place, so that a denied call in a loop cannot
//! fill the ring.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// How many threads get a report of their own for one key.
pub const THREADS_PER_KEY: usize = 8;

const ENTRIES: usize = 2048;
const PROBES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    /// Post the violation with this index. There is none if the table is full.
    Report(Option<u32>),
    /// A repeat, which the collector will find by itself.
    Counted,
}

#[repr(C)]
struct Entry {
    key: AtomicU64,
    /// Leaves out the violations that were posted, so none is counted twice.
    repeats: AtomicU64,
    threads: [AtomicU32; THREADS_PER_KEY],
}

#[repr(C)]
pub(crate) struct Tallies {
    /// Whether a repeat was counted since a process last asked for the counts.
    unsettled: AtomicU64,
    entries: [Entry; ENTRIES],
}

impl Tallies {
    pub(crate) fn count(&self, key: u64, tid: u32) -> Tally {
        let Some((index, entry)) = self.find(key) else {
            return Tally::Report(None);
        };
        for thread in &entry.threads {
            match thread.compare_exchange(0, tid, Relaxed, Relaxed) {
                Ok(_) => return Tally::Report(Some(index)),
                Err(known) if known == tid => break,
                Err(_) => {}
            }
        }
        entry.repeats.fetch_add(1, Relaxed);
        self.unsettled.store(1, Relaxed);
        Tally::Counted
    }

    fn find(&self, key: u64) -> Option<(u32, &Entry)> {
        // Zero marks a free entry.
        let key = if key == 0 { u64::MAX } else { key };
        let first = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        (first..first + PROBES).find_map(|index| {
            let entry = &self.entries[index % ENTRIES];
            let owner = entry.key.compare_exchange(0, key, Relaxed, Relaxed);
            (owner.is_ok() || owner == Err(key)).then_some(((index % ENTRIES) as u32, entry))
        })
    }

    /// After a report was lost: the thread's next violation is reported in its place.
    pub(crate) fn forget_thread(&self, index: u32, tid: u32) {
        if let Some(entry) = self.entries.get(index as usize) {
            for thread in &entry.threads {
                let _ = thread.compare_exchange(tid, 0, Relaxed, Relaxed);
            }
        }
    }

    pub(crate) fn repeats(&self, index: u32) -> u64 {
        (self.entries.get(index as usize)).map_or(0, |entry| entry.repeats.load(Relaxed))
    }

    pub(crate) fn take_unsettled(&self) -> bool {
        self.unsettled.swap(0, Relaxed) != 0
    }
}
