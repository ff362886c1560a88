//! Violations: the first of each series in full, and its repeats as counts.

mod report;
mod sites;

use std::array;
use std::collections::BTreeMap;
use std::time::Instant;

use syscomb_events::{
    Answer, Frame, Region, THREADS_PER_KEY, VARIANTS_PER_KEY, ViolationKind, own_arguments,
    tested_bits,
};
use syscomb_policy::{Policy, syscalls};

use self::report::{Count, Reporter};
pub(crate) use self::report::{Refused, Violation};
pub use self::sites::caller_in;
use self::sites::{Site, Sites};
use crate::Outputs;
use crate::backoff::Backoff;
use crate::diagnostics::Diagnostics;
use crate::sink::Sink;

const MAX_SERIES: usize = 4096;
/// How often the exit of a process may bring a count forward.
const REPORTS_AT_EXITS: u8 = 4;

#[derive(Clone, Copy)]
pub(crate) enum FlushReason {
    Tick(Instant),
    /// A process is about to end, and its parent may then read the log.
    Exit,
    End,
}

/// What makes one violation a repeat of another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Tally(u32),
    /// From an event source, or when the region's table is full. It has the arguments that the policy
    /// tests, unless its origin has too many variants already.
    Untallied(Origin, Option<[u64; 6]>),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    refused: Option<Refused>,
    state: u32,
    kind: (u8, u32),
    addresses: [Option<u64>; 4],
    source: Option<&'static str>,
    is_late: bool,
}

/// A violation and its repeats.
struct Series {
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
    /// Violations of series for which there was no room.
    pub(crate) unlisted: u64,
    reporter: Reporter,
    sites: Sites,
    series: BTreeMap<Key, Series>,
    /// By syscall number, the bits of its arguments that the policy tests.
    tested: Vec<[u64; 6]>,
}

impl Violations {
    pub(crate) fn new(outputs: &Outputs, log: Option<Sink>) -> Violations {
        Violations {
            log,
            unlisted: 0,
            reporter: Reporter::new(outputs),
            sites: Sites::default(),
            series: BTreeMap::new(),
            tested: (outputs.policy.as_ref())
                .map_or_else(Vec::new, |(policy, _)| tested_by(policy)),
        }
    }

    pub(crate) fn record(
        &mut self,
        mut violation: Violation,
        frames: &[Option<Frame<'_>>; 4],
        tally: Option<u32>,
        diagnostics: &mut Diagnostics,
    ) {
        let mut variant = [0; 6];
        if let ViolationKind::Syscall { number, args } = &mut violation.kind {
            let tested = (self.tested.get(*number as usize).copied()).unwrap_or_default();
            let own = own_arguments(*number, args);
            variant = array::from_fn(|index| args[index] & tested[index]);
            // `update` needs what a condition has seen, even if the kernel ignores it.
            *args = array::from_fn(|index| own[index] | variant[index]);
        }
        let key = tally.map_or_else(|| self.key_of(&violation, frames, variant), Key::Tally);
        // The process can fill the table with forged events, which must not hide an event source's.
        let limit = MAX_SERIES << u8::from(violation.source.is_some());
        if self.series.len() >= limit && !self.series.contains_key(&key) {
            self.unlisted += 1;
            return;
        }
        let series = self.series.entry(key).or_insert_with(|| Series {
            first: violation.clone(),
            site: self.sites.describe(frames),
            threads: Vec::new(),
            posted_repeats: 0,
            reported_repeats: 0,
            backoff: Backoff::new(Instant::now()),
            reports_at_exits: 0,
        });
        if series.threads.len() == THREADS_PER_KEY || series.threads.contains(&violation.task.tid) {
            series.posted_repeats += 1;
            return;
        }
        let count = if series.threads.is_empty() {
            Count::First
        } else {
            Count::AnotherThread
        };
        series.threads.push(violation.task.tid);
        let site = self.sites.describe(frames);
        self.reporter
            .report(&violation, &site, count, self.log.as_mut(), diagnostics);
    }

    fn key_of(
        &self,
        violation: &Violation,
        frames: &[Option<Frame<'_>>; 4],
        variant: [u64; 6],
    ) -> Key {
        let origin = Origin {
            refused: violation.refused.clone(),
            state: violation.state,
            kind: match violation.kind {
                ViolationKind::Syscall { number, .. } => (0, number),
                ViolationKind::Transition { to } => (1, to),
                ViolationKind::Foreign { number, abi } => (2 + abi as u8, number),
            },
            addresses: frames.map(|frame| frame.map(|frame| frame.address)),
            source: violation.source,
            is_late: violation.answer == Answer::KilledLate,
        };
        let with = |variant| Key::Untallied(origin.clone(), Some(variant));
        let has_room = self.series.contains_key(&with(variant))
            || self
                .series
                .range(with([0; 6])..=with([u64::MAX; 6]))
                .count()
                < VARIANTS_PER_KEY;
        Key::Untallied(origin, has_room.then_some(variant))
    }

    pub(crate) fn report_repeats(
        &mut self,
        reason: FlushReason,
        region: &Region,
        diagnostics: &mut Diagnostics,
    ) {
        for (key, series) in &mut self.series {
            let counted = match key {
                Key::Tally(index) => region.repeats(*index),
                Key::Untallied(..) => 0,
            };
            let repeats = counted.saturating_add(series.posted_repeats);
            if repeats > series.reported_repeats && series.is_due(reason) {
                let count = Count::Repeats(repeats - series.reported_repeats);
                series.reported_repeats = repeats;
                self.reporter.report(
                    &series.first,
                    &series.site,
                    count,
                    self.log.as_mut(),
                    diagnostics,
                );
            }
        }
    }
}

impl Series {
    fn is_due(&mut self, reason: FlushReason) -> bool {
        match reason {
            FlushReason::Tick(now) => self.backoff.permits(now),
            FlushReason::Exit => {
                self.reports_at_exits = self.reports_at_exits.saturating_add(1);
                self.reports_at_exits <= REPORTS_AT_EXITS
            }
            FlushReason::End => true,
        }
    }
}

fn tested_by(policy: &Policy) -> Vec<[u64; 6]> {
    let compiled = policy.compile();
    let tables = || compiled.states.iter().map(|state| &state.table);
    Vec::from_iter((0..syscalls::LIMIT as u32).map(|number| tested_bits(tables(), number)))
}
