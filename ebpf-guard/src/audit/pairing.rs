//! Joins what the hooks saw of a call with that call's result.

use std::collections::BTreeMap;

use syscomb_events::{Event, Outcome};

use super::note::FullNote;
use crate::layout::*;

/// For calls that are blocked, and those whose results were lost.
const MOST_BYTES_WAITING: usize = 16 << 20;
/// The kernel's own codes for a call that a signal has interrupted.
const INTERRUPTIONS: std::ops::RangeInclusive<i64> = -516..=-512;

#[derive(Default)]
pub struct Pairing {
    /// By call, and so the oldest first.
    begun: BTreeMap<u64, Vec<FullNote>>,
    bytes_waiting: usize,
}

impl Pairing {
    pub fn take(&mut self, full: FullNote, emit: &mut dyn FnMut(Event<'_>)) {
        match full.note.stage {
            STAGE_BEGUN => {
                self.bytes_waiting += full.size();
                self.begun.entry(full.note.call).or_default().push(full);
                self.flush_beyond(MOST_BYTES_WAITING, emit);
            }
            STAGE_UNPAIRED => full.emit_event(None, Outcome::Pending, emit),
            _ => self.conclude(&full, emit),
        }
    }

    /// Emits the oldest events without their outcomes, until only `bytes` are waiting.
    pub fn flush_beyond(&mut self, bytes: usize, emit: &mut dyn FnMut(Event<'_>)) {
        while self.bytes_waiting > bytes
            && let Some((_, oldest)) = self.begun.pop_first()
        {
            for full in oldest {
                self.bytes_waiting -= full.size();
                full.emit_event(None, Outcome::Pending, emit);
            }
        }
    }

    fn conclude(&mut self, end: &FullNote, emit: &mut dyn FnMut(Event<'_>)) {
        let result = match end.note.result.cast_signed() {
            result if INTERRUPTIONS.contains(&result) => -i64::from(libc::EINTR),
            result => result,
        };
        let outcome = match end.note.stage {
            STAGE_DENIED => Outcome::Denied(result),
            _ => Outcome::Returned(result),
        };
        let begun = self.begun.remove(&end.note.call).unwrap_or_default();
        // The kernel starts over after a stale handle or a broken lease, so the last try counts.
        let own = begun
            .iter()
            .rposition(|full| full.note.event == end.note.event);
        // A clone has a note of its own. Its call has one too if it opened a file, such as a pidfd.
        let is_emitted = end.note.event == EVENT_SPAWN && end.note.call != 0 && result >= 0;
        if own.is_none() && !is_emitted {
            end.emit_event(None, outcome, emit);
        }
        for (nth, mut full) in begun.into_iter().enumerate() {
            full.note.time = end.note.time;
            self.bytes_waiting -= full.size();
            // Such as a program's interpreter, or the file of a socket that is bound.
            let was_needed = full.note.event != end.note.event && result >= 0;
            match own {
                Some(own) if own == nth => full.emit_event(Some(end), outcome, emit),
                _ if was_needed => full.emit_event(None, Outcome::Returned(0), emit),
                _ => full.emit_event(None, Outcome::Pending, emit),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use syscomb_events::AuditEvent;

    use super::*;

    fn full(event: u8, stage: u8, call: u64, result: i64) -> FullNote {
        let note = Note {
            event,
            stage,
            marks: [0; 2],
            lengths: [0; 2],
            pid: 1,
            tid: 1,
            state: 0,
            flags: 0,
            devices: [0; 2],
            inodes: [0; 2],
            call,
            time: 0,
            result: result.cast_unsigned(),
        };
        let text = Vec::new();
        FullNote { note, text }
    }

    fn clones(notes: impl IntoIterator<Item = FullNote>) -> Vec<Outcome> {
        let (mut pairing, mut outcomes) = (Pairing::default(), Vec::new());
        for full in notes {
            pairing.take(full, &mut |event| {
                if let Event::Audit { event, outcome, .. } = event {
                    outcomes.extend(matches!(event, AuditEvent::Spawned { .. }).then_some(outcome));
                }
            });
        }
        outcomes
    }

    #[test]
    fn a_clone_that_opens_a_pidfd_is_reported_once() {
        let pidfd = || full(EVENT_OPEN, STAGE_BEGUN, 7, 0);
        let end = |call, result| full(EVENT_SPAWN, STAGE_ENDED, call, result);
        assert_eq!(
            clones([pidfd(), end(0, 2), end(7, 2)]),
            [Outcome::Returned(2)]
        );
        assert_eq!(clones([pidfd(), end(7, -12)]), [Outcome::Returned(-12)]);
    }
}
