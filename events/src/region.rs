//! The layout of the shared memory, and the producers' side of it.

use core::num::{NonZeroU64, TryFromIntError};
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::event::Event;
use crate::execs::Execs;
use crate::learned::Learned;
use crate::point_files::PointFiles;
use crate::ring::{CELL_SIZE, Position, Ring};
use crate::tallies::{Tallies, Tally};
use crate::task_states::TaskStates;

/// About a second. The time-stamp counter is the only clock that needs no syscall.
pub(crate) const PATIENCE_CYCLES: u64 = 3_000_000_000;

/// Atomics only, so any contents are valid, and all zeroes is an empty region.
#[repr(C)]
pub struct Region {
    collector: AtomicU32,
    /// One more than the collector's progress when a producer last gave up on it.
    stalled_at: AtomicU64,
    is_audited: AtomicU32,
    pub(crate) lost: AtomicU64,
    /// Every event before this position has reached its file.
    pub(crate) written: Position,
    execs: Execs,
    learned: Learned,
    point_files: PointFiles,
    tallies: Tallies,
    task_states: TaskStates,
    pub(crate) ring: Ring,
}

/// Stands for a posted event. A later event has a greater ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(NonZeroU64);

impl TryFrom<u64> for Ticket {
    type Error = TryFromIntError;

    /// Zero is no ticket.
    fn try_from(raw: u64) -> Result<Ticket, TryFromIntError> {
        raw.try_into().map(Ticket)
    }
}

impl From<Ticket> for u64 {
    fn from(ticket: Ticket) -> u64 {
        ticket.0.get()
    }
}

impl Region {
    /// Set in [`Region::collector_word`] once nobody will read the ring again.
    /// It is the bit that the kernel sets in a robust futex whose owner died.
    pub const COLLECTOR_GONE: u32 = 1 << 30;

    /// The bytes of a ring that holds a few of the largest events.
    pub const SMALLEST_RING: usize = 64 << 10;
    pub const LARGEST_RING: usize = 4 << 20;

    /// The size of a region whose ring has these bytes, a power of two.
    pub fn size_with(ring: usize) -> usize {
        // Each field before the ring's cells, rounded up to a cell, and a cell for each position.
        const FIELDS: [usize; 6] = [
            4 * CELL_SIZE,
            size_of::<Execs>(),
            size_of::<Learned>(),
            size_of::<PointFiles>(),
            size_of::<Tallies>(),
            size_of::<TaskStates>(),
        ];
        let fields = FIELDS.iter().map(|size| size.next_multiple_of(CELL_SIZE));
        fields.sum::<usize>() + ring
    }

    /// The region in the `size` bytes at `address`, if [`Region::size_with`] gives that size.
    /// It may be dereferenced for as long as they are mapped, at a page's start.
    pub fn at(address: *mut u8, size: usize) -> Option<*mut Region> {
        let ring = size.checked_sub(Region::size_with(0))?;
        (ring.is_power_of_two() && ring >= Region::SMALLEST_RING)
            .then(|| core::ptr::slice_from_raw_parts_mut(address, ring / CELL_SIZE) as *mut Region)
    }

    /// An empty region in private memory, for tests. It is never freed.
    pub fn leaked() -> &'static Region {
        let empty = alloc::vec![0; Region::size_with(Region::LARGEST_RING)];
        Region::copy_of(&empty).expect("that is a region's size")
    }

    /// Likewise, with these contents, if they are of a region's size.
    pub fn copy_of(bytes: &[u8]) -> Option<&'static Region> {
        let memory = alloc::vec![0u8; bytes.len() + CELL_SIZE].leak();
        let start = memory.as_ptr().align_offset(CELL_SIZE);
        let memory = &mut memory[start..][..bytes.len()];
        memory.copy_from_slice(bytes);
        // SAFETY: aligned, and a region holds only atomic integers, for which any bytes are valid.
        let region = unsafe { &*Region::at(memory.as_mut_ptr(), bytes.len())? };
        assert!(size_of_val(region) <= bytes.len());
        Some(region)
    }

    /// For an audit. Producers then wait ten times as long for a collector that has stalled, as
    /// on a busy disk.
    pub fn mark_audited(&self) {
        self.is_audited.store(1, Relaxed);
    }

    pub fn is_audited(&self) -> bool {
        self.is_audited.load(Relaxed) != 0
    }

    /// Never waits: if the ring is full, the event is counted as lost.
    pub fn post(&self, event: &Event<'_>) -> Option<Ticket> {
        self.ring
            .push(event)
            .map_or_else(|| self.lose(event), |end| end.try_into().ok())
    }

    /// Waits for room while the collector makes progress. After about a second
    /// without any, no producer waits again until the collector has moved.
    pub fn post_patiently(&self, event: &Event<'_>, mut pause: impl FnMut()) -> Option<Ticket> {
        let mut watch = None;
        loop {
            if let Some(end) = self.ring.push(event) {
                return end.try_into().ok();
            }
            let progress = self.progress();
            if !self.worth_waiting(progress) {
                return self.lose(event);
            }
            match watch {
                Some((seen, since)) if seen == progress => {
                    if self.out_of_patience(since) {
                        self.give_up(progress);
                        return self.lose(event);
                    }
                }
                _ => watch = Some((progress, cycles())),
            }
            pause();
        }
    }

    /// Waits about a second at most for the collector to write that event, and
    /// the counts of repeated violations, so that whoever sees this process end
    /// finds its reports complete.
    pub fn await_written(&self, ticket: Ticket, pause: impl FnMut()) {
        let settled = self
            .tallies
            .take_unsettled()
            .then(|| self.ring.push(&Event::Settle));
        let end = settled.flatten().unwrap_or(ticket.into());
        self.await_position(&self.written, end, pause);
    }

    /// Waits likewise for the collector to have read all that has been posted.
    pub fn await_read(&self, pause: impl FnMut()) {
        self.await_position(&self.ring.tail, self.ring.head.0.load(Acquire), pause);
    }

    fn await_position(&self, position: &Position, end: u64, mut pause: impl FnMut()) {
        let (seen, since) = (self.progress(), cycles());
        while position.0.load(Acquire) < end && self.worth_waiting(self.progress()) {
            if self.out_of_patience(since) {
                return self.give_up(seen);
            }
            pause();
        }
    }

    /// Counts a violation. Those with the same `key` are repeats of each other.
    pub fn tally(&self, key: u64, tid: u32) -> Tally {
        self.tallies.count(key, tid)
    }

    /// The key to count under: `variant`, unless `key` has too many variants already.
    pub fn choose_tally_key(&self, key: u64, variant: u64) -> u64 {
        self.tallies.choose_key(key, variant)
    }

    /// How often [`Region::tally`] answered `Counted` for the key with this index.
    pub fn repeats(&self, tally: u32) -> u64 {
        self.tallies.repeats(tally)
    }

    /// Keeps the collector alive while `pid` maps no region. Only for an exec
    /// that the library expects to follow: one that never ends is reported.
    pub fn begin_exec(&self, pid: u32) {
        self.execs.begin(pid);
    }

    /// The library runs in `pid` again: in the new program, or after a failed exec.
    pub fn end_exec(&self, pid: u32) {
        self.execs.end(pid);
    }

    /// Forgets a begun exec after which the library will not run.
    pub fn cancel_exec(&self, pid: u32) {
        self.execs.cancel(pid);
    }

    pub fn begun_execs(&self) -> impl Iterator<Item = u32> {
        self.execs.pids()
    }

    /// Whether [`Region::end_exec`] was ever called, so that some program ran with the library.
    pub fn was_entered(&self) -> bool {
        self.execs.any_ended()
    }

    pub fn learned(&self) -> &Learned {
        &self.learned
    }

    pub fn task_states(&self) -> &TaskStates {
        &self.task_states
    }

    pub fn point_files(&self) -> &PointFiles {
        &self.point_files
    }

    /// A robust futex: zero until the collector starts, then its thread id.
    /// Producers only read it.
    pub fn collector_word(&self) -> &AtomicU32 {
        &self.collector
    }

    fn lose(&self, event: &Event<'_>) -> Option<Ticket> {
        self.lost.fetch_add(1, Relaxed);
        if let Event::Violation {
            task,
            tally: Some(tally),
            ..
        } = event
        {
            self.tallies.forget_thread(*tally, task.tid);
        }
        None
    }

    fn progress(&self) -> u64 {
        (self.ring.tail.0.load(Relaxed)).wrapping_add(self.written.0.load(Relaxed))
    }

    fn worth_waiting(&self, progress: u64) -> bool {
        self.collector.load(Relaxed) & Self::COLLECTOR_GONE == 0
            && self.stalled_at.load(Relaxed) != progress.wrapping_add(1)
    }

    /// A move to another processor can step the counter back a little.
    fn out_of_patience(&self, since: u64) -> bool {
        let times = if self.is_audited() { 10 } else { 1 };
        cycles().abs_diff(since) > times * PATIENCE_CYCLES
    }

    fn give_up(&self, progress: u64) {
        self.stalled_at.store(progress.wrapping_add(1), Relaxed);
    }
}

/// The time-stamp counter.
pub fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { core::arch::x86_64::_rdtsc() }
}
