//! A ring with many writers and one reader, in which no writer waits for another.
//!
//! A writer reserves cells by advancing `head`, fills them, and last of all
//! stamps the first one. Positions count cells and never wrap; the stamp names
//! the lap, so the reader can tell a finished record from what was there before.
//! A writer that dies leaves cells without a stamp, which the reader skips after
//! a while. One that was merely stopped may wake and write over a newer record,
//! so the stamp holds a checksum too.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::encoding::{self, Encoder, MAX_WORDS};
use crate::event::Event;

pub(crate) const CELL_SIZE: usize = 64;
const WORDS_PER_CELL: usize = 7;

#[repr(C, align(64))]
struct Cell {
    /// Bits 0-15: the length in words. 16-31: the lap. 32-63: the checksum.
    /// Zero in all but a record's first cell, so that data never passes for a stamp.
    stamp: AtomicU64,
    words: [AtomicU64; WORDS_PER_CELL],
}

/// A position with a cache line to itself.
#[repr(C, align(64))]
pub(crate) struct Position(pub(crate) AtomicU64);

#[repr(C)]
pub(crate) struct Ring {
    /// The first cell that no writer has reserved.
    pub(crate) head: Position,
    /// The first cell that the reader still needs.
    pub(crate) tail: Position,
    /// Their number is a power of two.
    cells: [Cell],
}

const _: () = assert!(size_of::<Cell>() == CELL_SIZE && MAX_WORDS <= u16::MAX as usize);

pub(crate) fn cells_for(words: usize) -> u64 {
    words.div_ceil(WORDS_PER_CELL) as u64
}

fn mix(checksum: u64, word: u64) -> u64 {
    (checksum.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Ring {
    pub(crate) fn capacity(&self) -> u64 {
        self.cells.len() as u64
    }

    fn lap(&self, position: u64) -> u16 {
        (position >> self.capacity().trailing_zeros()) as u16
    }

    fn cell(&self, position: u64) -> &Cell {
        &self.cells[(position & (self.capacity() - 1)) as usize]
    }

    /// Returns the position just after the record, or `None` if there is no room.
    pub(crate) fn push(&self, event: &Event<'_>) -> Option<u64> {
        let words = encoding::length_in_words(event);
        let start = self.reserve(cells_for(words))?;
        self.fill(start, words, event);
        Some(start.wrapping_add(cells_for(words)))
    }

    pub(crate) fn reserve(&self, cells: u64) -> Option<u64> {
        let mut head = self.head.0.load(Acquire);
        loop {
            let used = head.wrapping_sub(self.tail.0.load(Acquire));
            // A stale `head` can lie behind the tail, so "full" needs confirming too.
            let full = used > self.capacity() - cells;
            let end = if full { head } else { head.wrapping_add(cells) };
            match self.head.0.compare_exchange(head, end, AcqRel, Acquire) {
                Ok(_) => return (!full).then_some(head),
                Err(newer) => head = newer,
            }
        }
    }

    pub(crate) fn fill(&self, start: u64, words: usize, event: &Event<'_>) {
        let mut writer = Writer {
            ring: self,
            position: start,
            index: 0,
            checksum: start,
        };
        encoding::encode(event, &mut writer);
        let stamp = writer.checksum >> 32 << 32 | u64::from(self.lap(start)) << 16 | words as u64;
        self.cell(start).stamp.store(stamp, Release);
    }

    /// The stamp of the finished record that starts at `position`, if there is one.
    pub(crate) fn stamp_at(&self, position: u64) -> Option<Stamp> {
        let stamp = self.cell(position).stamp.load(Acquire);
        let words = usize::from(stamp as u16);
        ((stamp >> 16) as u16 == self.lap(position) && (1..=MAX_WORDS).contains(&words)).then_some(
            Stamp {
                words,
                checksum: (stamp >> 32) as u32,
            },
        )
    }

    /// Copies a record out, and says whether it is the one that was stamped.
    pub(crate) fn copy(&self, start: u64, stamp: Stamp, out: &mut Vec<u8>) -> bool {
        out.resize(8 * stamp.words, 0);
        let mut checksum = start;
        for (index, copies) in (0..).zip(out.as_chunks_mut().0.chunks_mut(WORDS_PER_CELL)) {
            let cell = self.cell(start.wrapping_add(index));
            for (word, copy) in cell.words.iter().zip(copies) {
                let word = word.load(Relaxed);
                checksum = mix(checksum, word);
                *copy = word.to_le_bytes();
            }
        }
        (checksum >> 32) as u32 == stamp.checksum
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) words: usize,
    checksum: u32,
}

struct Writer<'a> {
    ring: &'a Ring,
    position: u64,
    index: usize,
    checksum: u64,
}

impl Encoder for Writer<'_> {
    fn word(&mut self, word: u64) {
        if self.index >= WORDS_PER_CELL {
            self.position = self.position.wrapping_add(1);
            self.index = 0;
            self.ring.cell(self.position).stamp.store(0, Relaxed);
        }
        if let Some(slot) = self.ring.cell(self.position).words.get(self.index) {
            slot.store(word, Relaxed);
        }
        self.index += 1;
        self.checksum = mix(self.checksum, word);
    }
}
