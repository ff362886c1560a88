//! Takes each event to the part that writes it.

use syscomb_events::{Event, Region};

use crate::audit::Audit;
use crate::notices::Notices;
use crate::points::Sightings;
use crate::stats::StatsFile;
use crate::trace::Trace;
use crate::violations::{Occasion, Violation, Violations};
use crate::voice::Voice;

pub(crate) struct Readers {
    pub(crate) violations: Violations,
    pub(crate) trace: Option<Trace>,
    pub(crate) audit: Option<Audit>,
    pub(crate) stats: Option<StatsFile>,
    pub(crate) notices: Notices,
    pub(crate) resolved: Sightings,
    pub(crate) fired: Sightings,
}

impl Readers {
    /// Whether the program should wait for whoever reads its trace or its record.
    pub(crate) fn is_backlogged(&mut self, voice: &Voice) -> bool {
        (self.trace.as_ref()).is_some_and(|trace| trace.is_backlogged(voice))
            || (self.audit.as_mut()).is_some_and(|audit| audit.sink().is_backlogged())
    }

    /// `witness` is the layer that saw the event, if it did not come through `region`.
    pub(crate) fn take(
        &mut self,
        event: Event<'_>,
        witness: Option<&'static str>,
        region: &Region,
        voice: &mut Voice,
    ) {
        match event {
            Event::Violation {
                task,
                state,
                offence,
                answer,
                frames,
                tally,
            } => {
                let violation = Violation {
                    task,
                    state,
                    offence,
                    answer,
                    witness,
                };
                self.violations.record(violation, &frames, tally, voice);
            }
            Event::Settle => self
                .violations
                .report_repeats(Occasion::Exit, region, voice),
            Event::Stats { pid, stats, last } => {
                if let Some(file) = &mut self.stats {
                    file.record(pid, stats, last);
                }
            }
            Event::Notice { text, .. } if witness.is_some() => voice.say(text),
            Event::Notice { task, text } => self.notices.record(task, text, voice),
            Event::PointResolved { state, object } => self.resolved.record(state, object),
            Event::PointFired { state, object } => self.fired.record(state, object),
            // The calls and deeds, of which each reader takes what it knows.
            _ => {
                if let Some(trace) = &mut self.trace {
                    trace.record(&event, voice);
                }
                if let Some(audit) = &mut self.audit {
                    audit.take(&event);
                }
            }
        }
    }
}
