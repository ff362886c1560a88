//! The counters of `SYSCOMB_STATS`.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use syscomb_events::{Event, Stats};

use super::report;
use crate::state::Thread;
use crate::state::run::run;

pub static SLOW_PATH_CALLS: AtomicU64 = AtomicU64::new(0);
pub static SITES_CALL_RAX: AtomicU64 = AtomicU64::new(0);
pub static SITES_DETOURED: AtomicU64 = AtomicU64::new(0);
pub static SITES_LEFT: AtomicU64 = AtomicU64::new(0);

static COUNTERS: [&AtomicU64; 4] = [
    &SLOW_PATH_CALLS,
    &SITES_CALL_RAX,
    &SITES_DETOURED,
    &SITES_LEFT,
];

/// A vfork child's counts go to the process whose memory it runs in.
pub fn of(thread: &Thread) -> [u64; 4] {
    match thread.is_vfork_child.get() {
        true => [0; 4],
        false => COUNTERS.map(|counter| counter.load(Relaxed)),
    }
}

/// Goes on from where the process's previous program stopped.
pub fn resume(counts: [u64; 4]) {
    for (counter, count) in COUNTERS.into_iter().zip(counts) {
        counter.store(count, Relaxed);
    }
}

pub fn count_slow_call(thread: &Thread) {
    let earlier = SLOW_PATH_CALLS.fetch_add(1, Relaxed);
    // Kept up to date for a process that a signal ends, without flooding the ring.
    if earlier < 1024 || earlier.is_multiple_of(64) {
        post(thread, false);
    }
}

pub fn post(thread: &Thread, last: bool) {
    if run().config.stats {
        let [slow_path_calls, sites_call_rax, sites_detoured, sites_left] = of(thread);
        report::post(&Event::Stats {
            pid: thread.task().pid,
            stats: Stats {
                slow_path_calls,
                sites_call_rax,
                sites_detoured,
                sites_left,
            },
            last,
        });
    }
}

/// Before the process ends, so that whoever waits for it finds its reports complete.
pub fn finish(thread: &Thread) {
    post(thread, true);
    report::flush(thread);
}
