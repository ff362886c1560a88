//! The statistics file: one line for each process.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use syscomb_events::Stats;

use crate::sink::Sink;

/// Beyond this, lines are written early to make room.
const MAX_PROCESSES: usize = 1 << 16;
/// Other threads can still post while one of them ends the process.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct Line {
    pid: u32,
    slow_path_calls: u64,
    sites_call_rax: u64,
    sites_detoured: u64,
    sites_left: u64,
}

pub(crate) struct StatsFile {
    pub(crate) sink: Sink,
    running: BTreeMap<u32, Stats>,
    just_ended: BTreeMap<u32, (Instant, Stats)>,
}

impl StatsFile {
    pub(crate) fn new(sink: Sink) -> StatsFile {
        StatsFile {
            sink,
            running: BTreeMap::new(),
            just_ended: BTreeMap::new(),
        }
    }

    pub(crate) fn record(&mut self, pid: u32, stats: Stats, last: bool) {
        // Counters never fall, so lower ones belong to a new process with the same pid.
        match self.just_ended.get(&pid) {
            Some((_, ended)) if stats.slow_path_calls >= ended.slow_path_calls => return,
            _ => self.just_ended.remove(&pid),
        };
        if last {
            self.running.remove(&pid);
            if self.just_ended.len() < MAX_PROCESSES {
                self.just_ended.insert(pid, (Instant::now(), stats));
            }
            return self.write(pid, stats);
        }
        self.running.insert(pid, stats);
        if self.running.len() > MAX_PROCESSES
            && let Some((pid, stats)) = self.running.pop_first()
        {
            self.write(pid, stats);
        }
    }

    pub(crate) fn tick(&mut self, now: Instant) {
        self.just_ended
            .retain(|_, (ended, _)| now.duration_since(*ended) < GRACE_PERIOD);
    }

    /// Writes the lines of processes that were killed, or still run.
    pub(crate) fn finish(&mut self) {
        while let Some((pid, stats)) = self.running.pop_first() {
            self.write(pid, stats);
        }
    }

    fn write(&mut self, pid: u32, stats: Stats) {
        let line = Line {
            pid,
            slow_path_calls: stats.slow_path_calls,
            sites_call_rax: stats.sites_call_rax,
            sites_detoured: stats.sites_detoured,
            sites_left: stats.sites_left,
        };
        self.sink.line(|out| syscomb_records::write(&line, out));
    }
}
