//! Violations: the first of each kind in full, and its repeats as counts.

mod report;
mod sites;

use std::collections::BTreeMap;
use std::time::Instant;

use syscomb_events::{Answer, Frame, Offence, Region, THREADS_PER_KEY, Task};

use self::report::{Count, Reporter};
use self::sites::{Site, Sites};
use crate::Outputs;
use crate::backoff::Backoff;
use crate::sink::Sink;
use crate::torn::end_last_line;
use crate::voice::Voice;

const MAX_KINDS: usize = 4096;
/// How often the exit of a process may bring a count forward.
const REPORTS_AT_EXITS: u8 = 4;

#[derive(Clone, Copy)]
pub(crate) struct Violation {
    pub(crate) task: Task,
    pub(crate) state: u32,
    pub(crate) offence: Offence,
    pub(crate) answer: Answer,
    /// The layer that saw it, if it did not come through the region.
    pub(crate) witness: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    Review(Instant),
    /// A process is about to end, and its parent may then read the log.
    Exit,
    End,
}

/// What makes one violation a repeat of another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Tally(u32),
    /// When the region's table is full.
    Untallied {
        state: u32,
        offence: (u8, u32),
        addresses: [Option<u64>; 4],
        witness: Option<&'static str>,
        is_late: bool,
    },
}

struct Kind {
    first: Violation,
    site: Site,
    threads: Vec<u32>,
    /// Repeats that came as events, beside those that the region counted.
    posted_repeats: u64,
    reported_repeats: u64,
    backoff: Backoff,
    reports_at_exits: u8,
}

pub(crate) struct Violations {
    pub(crate) log: Option<Sink>,
    /// Violations of kinds for which there was no room.
    pub(crate) unlisted: u64,
    reporter: Reporter,
    sites: Sites,
    kinds: BTreeMap<Key, Kind>,
}

impl Violations {
    pub(crate) fn new(outputs: &Outputs, mut log: Option<Sink>) -> Violations {
        log.iter_mut().for_each(end_last_line);
        Violations {
            log,
            unlisted: 0,
            reporter: Reporter::new(outputs),
            sites: Sites::default(),
            kinds: BTreeMap::new(),
        }
    }

    pub(crate) fn record(
        &mut self,
        violation: Violation,
        frames: &[Option<Frame<'_>>; 4],
        tally: Option<u32>,
        voice: &mut Voice,
    ) {
        let key = tally.map(Key::Tally).unwrap_or(Key::Untallied {
            state: violation.state,
            offence: match violation.offence {
                Offence::Syscall { number, .. } => (0, number),
                Offence::Transition { to } => (1, to),
                Offence::Foreign { number, abi } => (2 + abi as u8, number),
            },
            addresses: frames.map(|frame| frame.map(|frame| frame.address)),
            witness: violation.witness,
            is_late: violation.answer == Answer::KilledLate,
        });
        // The process can fill the table with forged events, which must not hide a witness's.
        let limit = MAX_KINDS << u8::from(violation.witness.is_some());
        if self.kinds.len() >= limit && !self.kinds.contains_key(&key) {
            self.unlisted += 1;
            return;
        }
        let kind = self.kinds.entry(key).or_insert_with(|| Kind {
            first: violation,
            site: self.sites.describe(frames),
            threads: Vec::new(),
            posted_repeats: 0,
            reported_repeats: 0,
            backoff: Backoff::new(Instant::now()),
            reports_at_exits: 0,
        });
        if kind.threads.len() == THREADS_PER_KEY || kind.threads.contains(&violation.task.tid) {
            kind.posted_repeats += 1;
            return;
        }
        let count = if kind.threads.is_empty() {
            Count::First
        } else {
            Count::AnotherThread
        };
        kind.threads.push(violation.task.tid);
        let site = self.sites.describe(frames);
        self.reporter
            .report(&violation, &site, count, self.log.as_mut(), voice);
    }

    pub(crate) fn report_repeats(
        &mut self,
        occasion: Occasion,
        region: &Region,
        voice: &mut Voice,
    ) {
        for (key, kind) in &mut self.kinds {
            let counted = match key {
                Key::Tally(index) => region.repeats(*index),
                Key::Untallied { .. } => 0,
            };
            let repeats = counted.saturating_add(kind.posted_repeats);
            if repeats > kind.reported_repeats && kind.is_due(occasion) {
                let count = Count::Repeats(repeats - kind.reported_repeats);
                kind.reported_repeats = repeats;
                self.reporter
                    .report(&kind.first, &kind.site, count, self.log.as_mut(), voice);
            }
        }
    }

    pub(crate) fn log_loss(&mut self, words: &str) {
        if let Some(log) = &mut self.log {
            log.line(|out| report::loss_as_json(words, out));
        }
    }
}

impl Kind {
    fn is_due(&mut self, occasion: Occasion) -> bool {
        match occasion {
            Occasion::Review(now) => self.backoff.permits(now),
            Occasion::Exit => {
                self.reports_at_exits = self.reports_at_exits.saturating_add(1);
                self.reports_at_exits <= REPORTS_AT_EXITS
            }
            Occasion::End => true,
        }
    }
}
