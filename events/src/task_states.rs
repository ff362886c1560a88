//! The state that each task says it is in, for `syscomb status`.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::MAX_STATES;

const SLOTS: usize = 8192;
const PROBES: usize = 16;
const STATE_BITS: u32 = MAX_STATES.ilog2();

/// Each slot is zero, or an id and a state. An id is a tid, or under process scope a pid.
#[repr(C)]
pub struct TaskStates([AtomicU32; SLOTS]);

impl TaskStates {
    fn probe(&self, id: u32) -> impl Iterator<Item = &AtomicU32> {
        (id as usize..)
            .take(PROBES)
            .map(|index| &self.0[index % SLOTS])
    }

    fn find(&self, id: u32) -> Option<&AtomicU32> {
        self.probe(id)
            .find(|slot| slot.load(Relaxed) >> STATE_BITS == id)
    }

    /// A task that is killed leaves its slot taken, so where none is free one is taken over.
    pub fn set(&self, id: u32, state: usize) {
        let value = id << STATE_BITS | state as u32;
        let is_won = |slot: &&AtomicU32| slot.compare_exchange(0, value, Relaxed, Relaxed).is_ok();
        let slot = (self.find(id)).or_else(|| self.probe(id).find(is_won));
        slot.or(self.probe(id).last())
            .inspect(|slot| slot.store(value, Relaxed));
    }

    pub fn remove(&self, id: u32) {
        self.find(id).inspect(|slot| slot.store(0, Relaxed));
    }

    pub fn get(&self, id: u32) -> Option<usize> {
        Some(self.find(id)?.load(Relaxed) as usize % MAX_STATES)
    }
}
