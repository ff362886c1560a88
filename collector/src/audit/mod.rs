//! `audit`: one line for each deed. `docs/audit.md` describes the record.

mod clock;
mod deeds;
mod lines;
mod places;
mod record;

use std::os::unix::ffi::OsStrExt;

use syscomb_events::{Deed, Event, Outcome, Task};

use self::lines::Doer;
use self::places::Places;
use self::record::Record;
use crate::calls::{Call, Calls};
use crate::sink::Sink;
use crate::voice::Voice;
use crate::{AuditOutput, Audited, Capture, CollectorError, Outputs};

pub(crate) struct Audit {
    record: Record,
    capture: Capture,
    calls: Calls,
    places: Places,
    /// The first program, until it has started. No library saw its exec.
    unstarted: Option<Audited>,
}

impl Audit {
    pub(crate) fn open(
        output: &AuditOutput,
        outputs: &Outputs,
        voice: &mut Voice,
    ) -> Result<Audit, CollectorError> {
        Ok(Audit {
            places: Places::inherited(),
            record: Record::open(output, outputs, voice)?,
            capture: output.capture,
            calls: Calls::default(),
            unstarted: Some(output.audited.clone()),
        })
    }

    pub(crate) fn sink(&mut self) -> &mut Sink {
        &mut self.record.sink
    }

    /// Comes before each batch of events, with the number lost so far.
    pub(crate) fn update(&mut self, lost_events: u64) {
        if self.record.update(lost_events) {
            self.lose_track();
        }
    }

    /// A lost event may have changed what a relative path means.
    pub(crate) fn lose_track(&mut self) {
        self.places.lose_track();
    }

    /// The ring is empty, so every event still to come is later than every loss.
    pub(crate) fn catch_up(&mut self) {
        self.places.catch_up();
    }

    pub(crate) fn take(&mut self, event: &Event<'_>) {
        let (record, places) = (&mut self.record, &mut self.places);
        match *event {
            Event::Deed {
                task,
                state,
                time,
                deed,
                outcome,
            } => {
                let time = record.clock.of_monotonic(time);
                record.deed(Doer { task, state, time }, &deed, outcome);
            }
            _ if self.capture == Capture::Kernel => {}
            Event::Forked {
                parent: task,
                child,
                state,
                notes,
            } => {
                // From whichever side speaks first, so that the line comes before the child's own.
                if child != task.pid && places.descriptors.child_started(task.pid, child) {
                    let time = record.clock.of_cycles(notes.cycles);
                    let child = Some(Task {
                        pid: child,
                        tid: child,
                    });
                    let deed = Deed::Spawned {
                        child,
                        thread: false,
                    };
                    record.deed(Doer { task, state, time }, &deed, Outcome::Returned(0));
                }
            }
            Event::ExecEnded { task, .. } if self.unstarted.is_some() => self.start(task),
            _ => self.calls.take(event, |call| write(call, places, record)),
        }
    }

    pub(crate) fn finish(&mut self, lost_events: u64) {
        std::mem::take(&mut self.calls)
            .finish(|call| write(call, &mut self.places, &mut self.record));
        self.record.finish(lost_events);
    }

    fn start(&mut self, task: Task) {
        let Some(Audited::Command { program, arguments }) = self.unstarted.take() else {
            return;
        };
        let path = program.as_os_str().as_bytes();
        let place = self.places.locate(task.pid, libc::AT_FDCWD, path);
        let words = arguments.iter().flat_map(|word| [word.as_bytes(), b"\0"]);
        let arguments = Vec::from_iter(words).concat();
        let deed = Deed::Executed {
            file: place.name(),
            arguments: Some(&arguments),
            arguments_truncated: false,
        };
        let doer = Doer {
            task,
            state: 0,
            time: self.record.started,
        };
        self.record.deed(doer, &deed, Outcome::Returned(0));
    }
}

fn write(call: &Call<'_>, places: &mut Places, record: &mut Record) {
    let doer = Doer {
        task: call.task,
        state: call.state,
        time: record.clock.of_cycles(call.notes.cycles),
    };
    deeds::interpret(call, places, |deed, outcome| {
        record.deed(doer, deed, outcome)
    });
    match (i64::from(call.number), call.outcome) {
        (libc::SYS_execve | libc::SYS_execveat, Outcome::NoReturn) => record.gap(doer, "exec"),
        (libc::SYS_io_uring_setup, Outcome::Returned(0..)) => record.gap(doer, "io_uring"),
        _ => {}
    }
    places.follow(call);
}
