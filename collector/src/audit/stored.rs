//! A call whose line cannot be written yet.

use syscomb_events::{AuditNote, Base, Event, Notes, Outcome, pieces};

use super::bases::{Bases, Waiter};
use super::clock::{Clock, Time};
use super::interpret::interpret;
use super::lines::Actor;
use super::places::Places;
use super::record::Record;
use crate::calls::TracedCall;

pub(super) struct StoredCall {
    call: TracedCall<'static>,
    captured: Vec<u8>,
    pub(super) bases: Bases,
}

impl StoredCall {
    /// `None` for any event but [`AuditNote::Begun`].
    pub(super) fn begun(event: &Event<'_>, places: &Places) -> Option<StoredCall> {
        let Event::AuditNote {
            task,
            state,
            cycles,
            event:
                AuditNote::Begun {
                    number,
                    args,
                    captured,
                    bases,
                    waiting_at,
                },
        } = *event
        else {
            return None;
        };
        let waiter = (waiting_at != 0).then_some(Waiter {
            tid: task.tid,
            address: waiting_at,
            mark: cycles,
        });
        let name = |Base { descriptor, path }| {
            let path = match path {
                [] => waiter.as_ref()?.path_of(descriptor)?,
                _ => places
                    .locate(task.pid, &Bases::new(), descriptor, path)
                    .into_absolute()?,
            };
            Some((descriptor, path))
        };
        Some(StoredCall {
            call: TracedCall {
                task,
                state,
                number,
                args,
                outcome: Outcome::NoReturn,
                notes: Notes {
                    cycles,
                    created: None,
                },
                pieces: [None; 6],
            },
            captured: captured.to_vec(),
            bases: bases.into_iter().flatten().filter_map(name).collect(),
        })
    }

    /// `None` for any event but a call that was denied or killed.
    pub(super) fn refused(event: &Event<'_>, bases: Bases) -> Option<StoredCall> {
        let (call, captured) = TracedCall::of(event)?;
        matches!(call.outcome, Outcome::Denied(_) | Outcome::Killed).then(|| StoredCall {
            call,
            captured: captured.to_vec(),
            bases,
        })
    }

    pub(super) fn is_exec(&self) -> bool {
        matches!(
            self.call.number.into(),
            libc::SYS_execve | libc::SYS_execveat
        )
    }

    pub(super) fn time(&self, clock: &Clock) -> Time {
        clock.of_cycles(self.call.notes.cycles)
    }

    pub(super) fn write(&self, places: &mut Places, record: &mut Record) {
        let call = TracedCall {
            pieces: pieces(&self.captured),
            ..self.call
        };
        let actor = Actor::of(&call, &record.clock);
        interpret(&call, &self.bases, places, |audit_event, outcome| {
            record.event(actor, audit_event, outcome)
        });
    }
}
