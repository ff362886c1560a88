//! What one record says of itself, and what is missing from it.

use super::Time;
use super::line::{Kind, Line};

#[derive(Default)]
pub(super) struct Account {
    /// `None` without a first line.
    pub(super) started: Option<Time>,
    pub(super) capture: Option<String>,
    pub(super) worth: Option<String>,
    pub(super) lost: u64,
    pub(super) gaps: u64,
    pub(super) has_end: bool,
    pub(super) torn: u64,
    deeds: u64,
    /// Deeds that the last line counts, and that were neither read nor lost.
    elsewhere: u64,
    /// Lines with an event or an outcome that this release does not know.
    unknown: u64,
}

impl Account {
    pub(super) fn begun_by(start: Line) -> Account {
        Account {
            started: Some(start.time),
            capture: start.capture,
            worth: start.worth,
            ..Account::default()
        }
    }

    pub(super) fn count(&mut self, line: &Line) {
        self.deeds += u64::from(line.is_deed());
        self.unknown += u64::from(line.is_unknown());
        match line.event {
            Kind::Gap => self.gaps = self.gaps.saturating_add(1),
            Kind::Lost => self.lost = self.lost.saturating_add(line.count.unwrap_or(0)),
            // Its totals also cover the parts that were rotated away.
            Kind::End => {
                self.has_end = true;
                self.lost = self.lost.max(line.lost.unwrap_or(0));
                self.gaps = self.gaps.max(line.gaps.unwrap_or(0));
                let known = [self.deeds, self.lost, self.torn, self.unknown];
                self.elsewhere =
                    (known.into_iter()).fold(line.deeds.unwrap_or(0), u64::saturating_sub);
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
                "deeds in a part of the record that was rotated away",
            ),
            (self.torn, "torn lines, which are left out"),
            (self.lost, "events were lost"),
            (self.gaps, "gaps, where deeds went unseen"),
            (self.unknown, "lines of an unknown event or outcome"),
        ];
        let ends = ends.into_iter().filter(|&(lacks, _)| lacks);
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        (ends.map(|(_, words)| words.to_owned()))
            .chain(counts.map(|(count, words)| format!("{words}: {count}")))
    }
}
