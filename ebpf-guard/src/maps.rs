//! The maps that user space reads while the programs run. They are mapped, not
//! looked up: on a preemptible kernel a lookup can make kprobes be skipped.

use std::mem::offset_of;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use aya::Pod;
use memmap2::{MmapOptions, MmapRaw};
use syscomb_events::Learned;

use crate::GuardError;
use crate::error::Attempt;
use crate::layout::{Counters, Edges, Label, Note, Report, Rule, Settings, Signature, Test};

macro_rules! plain_data {
    ($($name:ty),*) => {$(
        // SAFETY: only integers, and `layout` asserts that there is no padding.
        unsafe impl Pod for $name {}
    )*};
}
plain_data!(Signature, Edges, Note, Report, Rule, Settings, Test);

pub const LABEL: &str = "syscomb_label";
pub const TASKS: &str = "syscomb_tasks";
pub const COUNTERS: &str = "syscomb_counts";

/// The struct at the start of `bytes`, and what follows it.
pub fn read_head<T: Pod>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let (head, rest) = bytes.split_at_checked(size_of::<T>())?;
    // SAFETY: there are enough bytes, and any are valid for a struct of integers.
    Some((unsafe { head.as_ptr().cast::<T>().read_unaligned() }, rest))
}

fn word(memory: &MmapRaw, offset: usize) -> &AtomicU64 {
    assert!(offset.is_multiple_of(8) && offset + 8 <= memory.len());
    // SAFETY: aligned and inside the mapping. Relaxed loads of this size work on read-only memory.
    unsafe { AtomicU64::from_ptr(memory.as_mut_ptr().add(offset).cast()) }
}

/// The programs' [`Counters`].
pub struct CountersMap(MmapRaw);

macro_rules! counters {
    ($($name:ident),*) => {$(
        pub fn $name(&self) -> u64 {
            self.load(offset_of!(Counters, $name))
        }
    )*};
}

impl CountersMap {
    pub fn map(map: BorrowedFd) -> Result<CountersMap, GuardError> {
        let mut options = MmapOptions::new();
        let memory = options
            .len(size_of::<Counters>())
            .map_raw_read_only(map.as_raw_fd());
        memory.map(CountersMap).trying_to("map its counters")
    }

    fn load(&self, offset: usize) -> u64 {
        word(&self.0, offset).load(Relaxed)
    }

    counters!(has_started, execs, live_tasks, escaped_tasks, lost_reports);
    counters!(tasks_in_start, tasks_left_start, unnamed_calls, hangups);

    /// Adds the calls and edges of the first `states` states.
    pub fn copy_bitmaps(&self, states: usize, learned: &Learned) {
        use crate::layout::{NUMBER_LIMIT, STATE_LIMIT};
        for state in 0..states {
            self.members(offset_of!(Counters, calls), state, NUMBER_LIMIT)
                .for_each(|number| learned.record_call(state as u32, number));
            self.members(offset_of!(Counters, edges), state, STATE_LIMIT)
                .for_each(|to| learned.record_edge(state as u32, to));
        }
    }

    fn members(&self, rows: usize, row: usize, width: usize) -> impl Iterator<Item = u32> {
        let is_set = move |bit: &usize| {
            self.load(rows + (row * width + bit) / 64 * 8) >> (bit % 64) & 1 != 0
        };
        (0..width).filter(is_set).map(|bit| bit as u32)
    }
}

/// A guard's [`Label`].
pub struct LabelMap(MmapRaw);

impl LabelMap {
    pub fn map(map: BorrowedFd) -> Result<LabelMap, GuardError> {
        let memory = MmapOptions::new()
            .len(size_of::<Label>())
            .map_raw(map.as_raw_fd());
        memory.map(LabelMap).trying_to("map its label")
    }

    fn text(&self) -> impl Iterator<Item = &AtomicU64> {
        let offsets = (offset_of!(Label, json)..size_of::<Label>()).step_by(8);
        offsets.map(|offset| word(&self.0, offset))
    }

    pub fn write_json(&self, json: &[u8]) {
        for (place, piece) in self.text().zip(json.chunks(8)) {
            let mut bytes = [0; 8];
            bytes[..piece.len()].copy_from_slice(piece);
            place.store(u64::from_ne_bytes(bytes), SeqCst);
        }
    }

    pub fn json(&self) -> Vec<u8> {
        let bytes = self
            .text()
            .flat_map(|place| place.load(SeqCst).to_ne_bytes());
        bytes.take_while(|&byte| byte != 0).collect()
    }

    /// The pid of the process that reports for the guard.
    pub fn holder(&self) -> &AtomicU64 {
        word(&self.0, offset_of!(Label, holder))
    }

    pub fn detach(&self) {
        word(&self.0, offset_of!(Label, is_detached)).store(1, SeqCst);
    }

    pub fn is_detached(&self) -> bool {
        word(&self.0, offset_of!(Label, is_detached)).load(SeqCst) != 0
    }
}
