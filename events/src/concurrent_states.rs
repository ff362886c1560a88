//! Where the threads of one process have been at the same time.

use alloc::vec::Vec;
use core::hash::{BuildHasher, BuildHasherDefault};

use crate::bitmaps::{Bitmaps, ones};
use crate::interned::Interned;
use crate::trails::MAX_TRAILS;

const MAX_SETS: usize = 256;
const WORDS: usize = MAX_TRAILS.div_ceil(64);

/// Sets of places: of trails where those are kept, and otherwise of states.
#[repr(C)]
pub struct ConcurrentStates {
    hashes: Interned<MAX_SETS>,
    sets: Bitmaps<MAX_SETS, WORDS>,
}

impl ConcurrentStates {
    pub fn record(&self, places: impl Iterator<Item = u32>) {
        let mut set = [0u64; WORDS];
        for place in places {
            if let Some(word) = set.get_mut(place as usize / 64) {
                *word |= 1 << (place % 64);
            }
        }
        let hash = BuildHasherDefault::<siphasher::sip::SipHasher13>::new().hash_one(set);
        if let Some(slot) = self.hashes.intern(hash | 1).filter(|slot| slot.is_new) {
            for place in ones(set.into_iter()) {
                self.sets.set(slot.index as u32, place);
            }
        }
    }

    /// `None` if some may have found no room. This allocates.
    pub fn all(&self) -> Option<Vec<Vec<u32>>> {
        let rows = self.hashes.entries().map(|(row, _)| row as u32);
        let sets: Vec<_> = rows.map(|row| self.sets.members(row).collect()).collect();
        (sets.len() < MAX_SETS).then_some(sets)
    }
}
