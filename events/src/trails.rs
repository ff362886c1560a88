//! What `learn --auto` has seen, kept so that the points can be chosen afterwards.
//!
//! A thread's *trail* lists the marks that it and its ancestors have passed, the latest first and
//! each once. Whichever marks become points, the thread's state is that of the first of them on
//! its trail. So calls and steps that are recorded by trail fit any choice exactly.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicU32};

use syscomb_config::syscalls::LIMIT;

use crate::bitmaps::Bitmaps;
use crate::interned::Interned;

/// Trails have ids below this. Zero is the empty trail, on which a program starts.
pub const MAX_TRAILS: usize = 2048;
const MAX_STEPS: usize = 4096;
const MAX_LENGTH: usize = 64;

/// A place that could be a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// The point of this state of the outline, which is sure to stay.
    State(u16),
    Call(u16),
    /// An index among the [`crate::Routines`].
    Routine(u16),
}

impl Mark {
    pub fn encode(self) -> u32 {
        match self {
            Mark::State(id) => 1 << 16 | u32::from(id),
            Mark::Call(number) => 2 << 16 | u32::from(number),
            Mark::Routine(index) => 3 << 16 | u32::from(index),
        }
    }

    pub fn decode(word: u32) -> Option<Mark> {
        match word >> 16 {
            1 => Some(Mark::State(word as u16)),
            2 => Some(Mark::Call(word as u16)),
            3 => Some(Mark::Routine(word as u16)),
            _ => None,
        }
    }
}

#[repr(C)]
pub struct Trails {
    overflows: AtomicU32,
    /// Each is a mark and the trail behind it. A trail's id is one more than its index.
    links: Interned<{ MAX_TRAILS - 1 }>,
    steps: Interned<MAX_STEPS>,
    calls: Bitmaps<MAX_TRAILS, { LIMIT.div_ceil(64) }>,
    arrivals_less_departures: [AtomicI32; MAX_TRAILS],
}

impl Trails {
    /// The trail of a thread that was on `from` and passes `mark`.
    pub fn pass(&self, from: u32, mark: Mark) -> u32 {
        if self.latest(from) == Some(mark) || self.has_overflowed() {
            return from;
        }
        let step = |&to: &u32| self.steps.intern(pair(to, from)).is_some();
        let Some(to) = self.with_in_front(from, mark).filter(step) else {
            self.overflows.store(1, Relaxed);
            return from;
        };
        self.count(from, -1);
        self.count(to, 1);
        to
    }

    pub fn record_call(&self, trail: u32, number: u32) {
        self.calls.set(trail, number);
    }

    pub fn record_birth(&self, trail: u32) {
        self.count(trail, 1);
    }

    /// Whether something could not be recorded, so that the rest is of no use.
    pub fn has_overflowed(&self) -> bool {
        self.overflows.load(Relaxed) != 0
    }

    pub fn latest(&self, trail: u32) -> Option<Mark> {
        self.link(trail).map(|(mark, _)| mark)
    }

    /// In ascending order.
    pub fn calls(&self, trail: u32) -> impl Iterator<Item = u32> {
        self.calls.members(trail)
    }

    /// From which trail to which a thread has gone.
    pub fn steps(&self) -> impl Iterator<Item = (u32, u32)> {
        let steps = self.steps.entries();
        steps.map(|(_, key)| (key as u32, (key >> 32) as u32))
    }

    /// How many threads ended on this trail, or are still on it.
    pub fn threads(&self, trail: u32) -> u64 {
        let count = self.arrivals_less_departures.get(trail as usize);
        count.map_or(0, |count| count.load(Relaxed).max(0) as u64)
    }

    fn count(&self, trail: u32, change: i32) {
        if let Some(count) = self.arrivals_less_departures.get(trail as usize) {
            count.fetch_add(change, Relaxed);
        }
    }

    fn link(&self, trail: u32) -> Option<(Mark, u32)> {
        let key = self.links.key((trail as usize).checked_sub(1)?)?;
        Some((Mark::decode((key >> 32) as u32)?, key as u32))
    }

    fn with_in_front(&self, mut trail: u32, front: Mark) -> Option<u32> {
        let prepend = |rest: u32, mark: Mark| {
            let slot = self.links.intern(pair(mark.encode(), rest))?;
            Some(slot.index as u32 + 1)
        };
        // Nothing behind a point that stays can decide a state.
        if matches!(front, Mark::State(_)) {
            return prepend(0, front);
        }
        let mut passed = [None; MAX_LENGTH];
        let mut places = passed.iter_mut();
        while let Some((mark, rest)) = self.link(trail) {
            *places.next()? = Some(mark).filter(|&mark| mark != front);
            trail = rest;
        }
        let oldest_first = passed.into_iter().rev().flatten();
        oldest_first.chain([front]).try_fold(0, prepend)
    }
}

fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
