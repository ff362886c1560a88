//! Where the threads of one process have been at the same time.

use alloc::vec::Vec;
use core::hash::{BuildHasher, BuildHasherDefault};

use syscomb_config::MAX_STATES;

use crate::bitmaps::{Bitmaps, ones};
use crate::interned::Interned;

const MAX_SETS: usize = 256;
const WORDS: usize = MAX_STATES.div_ceil(64);

#[repr(C)]
pub struct ConcurrentStates {
    hashes: Interned<MAX_SETS>,
    sets: Bitmaps<MAX_SETS, WORDS>,
}

impl ConcurrentStates {
    pub fn record(&self, states: impl Iterator<Item = u32>) {
        let mut set = [0u64; WORDS];
        for state in states {
            if let Some(word) = set.get_mut(state as usize / 64) {
                *word |= 1 << (state % 64);
            }
        }
        let hash = BuildHasherDefault::<siphasher::sip::SipHasher13>::new().hash_one(set);
        if let Some(slot) = self.hashes.intern(hash | 1).filter(|slot| slot.is_new) {
            for state in ones(set.into_iter()) {
                self.sets.set(slot.index as u32, state);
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
