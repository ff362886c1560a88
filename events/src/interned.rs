//! A set that gives each of its keys a lasting index, without a lock.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

/// A key is never zero, which marks a vacant slot.
#[repr(C)]
pub(crate) struct Interned<const SLOTS: usize>([AtomicU64; SLOTS]);

pub(crate) struct Slot {
    pub(crate) index: usize,
    /// True for exactly one caller.
    pub(crate) is_new: bool,
}

impl<const SLOTS: usize> Interned<SLOTS> {
    /// `None` if the key is not there and the set is full.
    pub(crate) fn intern(&self, key: u64) -> Option<Slot> {
        let first = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % SLOTS;
        (first..SLOTS).chain(0..first).find_map(|index| {
            let slot = self.0.get(index)?;
            let held = match slot.load(Relaxed) {
                0 => slot.compare_exchange(0, key, Relaxed, Relaxed).err(),
                held => Some(held),
            };
            let is_new = held.is_none();
            (is_new || held == Some(key)).then_some(Slot { index, is_new })
        })
    }

    fn key(&self, index: usize) -> Option<u64> {
        Some(self.0.get(index)?.load(Relaxed)).filter(|&key| key != 0)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (usize, u64)> {
        (0..SLOTS).filter_map(|index| Some((index, self.key(index)?)))
    }
}
