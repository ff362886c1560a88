//! The reader of audit records. Members and events that it does not know are passed over.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::Value;
use thiserror::Error;

use super::Time;
use crate::excerpt;

const FORMAT: &str = "syscomb-audit";
const VERSION: u64 = 1;
/// Room for the longest command line, with every byte escaped.
const MAX_LINE: u64 = 64 << 20;
/// The last second that a date can spell.
const END_OF_TIME: Time = 253_402_300_799.0;

#[derive(Debug, Error)]
#[error("line {line}: {problem}")]
pub struct RecordError {
    line: u64,
    problem: Problem,
}

#[derive(Debug, Error)]
enum Problem {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("longer than {} MiB, so this is no audit record", MAX_LINE >> 20)]
    TooLong,
    #[error("this is not the first line of an audit record, which has \"format\":\"{FORMAT}\"")]
    NoStart,
    #[error("unknown audit record version {0}; this syscomb reads version {VERSION}")]
    Version(String),
    #[error("{0}; mend or remove that line")]
    Malformed(String),
}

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
    pub(super) arguments: Option<Vec<String>>,
    pub(super) local: Option<Address>,
    pub(super) peer: Option<Address>,
    pub(super) child_pid: Option<u32>,
}

impl Line {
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

/// Whether a file with this first line is meant as a record, and not as a policy.
pub fn begins_record(line: &[u8]) -> bool {
    match serde_json::from_slice::<Value>(line) {
        Ok(object) => object.get("event").or(object.get("format")).is_some(),
        Err(_) => line.starts_with(br#"{"event":"#),
    }
}

/// A last line that ends in the middle is left out.
pub(super) fn read(mut input: impl BufRead, mut take: impl FnMut(Line)) -> Result<(), RecordError> {
    let (mut text, mut is_first, mut torn) = (Vec::new(), true, None);
    for number in 1.. {
        let at = |problem| RecordError {
            line: number,
            problem,
        };
        text.clear();
        match (&mut input).take(MAX_LINE).read_until(b'\n', &mut text) {
            Ok(0) => break,
            Ok(length) if length as u64 == MAX_LINE => return Err(at(Problem::TooLong)),
            Ok(_) if text.trim_ascii().is_empty() => continue,
            Ok(_) => torn.take().map_or(Ok(()), Err)?,
            Err(error) => return Err(at(error.into())),
        }
        let text = text.trim_ascii();
        let parsed = serde_json::from_slice::<Line>(text);
        if std::mem::take(&mut is_first)
            || parsed.as_ref().is_ok_and(|line| line.event == Kind::Start)
        {
            check_start(text).map_err(at)?;
        }
        match parsed {
            Ok(line) => take(checked(line).map_err(at)?),
            Err(_) if is_of_later_release(text) => take(Line::default()),
            Err(error) if error.is_eof() => torn = Some(at(malformed(&error))),
            Err(error) => return Err(at(malformed(&error))),
        }
    }
    Ok(())
}

/// An event that is not known may give a member's name to a value of another type.
fn is_of_later_release(text: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Head {
        event: Kind,
    }
    serde_json::from_slice(text).is_ok_and(|Head { event }| event == Kind::Unknown)
}

fn malformed(error: &serde_json::Error) -> Problem {
    let words = error.to_string().replace(" at line 1 column", " at column");
    Problem::Malformed(excerpt(&words, 200))
}

fn check_start(text: &[u8]) -> Result<(), Problem> {
    let start: Value = serde_json::from_slice(text).map_err(|error| malformed(&error))?;
    match &start["version"] {
        _ if start["format"] != FORMAT => Err(Problem::NoStart),
        version if *version != VERSION => Err(Problem::Version(excerpt(&version.to_string(), 40))),
        _ if start["event"] != "start" => Err(Problem::NoStart),
        _ => Ok(()),
    }
}

fn checked(line: Line) -> Result<Line, Problem> {
    use Kind::*;
    let is_deed = !matches!(line.event, Start | End | Lost | Gap | Unknown);
    let has_task = is_deed || line.event == Gap;
    let has_file = matches!(line.event, Opened | Created | Renamed | Removed | Executed);
    let faults = [
        ("time", !(0.0..END_OF_TIME).contains(&line.time)),
        ("pid", has_task && line.pid.is_none()),
        ("state", has_task && line.state.is_none()),
        ("outcome", is_deed && line.outcome.is_none()),
        ("file", has_file && line.file.is_none()),
        ("to", line.event == Renamed && line.to.is_none()),
        ("count", line.event == Lost && line.count.is_none()),
    ];
    match faults.into_iter().find(|&(_, is_faulty)| is_faulty) {
        Some((member, _)) => Err(Problem::Malformed(format!("it has no valid {member:?}"))),
        None => Ok(line),
    }
}
