//! The `loss` lines of a log or a trace, which tell a later reader that it is incomplete.

use syscomb_records::log::Line;
use syscomb_records::text;

use crate::sink::Sink;
use crate::text::{Append, counted};

/// The losses that have a line in one file. One that cannot be written yet is tried again.
#[derive(Default)]
pub(crate) struct LossLines {
    events: u64,
    lines: u64,
    others: usize,
}

impl LossLines {
    /// `events` is the number lost so far, and `others` only grows.
    pub(crate) fn update(&mut self, sink: &mut Sink, json: bool, events: u64, others: &[String]) {
        let write = |sink: &mut Sink, words: String| sink.try_line(|out| line(&words, json, out));
        if events > self.events && write(sink, of_events(events)) {
            self.events = events;
        }
        while others
            .get(self.others)
            .is_some_and(|words| write(sink, words.clone()))
        {
            self.others += 1;
        }
        let lines = sink.lost_lines;
        if lines > self.lines && of_lines(sink).is_some_and(|words| write(sink, words)) {
            self.lines = lines;
        }
    }
}

pub(crate) fn of_events(count: u64) -> String {
    let lost = counted(count, "event");
    format!("lost {lost} in all, so the reports are incomplete")
}

pub(crate) fn of_lines(sink: &Sink) -> Option<String> {
    let (lines, cause) = (counted(sink.lost_lines, "line"), sink.error.as_ref()?);
    Some(format!("lost {lines} of {}: {cause}", sink.name))
}

fn line(words: &str, json: bool, out: &mut Vec<u8>) {
    if !json {
        out.put("loss: ");
        return out.escaped(words.as_bytes(), b"");
    }
    let mut line = Line::now("loss");
    line.text = Some(text(words).into());
    line.write(out);
}
