//! The counters of `SYSCOMB_STATS`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use syscomb_events::{Event, Stats};

use crate::report;
use crate::run::run;
use crate::thread::Thread;

pub static SLOW_PATH_CALLS: AtomicU64 = AtomicU64::new(0);
pub static SITES_CALL_RAX: AtomicU64 = AtomicU64::new(0);
pub static SITES_DETOURED: AtomicU64 = AtomicU64::new(0);
pub static SITES_LEFT: AtomicU64 = AtomicU64::new(0);

/// A lodger's counts go to the process whose memory it runs in.
pub fn of(thread: &Thread) -> Stats {
    if thread.is_lodger.get() {
        return Stats::default();
    }
    Stats {
        slow_path_calls: SLOW_PATH_CALLS.load(Relaxed),
        sites_call_rax: SITES_CALL_RAX.load(Relaxed),
        sites_detoured: SITES_DETOURED.load(Relaxed),
        sites_left: SITES_LEFT.load(Relaxed),
    }
}

/// Goes on from where the process's previous program stopped.
pub fn resume(stats: Stats) {
    SLOW_PATH_CALLS.store(stats.slow_path_calls, Relaxed);
    SITES_CALL_RAX.store(stats.sites_call_rax, Relaxed);
    SITES_DETOURED.store(stats.sites_detoured, Relaxed);
    SITES_LEFT.store(stats.sites_left, Relaxed);
}

pub fn count_slow_call(thread: &Thread) {
    let earlier = SLOW_PATH_CALLS.fetch_add(1, Relaxed);
    // Kept up to date for a process that a signal ends, without flooding the ring.
    if earlier < 1024 || earlier.is_multiple_of(64) {
        post(thread, false);
    }
}

pub fn post(thread: &Thread, last: bool) {
    if run().plan.stats {
        report::post(&Event::Stats {
            pid: thread.task().pid,
            stats: of(thread),
            last,
        });
    }
}
