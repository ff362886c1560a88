//! A call whose line cannot be written yet.

use syscomb_events::{AuditEvent, Base, Event, Notes, Outcome, pieces};

use super::bases::{Bases, Waiter};
use super::clock::{Clock, Time};
use super::deeds;
use super::lines::Doer;
use super::places::Places;
use super::record::Record;
use crate::calls::Call;

pub(super) struct StoredCall {
    call: Call<'static>,
    captured: Vec<u8>,
    pub(super) bases: Bases,
}

impl StoredCall {
    /// `None` for any event but [`AuditEvent::Begun`].
    pub(super) fn begun(event: &Event<'_>, places: &Places) -> Option<StoredCall> {
        let Event::Audit {
            task,
            state,
            cycles,
            event:
                AuditEvent::Begun {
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
            call: Call {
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
        let Event::Call {
            task,
            state,
            number,
            args,
            outcome: outcome @ (Outcome::Denied(_) | Outcome::Killed),
            captured,
            notes,
        } = *event
        else {
            return None;
        };
        Some(StoredCall {
            call: Call {
                task,
                state,
                number,
                args,
                outcome,
                notes,
                pieces: [None; 6],
            },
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
        let call = Call {
            pieces: pieces(&self.captured),
            ..self.call
        };
        let doer = Doer::of(&call, &record.clock);
        deeds::interpret(&call, &self.bases, places, |deed, outcome| {
            record.deed(doer, deed, outcome)
        });
    }
}
