//! `audit`: one line for each event. `docs/audit.md` describes the record.

mod bases;
mod clock;
mod interposed;
mod interpret;
mod lines;
mod places;
mod record;
mod refusals;
mod stored;

use std::time::{Duration, Instant};

use syscomb_events::{AuditNote, Event, Outcome};

use self::clock::Time;
use self::interposed::Interposed;
use self::lines::Actor;
use self::record::Record;
use self::refusals::Refusals;
use crate::diagnostics::Diagnostics;
use crate::sink::Sink;
use crate::{AuditOutput, Capture, CollectorError, Outputs};

/// A thread that has waited for the collector is likely to do so again within this time.
const RECENTLY: Duration = Duration::from_millis(100);

pub(crate) struct Audit {
    record: Record,
    library: Library,
    last_awaited: Option<Instant>,
}

/// What the library's events are to this record.
enum Library {
    Captures(Interposed),
    Refuses(Refusals),
}

impl Audit {
    pub(crate) fn open(
        output: &AuditOutput,
        outputs: &Outputs,
        diagnostics: &mut Diagnostics,
    ) -> Result<Audit, CollectorError> {
        Ok(Audit {
            library: match output.capture {
                Capture::Interposer => Library::Captures(Interposed::new(output.audited.clone())),
                Capture::Kernel => Library::Refuses(Refusals::new()),
            },
            record: Record::open(output, outputs, diagnostics)?,
            last_awaited: None,
        })
    }

    pub(crate) fn sink(&mut self) -> &mut Sink {
        &mut self.record.sink
    }

    /// Comes before each batch of events, with the number lost so far.
    pub(crate) fn update(&mut self, lost_events: u64) {
        // The event source has been read since the last batch.
        self.write_refusals(Time::MAX);
        if self.record.update(lost_events) {
            self.lose_track();
        }
    }

    /// A lost event may have changed what a relative path or a descriptor means.
    pub(crate) fn lose_track(&mut self) {
        if let Library::Captures(interposed) = &mut self.library {
            interposed.places.lose_track();
        }
    }

    /// The ring is empty, so every event still to come is later than every loss.
    pub(crate) fn catch_up(&mut self) {
        if let Library::Captures(interposed) = &mut self.library {
            interposed.catch_up(&mut self.record);
        }
    }

    /// `status` is as `wait` gives it.
    pub(crate) fn reaped(&mut self, pid: u32, status: i32) {
        if let Library::Captures(interposed) = &mut self.library {
            interposed.reaped.push((pid, status));
        }
    }

    /// Whether a thread may be waiting for its event to be read.
    pub(crate) fn is_awaited(&self) -> bool {
        self.last_awaited
            .is_some_and(|time| time.elapsed() < RECENTLY)
    }

    pub(crate) fn take(&mut self, event: &Event<'_>) {
        if let Event::AuditNote {
            event: AuditNote::Begun {
                waiting_at: 1.., ..
            },
            ..
        }
        | Event::Call {
            outcome: Outcome::Denied(_),
            ..
        } = event
        {
            self.last_awaited = Some(Instant::now());
        }
        match *event {
            Event::Audit {
                task,
                state,
                time,
                event: audit_event,
                outcome,
            } => {
                let time = self.record.clock.of_monotonic(time);
                self.write_refusals(time);
                self.record
                    .event(Actor { task, state, time }, &audit_event, outcome);
            }
            Event::AuditNote {
                task,
                state,
                cycles,
                event: AuditNote::Gap(cause),
            } => {
                let time = self.record.clock.of_cycles(cycles);
                self.record.gap(Actor { task, state, time }, cause);
            }
            _ => match &mut self.library {
                Library::Captures(interposed) => interposed.take(event, &mut self.record),
                Library::Refuses(refusals) => refusals.take(event),
            },
        }
    }

    pub(crate) fn finish(&mut self, lost_events: u64) {
        match &mut self.library {
            Library::Captures(interposed) => interposed.finish(&mut self.record),
            Library::Refuses(refusals) => refusals.write_until(Time::MAX, &mut self.record),
        }
        self.record.finish(lost_events);
    }

    fn write_refusals(&mut self, until: Time) {
        if let Library::Refuses(refusals) = &mut self.library {
            refusals.write_until(until, &mut self.record);
        }
    }
}
