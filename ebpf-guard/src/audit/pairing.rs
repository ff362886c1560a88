//! Joins what the hooks saw of a call with that call's result.

use std::collections::BTreeMap;

use syscomb_events::{Event, Outcome};

use super::deed::Noted;
use crate::layout::*;

/// For calls that are blocked, and those whose results were lost.
const MOST_BYTES_WAITING: usize = 16 << 20;
/// The kernel's own codes for a call that a signal has interrupted.
const INTERRUPTIONS: std::ops::RangeInclusive<i64> = -516..=-512;

#[derive(Default)]
pub struct Pairing {
    /// By call, and so the oldest first.
    begun: BTreeMap<u64, Vec<Noted>>,
    bytes_waiting: usize,
}

impl Pairing {
    pub fn take(&mut self, noted: Noted, hear: &mut dyn FnMut(Event<'_>)) {
        match noted.note.stage {
            STAGE_BEGUN => {
                self.bytes_waiting += noted.size();
                self.begun.entry(noted.note.call).or_default().push(noted);
                self.give_up_beyond(MOST_BYTES_WAITING, hear);
            }
            STAGE_ASIDE => noted.tell(None, Outcome::Pending, hear),
            _ => self.conclude(&noted, hear),
        }
    }

    /// Tells of the oldest deeds without their outcomes, until only `bytes` are waiting.
    pub fn give_up_beyond(&mut self, bytes: usize, hear: &mut dyn FnMut(Event<'_>)) {
        while self.bytes_waiting > bytes
            && let Some((_, oldest)) = self.begun.pop_first()
        {
            for noted in oldest {
                self.bytes_waiting -= noted.size();
                noted.tell(None, Outcome::Pending, hear);
            }
        }
    }

    fn conclude(&mut self, end: &Noted, hear: &mut dyn FnMut(Event<'_>)) {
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
            .rposition(|noted| noted.note.deed == end.note.deed);
        // A birth has a note of its own. Its call has one too if it opened a file, such as a pidfd.
        let is_told = end.note.deed == DEED_SPAWN && end.note.call != 0 && result >= 0;
        if own.is_none() && !is_told {
            end.tell(None, outcome, hear);
        }
        for (nth, mut noted) in begun.into_iter().enumerate() {
            noted.note.time = end.note.time;
            self.bytes_waiting -= noted.size();
            // Such as a program's interpreter, or the file of a socket that is bound.
            let was_needed = noted.note.deed != end.note.deed && result >= 0;
            match own {
                Some(own) if own == nth => noted.tell(Some(end), outcome, hear),
                _ if was_needed => noted.tell(None, Outcome::Returned(0), hear),
                _ => noted.tell(None, Outcome::Pending, hear),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use syscomb_events::Deed;

    use super::*;

    fn noted(deed: u8, stage: u8, call: u64, result: i64) -> Noted {
        let note = Note {
            deed,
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
        Noted { note, text }
    }

    fn births(notes: impl IntoIterator<Item = Noted>) -> Vec<Outcome> {
        let (mut pairing, mut outcomes) = (Pairing::default(), Vec::new());
        for noted in notes {
            pairing.take(noted, &mut |event| {
                if let Event::Deed { deed, outcome, .. } = event {
                    outcomes.extend(matches!(deed, Deed::Spawned { .. }).then_some(outcome));
                }
            });
        }
        outcomes
    }

    #[test]
    fn a_clone_that_opens_a_pidfd_is_told_once() {
        let pidfd = || noted(DEED_OPEN, STAGE_BEGUN, 7, 0);
        let end = |call, result| noted(DEED_SPAWN, STAGE_ENDED, call, result);
        assert_eq!(
            births([pidfd(), end(0, 2), end(7, 2)]),
            [Outcome::Returned(2)]
        );
        assert_eq!(births([pidfd(), end(7, -12)]), [Outcome::Returned(-12)]);
    }
}
