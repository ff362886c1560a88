//! Takes each event to the part that writes it.

use syscomb_events::{Event, Region};

use crate::audit::Audit;
use crate::diagnostics::Diagnostics;
use crate::notices::Notices;
use crate::points::PointObjects;
use crate::stats::StatsFile;
use crate::trace::Trace;
use crate::violations::{FlushReason, Refused, Violation, Violations};

/// Takes each [`Event::Training`].
pub type Learner = Box<dyn FnMut(Event<'_>)>;

pub(crate) struct Readers {
    pub(crate) violations: Violations,
    pub(crate) trace: Option<Trace>,
    pub(crate) audit: Option<Audit>,
    pub(crate) stats: Option<StatsFile>,
    pub(crate) notices: Notices,
    /// What the library has said that it will not see. Each is there once.
    pub(crate) losses: Vec<String>,
    pub(crate) resolved: PointObjects,
    pub(crate) fired: PointObjects,
    pub(crate) learner: Option<Learner>,
}

impl Readers {
    /// Whether the program should wait for whoever reads its trace or its record.
    pub(crate) fn is_backlogged(&mut self, diagnostics: &Diagnostics) -> bool {
        (self.trace.as_ref()).is_some_and(|trace| trace.is_backlogged(diagnostics))
            || (self.audit.as_mut()).is_some_and(|audit| audit.sink().is_backlogged())
    }

    /// `source` is the layer that saw the event, if it did not come through `region`.
    pub(crate) fn take(
        &mut self,
        event: Event<'_>,
        source: Option<&'static str>,
        region: &Region,
        diagnostics: &mut Diagnostics,
    ) {
        match event {
            Event::Violation {
                task,
                state,
                kind,
                usage,
                answer,
                frames,
                tally,
            } => {
                let violation = Violation {
                    task,
                    state,
                    kind,
                    refused: usage.map(Refused::of),
                    answer,
                    source,
                };
                self.violations
                    .record(violation, &frames, tally, diagnostics);
            }
            Event::Training { .. } => self.learner.iter_mut().for_each(|take| take(event)),
            Event::Settle => self
                .violations
                .report_repeats(FlushReason::Exit, region, diagnostics),
            Event::Stats { pid, stats, last } => {
                if let Some(file) = &mut self.stats {
                    file.record(pid, stats, last);
                }
            }
            Event::Notice { text, .. } if source.is_some() => diagnostics.say(text),
            Event::Notice { task, text } => _ = self.notices.record(task, text, diagnostics),
            Event::Loss { task, text } => {
                if self.notices.record(task, text, diagnostics) {
                    self.losses.push(String::from_utf8_lossy(text).into_owned());
                }
            }
            Event::PointResolved { state, object } => self.resolved.record(state, object),
            Event::PointFired { state, object } => self.fired.record(state, object),
            // The calls and audit events, of which each reader takes what it knows.
            _ => {
                if let Some(trace) = &mut self.trace {
                    trace.record(&event, diagnostics);
                }
                if let Some(audit) = &mut self.audit {
                    audit.take(&event);
                }
            }
        }
    }
}
