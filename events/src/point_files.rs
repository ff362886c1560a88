//! The files in which a point without a path has been found, so that a later process can tell
//! that an upgrade has taken it away.

use core::hash::{Hash, Hasher};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

/// Hashes of a state and a path, in the order of their coming. Zero marks a free slot.
#[repr(C)]
pub struct PointFiles([AtomicU64; 512]);

impl PointFiles {
    pub fn insert(&self, state: usize, path: &[u8]) {
        let key = key(state, path);
        let take = |slot: &&AtomicU64| match slot.compare_exchange(0, key, SeqCst, SeqCst) {
            Ok(_) => true,
            Err(other) => other == key,
        };
        let _ = self.0.iter().find(take);
    }

    pub fn contains(&self, state: usize, path: &[u8]) -> bool {
        let key = key(state, path);
        let keys = self.0.iter().map(|slot| slot.load(SeqCst));
        keys.take_while(|&other| other != 0)
            .any(|other| other == key)
    }
}

fn key(state: usize, path: &[u8]) -> u64 {
    let mut hasher = siphasher::sip::SipHasher13::new();
    (state, path).hash(&mut hasher);
    hasher.finish() | 1
}
