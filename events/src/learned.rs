//! What `learn` has seen. The bitmaps of calls and edges never fill up, so
//! learning loses nothing however far the collector falls behind.

use alloc::boxed::Box;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::MAX_STATES;
use syscomb_config::syscalls::LIMIT;

use crate::bitmaps::Bitmaps;
use crate::concurrent_states::ConcurrentStates;

#[repr(C)]
pub struct Learned {
    tasks_in_start: AtomicU64,
    tasks_left_start: AtomicU64,
    unfollowed_execs: AtomicU64,
    unnamed_calls: AtomicU64,
    calls: Bitmaps<MAX_STATES, { LIMIT.div_ceil(64) }>,
    edges: Bitmaps<MAX_STATES, { MAX_STATES.div_ceil(64) }>,

    pub concurrent_states: ConcurrentStates,
}

impl Learned {
    /// As it is now, to outlast the region. This allocates.
    pub fn copy(&self) -> Box<Learned> {
        // SAFETY: all atomic integers, for which zero is valid.
        let copy: Box<Learned> = unsafe { Box::new_zeroed().assume_init() };
        // SAFETY: it is made of nothing but `AtomicU64`.
        let words = |it: &Learned| unsafe {
            &*(&raw const *it).cast::<[AtomicU64; size_of::<Learned>() / 8]>()
        };
        (words(&copy).iter().zip(words(self)))
            .for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
        copy
    }

    /// A number beyond the syscall table counts as an unnamed call.
    pub fn record_call(&self, state: u32, number: u32) {
        if !self.calls.set(state, number) {
            self.record_unnamed_call();
        }
    }

    pub fn record_edge(&self, from: u32, to: u32) {
        self.edges.set(from, to);
    }

    pub fn record_task_in_start(&self) {
        self.tasks_in_start.fetch_add(1, Relaxed);
    }

    pub fn record_task_left_start(&self) {
        self.tasks_left_start.fetch_add(1, Relaxed);
    }

    pub fn record_unfollowed_exec(&self) {
        self.unfollowed_execs.fetch_add(1, Relaxed);
    }

    pub fn record_unnamed_call(&self) {
        self.unnamed_calls.fetch_add(1, Relaxed);
    }

    /// The syscall numbers seen in `state`, in ascending order.
    pub fn calls(&self, state: u32) -> impl Iterator<Item = u32> {
        self.calls.members(state)
    }

    /// The states entered from `from`, in ascending order.
    pub fn edges(&self, from: u32) -> impl Iterator<Item = u32> {
        self.edges.members(from)
    }

    /// How many threads began in state 0.
    pub fn tasks_in_start(&self) -> u64 {
        self.tasks_in_start.load(Relaxed)
    }

    pub fn tasks_left_start(&self) -> u64 {
        self.tasks_left_start.load(Relaxed)
    }

    pub fn unfollowed_execs(&self) -> u64 {
        self.unfollowed_execs.load(Relaxed)
    }

    pub fn unnamed_calls(&self) -> u64 {
        self.unnamed_calls.load(Relaxed)
    }
}
