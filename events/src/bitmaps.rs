//! Rows of bits that any process may set.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

#[repr(C)]
pub(crate) struct Bitmaps<const ROWS: usize, const WORDS: usize>([[AtomicU64; WORDS]; ROWS]);

impl<const ROWS: usize, const WORDS: usize> Bitmaps<ROWS, WORDS> {
    /// Returns whether there is such a bit.
    pub(crate) fn set(&self, row: u32, bit: u32) -> bool {
        let row = self.0.get(row as usize);
        let Some(word) = row.and_then(|row| row.get(bit as usize / 64)) else {
            return false;
        };
        let mask = 1 << (bit % 64);
        // Nearly always set already, and a load keeps the cache line shared.
        if word.load(Relaxed) & mask == 0 {
            word.fetch_or(mask, Relaxed);
        }
        true
    }

    /// In ascending order.
    pub(crate) fn members(&self, row: u32) -> impl Iterator<Item = u32> {
        let words = self.0.get(row as usize).into_iter().flatten();
        ones(words.map(|word| word.load(Relaxed)))
    }
}

/// The positions of the bits that are set.
pub(crate) fn ones(words: impl Iterator<Item = u64>) -> impl Iterator<Item = u32> {
    (0..).step_by(64).zip(words).flat_map(|(first, word)| {
        let bits = (0..u64::BITS - word.leading_zeros()).filter(move |bit| word >> bit & 1 == 1);
        bits.map(move |bit| first + bit)
    })
}
