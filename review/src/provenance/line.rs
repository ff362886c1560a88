//! What a line of an audit record must have. Members and events that are not known are passed over.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use syscomb_records::audit::{self, EventKind};

pub(super) type Line = audit::Line<'static, Arguments>;
/// Seconds since 1970.
pub(super) type Time = f64;

/// The last second that a date can spell.
const END_OF_TIME: Time = 253_402_300_799.0;

/// A member that it must have, and lacks.
pub(super) fn faulty_member(line: &Line) -> Option<&'static str> {
    use EventKind::*;
    let is_audited = EventKind::AUDITED.contains(&line.event);
    let has_task = is_audited || line.event == Gap;
    let has_file = matches!(line.event, Opened | Created | Renamed | Removed | Executed);
    let faults = [
        ("time", !(0.0..END_OF_TIME).contains(&line.time)),
        ("pid", has_task && line.pid.is_none()),
        ("state", has_task && line.state.is_none()),
        ("outcome", is_audited && line.outcome.is_none()),
        ("file", has_file && line.file.is_none()),
        ("to", line.event == Renamed && line.to.is_none()),
        ("count", line.event == Lost && line.count.is_none()),
    ];
    let found = faults.into_iter().find(|&(_, is_faulty)| is_faulty);
    found.map(|(member, _)| member)
}

/// The texts that a graph may copy.
pub(super) fn names(line: &Line) -> impl Iterator<Item = &str> {
    let files = line.file.iter().chain(&line.to);
    let addresses = line.local.iter().chain(&line.peer).flat_map(|end| {
        let places = [
            end.address.as_deref(),
            end.path.as_deref(),
            end.abstract_name.as_deref(),
        ];
        places.into_iter().flatten().chain([&*end.family])
    });
    let own = [&line.capture, &line.worth, &line.state].map(Option::as_deref);
    (own.into_iter().flatten())
        .chain(files.flat_map(|file| [&*file.path, &*file.naming]))
        .chain(addresses)
}

pub(super) fn is_unknown(line: &Line) -> bool {
    const OUTCOMES: [&str; 6] = ["ok", "failed", "denied", "killed", "pending", "unknown"];
    let is_known = |outcome: &str| OUTCOMES.contains(&outcome);
    line.event == EventKind::Unknown || !line.outcome.as_deref().is_none_or(is_known)
}

/// A JSON array of strings, as one text: a list of many short ones would be far larger.
#[derive(Default)]
pub(super) struct Arguments(pub(super) String);

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Arguments(String::new()))
    }
}

impl<'de> Visitor<'de> for Arguments {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array of strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut words: A) -> Result<Self, A::Error> {
        while let Some(word) = words.next_element::<String>()? {
            self.0.push(if self.0.is_empty() { '[' } else { ',' });
            self.0 += &Value::String(word).to_string();
        }
        self.0.extend((!self.0.is_empty()).then_some(']'));
        Ok(self)
    }
}
