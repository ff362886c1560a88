//! Counts repeated violations in place, so that a denied call in a loop cannot
//! fill the ring.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

/// How many threads get a report of their own for one key.
pub const THREADS_PER_KEY: usize = 8;

/// How many sets of tested arguments count apart at one site. The rest count as one, so that
/// a condition on a length or an address cannot crowd out every other violation.
pub const VARIANTS_PER_KEY: usize = 32;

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
    variants: AtomicU64,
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

    pub(crate) fn choose_key(&self, key: u64, variant: u64) -> u64 {
        let is_known =
            (self.probe(variant)).any(|(_, entry)| entry.key.load(Relaxed) == stored(variant));
        let has_room = |(_, entry): (u32, &Entry)| {
            entry.variants.fetch_add(1, Relaxed) < VARIANTS_PER_KEY as u64
        };
        if is_known || self.find(key).is_none_or(has_room) {
            variant
        } else {
            key
        }
    }

    fn find(&self, key: u64) -> Option<(u32, &Entry)> {
        self.probe(key).find(|(_, entry)| {
            let owner = entry.key.compare_exchange(0, stored(key), Relaxed, Relaxed);
            owner.is_ok() || owner == Err(stored(key))
        })
    }

    /// The entries in which `key` may be.
    fn probe(&self, key: u64) -> impl Iterator<Item = (u32, &Entry)> {
        let first = (stored(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        (first..first + PROBES)
            .map(|index| ((index % ENTRIES) as u32, &self.entries[index % ENTRIES]))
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

/// Zero marks a free entry.
fn stored(key: u64) -> u64 {
    if key == 0 { u64::MAX } else { key }
}
