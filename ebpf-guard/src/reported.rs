//! How much the collector has been given already.

use std::collections::BTreeSet;
use std::time::Instant;

pub struct Reported {
    /// When the guard was loaded, or a program last executed.
    pub last_load: Instant,
    pub last_search: Instant,
    pub next_check: Instant,
    pub execs: u64,
    pub has_holder: bool,
    pub has_hangup: bool,
    pub points: usize,
    notices: BTreeSet<&'static str>,
    pub tasks_in_start: u64,
    pub tasks_left_start: u64,
    /// As of the last check, since asking takes several syscalls.
    pub skipped_runs: u64,
}

impl Reported {
    /// The first `execs` programs have been searched for points already.
    pub fn since(now: Instant, execs: u64) -> Reported {
        Reported {
            last_load: now,
            last_search: now,
            next_check: now,
            execs,
            has_holder: false,
            has_hangup: false,
            points: 0,
            notices: BTreeSet::new(),
            tasks_in_start: 0,
            tasks_left_start: 0,
            skipped_runs: 0,
        }
    }

    /// `text`, the first time that `holds`.
    pub fn once(&mut self, holds: bool, text: &'static str) -> Option<String> {
        (holds && self.notices.insert(text)).then(|| text.to_owned())
    }
}
