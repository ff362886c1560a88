//! What one record says of itself, and what is missing from it.

use syscomb_records::audit::EventKind;

use super::line::{Line, Time, is_unknown};

#[derive(Default)]
pub(super) struct Summary {
    /// `None` without a first line.
    pub(super) started: Option<Time>,
    pub(super) capture: Option<String>,
    pub(super) worth: Option<String>,
    pub(super) lost: u64,
    pub(super) gaps: u64,
    pub(super) has_end: bool,
    pub(super) partial: u64,
    events: u64,
    /// Events that the last line counts, and that were neither read nor lost.
    elsewhere: u64,
    /// Lines with an event or an outcome that this release does not know.
    unknown: u64,
}

impl Summary {
    pub(super) fn begun_by(start: Line) -> Summary {
        Summary {
            started: Some(start.time),
            capture: start.capture.map(String::from),
            worth: start.worth.map(String::from),
            ..Summary::default()
        }
    }

    pub(super) fn count(&mut self, line: &Line) {
        self.events += u64::from(EventKind::AUDITED.contains(&line.event));
        self.unknown += u64::from(is_unknown(line));
        match line.event {
            EventKind::Gap => self.gaps = self.gaps.saturating_add(1),
            EventKind::Lost => self.lost = self.lost.saturating_add(line.count.unwrap_or(0)),
            // Its totals also cover the parts that were rotated away.
            EventKind::End => {
                self.has_end = true;
                self.lost = self.lost.max(line.lost.unwrap_or(0));
                self.gaps = self.gaps.max(line.gaps.unwrap_or(0));
                let known = [self.events, self.lost, self.partial, self.unknown];
                self.elsewhere =
                    (known.into_iter()).fold(line.events.unwrap_or(0), u64::saturating_sub);
            }
            _ => {}
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let ends = [
            (
                self.started.is_none(),
                "the record has no first line, as after a rotation",
            ),
            (
                !self.has_end,
                "the record is cut short: it has no last line",
            ),
        ];
        let counts = [
            (
                self.elsewhere,
                "events in a part of the record that was rotated away",
            ),
            (self.partial, "torn lines, which are left out"),
            (self.lost, "events were lost"),
            (self.gaps, "gaps, where events went unseen"),
            (self.unknown, "lines of an unknown event or outcome"),
        ];
        let ends = ends.into_iter().filter(|&(lacks, _)| lacks);
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        (ends.map(|(_, words)| words.to_owned()))
            .chain(counts.map(|(count, words)| format!("{words}: {count}")))
    }
}
