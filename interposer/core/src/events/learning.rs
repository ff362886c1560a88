//! Recording what `learn` is to know.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::{Purpose, syscalls};
use syscomb_events::Learned;

use crate::state::run::{self, region, run};
use crate::state::{Thread, hook};

pub fn learned() -> Option<&'static Learned> {
    let region = region().filter(|_| run().config.purpose == Purpose::Learn)?;
    Some(region.learned())
}

/// Whether trails are kept. Every call and every pass of a point then comes to Rust.
pub fn keeps_trails() -> bool {
    !run().config.landmarks.is_empty()
}

pub fn exploring() -> Option<&'static Learned> {
    keeps_trails().then(learned).flatten()
}

pub fn trail_of(thread: &Thread) -> u32 {
    thread.explorer.trail.load(SeqCst)
}

/// Adds `number` to the thread's state, if this run is learning.
pub fn record_call(thread: &Thread, number: u32) {
    let Some(learned) = learned() else { return };
    if !syscalls::is_known(number) {
        return learned.record_unnamed_call();
    }
    learned.record_call(thread.state() as u32, number);
    if keeps_trails() {
        learned.trails.record_call(trail_of(thread), number);
    // Before the entry point no point fires, so the number may yet be one.
    } else if run::has_started() && !run().config.trace && !run().leaves(thread.state(), number) {
        hook::open_route(run().routes[thread.state()], number);
    }
}

/// Counts a thread that begins in `state`, on `trail`.
pub fn count_thread(state: usize, trail: u32) {
    if let Some(learned) = learned() {
        learned.trails.record_birth(trail);
        if state == 0 {
            learned.record_task_in_start();
        }
    }
}
