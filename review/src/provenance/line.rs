//! One line of an audit record. Members and events that are not known are passed over.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Time;

/// The last second that a date can spell.
const END_OF_TIME: Time = 253_402_300_799.0;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Start,
    End,
    Lost,
    Gap,
    Opened,
    Created,
    Renamed,
    Removed,
    Executed,
    Bound,
    Accepted,
    Connected,
    Spawned,
    Exited,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
pub(super) struct Line {
    pub(super) event: Kind,
    pub(super) time: Time,
    pub(super) capture: Option<String>,
    pub(super) worth: Option<String>,
    pub(super) count: Option<u64>,
    pub(super) deeds: Option<u64>,
    pub(super) lost: Option<u64>,
    pub(super) gaps: Option<u64>,
    pub(super) pid: Option<u32>,
    pub(super) state: Option<String>,
    pub(super) outcome: Option<String>,
    pub(super) error: Option<String>,
    pub(super) file: Option<File>,
    pub(super) to: Option<File>,
    pub(super) access: Option<String>,
    pub(super) created: Option<bool>,
    pub(super) exchanged: Option<bool>,
    pub(super) kind: Option<String>,
    pub(super) arguments: Option<Arguments>,
    pub(super) local: Option<Address>,
    pub(super) peer: Option<Address>,
    pub(super) child_pid: Option<u32>,
}

impl Line {
    pub(super) fn is_deed(&self) -> bool {
        use Kind::*;
        !matches!(self.event, Start | End | Lost | Gap | Unknown)
    }

    /// A member that it must have, and lacks.
    pub(super) fn faulty_member(&self) -> Option<&'static str> {
        use Kind::*;
        let has_task = self.is_deed() || self.event == Gap;
        let has_file = matches!(self.event, Opened | Created | Renamed | Removed | Executed);
        let faults = [
            ("time", !(0.0..END_OF_TIME).contains(&self.time)),
            ("pid", has_task && self.pid.is_none()),
            ("state", has_task && self.state.is_none()),
            ("outcome", self.is_deed() && self.outcome.is_none()),
            ("file", has_file && self.file.is_none()),
            ("to", self.event == Renamed && self.to.is_none()),
            ("count", self.event == Lost && self.count.is_none()),
        ];
        let found = faults.into_iter().find(|&(_, is_faulty)| is_faulty);
        found.map(|(member, _)| member)
    }

    /// The texts that a graph may copy.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        let files = self.file.iter().chain(&self.to);
        let addresses = self.local.iter().chain(&self.peer).flat_map(|end| {
            let places = [&end.address, &end.path, &end.abstract_name];
            places.into_iter().flatten().chain([&end.family])
        });
        ([&self.capture, &self.worth, &self.state]
            .into_iter()
            .flatten())
        .chain(files.flat_map(|file| [&file.path, &file.naming]))
        .chain(addresses)
    }

    pub(super) fn is_unknown(&self) -> bool {
        const OUTCOMES: [&str; 6] = ["ok", "failed", "denied", "killed", "pending", "unknown"];
        let is_known = |outcome: &str| OUTCOMES.contains(&outcome);
        self.event == Kind::Unknown || !self.outcome.as_deref().is_none_or(is_known)
    }
}

#[derive(Deserialize)]
pub(super) struct File {
    pub(super) path: String,
    pub(super) naming: String,
    #[serde(default)]
    pub(super) truncated: bool,
}

#[derive(Deserialize)]
pub(super) struct Address {
    pub(super) family: String,
    pub(super) address: Option<String>,
    pub(super) port: Option<u16>,
    pub(super) path: Option<String>,
    #[serde(rename = "abstract")]
    pub(super) abstract_name: Option<String>,
    pub(super) number: Option<u16>,
}

/// A JSON array of strings, as one text: a list of many short ones would be far larger.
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
