//! Beside a capture in the kernel: the calls that the library refuses, which never get there.

use std::collections::{BTreeMap, VecDeque};

use syscomb_events::{Event, Task};

use super::bases::Bases;
use super::clock::Time;
use super::places::Places;
use super::record::Record;
use super::stored::StoredCall;

const MAX_BEGUN: usize = 4096;

pub(super) struct Refusals {
    places: Places,
    begun: BTreeMap<Task, Bases>,
    /// Until the kernel's earlier events have been written.
    held: VecDeque<StoredCall>,
}

impl Refusals {
    pub(super) fn new() -> Refusals {
        Refusals {
            places: Places::inherited(),
            begun: BTreeMap::new(),
            held: VecDeque::new(),
        }
    }

    /// Takes nothing but refusals, so that the program cannot forge an event that happened.
    pub(super) fn take(&mut self, event: &Event<'_>) {
        match *event {
            Event::AuditNote { task, .. } if self.begun.len() < MAX_BEGUN => {
                let begun = StoredCall::begun(event, &self.places);
                self.begun.extend(begun.map(|begun| (task, begun.bases)));
            }
            Event::Call { task, .. } => {
                let bases = self.begun.remove(&task).unwrap_or_default();
                self.held.extend(StoredCall::refused(event, bases));
            }
            _ => {}
        }
    }

    pub(super) fn write_until(&mut self, time: Time, record: &mut Record) {
        while let Some(call) = self
            .held
            .pop_front_if(|call| call.time(&record.clock) <= time)
        {
            call.write(&mut self.places, record);
        }
    }
}

#[test]
fn a_refused_call_keeps_the_directory_that_it_began_in() {
    use syscomb_events::{AuditNote, Base, Notes, Outcome};

    let (task, number) = (Task { pid: 10, tid: 10 }, libc::SYS_mkdir as u32);
    let (descriptor, path) = (libc::AT_FDCWD, &b"/srv"[..]);
    let mut refusals = Refusals::new();
    refusals.take(&Event::AuditNote {
        task,
        state: 0,
        cycles: 0,
        event: AuditNote::Begun {
            number,
            args: [0; 6],
            captured: &[],
            bases: [Some(Base { descriptor, path }), None],
            waiting_at: 0,
        },
    });
    refusals.take(&Event::Call {
        task,
        state: 0,
        number,
        args: [0; 6],
        outcome: Outcome::Killed,
        captured: &[],
        notes: Notes::NONE,
    });
    assert_eq!(refusals.held[0].bases, [(descriptor, path.to_vec())]);
}
