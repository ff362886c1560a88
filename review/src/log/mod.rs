//! The reader of violation logs. The confined program can forge their contents.

mod lines;

use std::collections::VecDeque;
use std::io::BufRead;
use std::mem;

use serde_json::Value;
use syscomb_policy::{Access, Target};
use syscomb_records::bytes;
use syscomb_records::log::{LINE_START, Line, VERSION};
use thiserror::Error;

use self::lines::Lines;
pub use self::lines::Problem;
use crate::excerpt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Violation(Violation),
    /// The collector says that reports are missing.
    Loss(String),
    /// An event of a kind that says nothing about a policy.
    Other(String),
    /// A line without its end, as a crash leaves it, or without its start, as rotation does.
    HalfWritten,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub state: StateRef,
    pub kind: ViolationKind,
    pub count: u64,
    pub site: String,
    /// Whether it went ahead, under the action `log`.
    pub went_ahead: bool,
    /// Its paths are then not this machine's.
    pub is_in_container: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ViolationKind {
    Syscall {
        name: String,
        args: Option<[u64; 6]>,
    },
    Transition(StateRef),
    /// A file or a port.
    Use {
        access: Access,
        target: Target,
        changes_folder: bool,
    },
}

/// A state as the run's policy had it. At least one of the two is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateRef {
    pub label: Option<String>,
    pub id: Option<u64>,
}

#[derive(Debug, Error)]
#[error("line {line}: {problem}")]
pub struct LogError {
    pub line: u64,
    pub problem: Problem,
}

/// All the records of a log that is in memory, with their line numbers.
pub fn parse(bytes: &[u8]) -> Result<Vec<(u64, Record)>, LogError> {
    Records::new(bytes)?.collect()
}

/// The records of a log of any size, with their line numbers. An error is the last item.
pub struct Records<'a> {
    /// `None` after an error.
    lines: Option<Lines<'a>>,
    /// The rest of a line that holds several.
    pending: VecDeque<(u64, Record)>,
}

impl<'a> Records<'a> {
    pub fn new(log: impl BufRead + 'a) -> Result<Self, LogError> {
        let lines = Lines::new(log).map_err(|problem| LogError { line: 1, problem })?;
        Ok(Self {
            lines: Some(lines),
            pending: VecDeque::new(),
        })
    }
}

impl Iterator for Records<'_> {
    type Item = Result<(u64, Record), LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.pending.is_empty() {
            let lines = self.lines.as_mut()?;
            let records = lines.next_text().transpose()?.and_then(records_in);
            let line = lines.number;
            match records {
                Ok(records) => (self.pending).extend(records.into_iter().map(|each| (line, each))),
                Err(problem) => {
                    self.lines = None;
                    return Some(Err(LogError { line, problem }));
                }
            }
        }
        self.pending.pop_front().map(Ok)
    }
}

/// Runs may have appended to a line that lacked its end, one after another.
fn records_in(text: &str) -> Result<Vec<Record>, Problem> {
    if let Ok(whole) = object(text) {
        return Ok(vec![record(whole)?]);
    }
    let ends = text.match_indices(LINE_START).map(|(start, _)| start);
    let mut start = 0;
    let pieces = (ends.chain([text.len()])).map(|end| &text[mem::replace(&mut start, end)..end]);
    // Each of several files that were joined may begin with a byte-order mark.
    let is_blank = |each: char| each.is_whitespace() || each == '\u{feff}';
    let pieces = pieces.map(|piece| piece.trim_matches(is_blank));
    let pieces = pieces.filter(|piece| !piece.is_empty());
    pieces.map(record_or_part).collect()
}

fn record_or_part(text: &str) -> Result<Record, Problem> {
    let lacks_start = text.ends_with('}') && !text.contains("{\"");
    match object(text) {
        Ok(written) => record(written),
        Err(Some(error)) if error.is_eof() => Ok(Record::HalfWritten),
        Err(Some(error)) => Err(malformed(&error.to_string().replace(" line 1 ", " "))),
        Err(None) if lacks_start => Ok(Record::HalfWritten),
        Err(None) => Err(malformed("it is no JSON object")),
    }
}

/// The error is `None` for what does not even begin as an object. Serde would take an array for
/// the fields in order.
fn object(text: &str) -> Result<Line<'static>, Option<serde_json::Error>> {
    match text.starts_with('{') {
        true => serde_json::from_str(text).map_err(Some),
        false => Err(None),
    }
}

fn record(line: Line<'_>) -> Result<Record, Problem> {
    if let Some(version) = line.version.filter(|&version| version != VERSION) {
        return Err(Problem::UnknownVersion(version));
    }
    let kind = match line.event.to_ascii_lowercase().as_str() {
        "syscall" => ViolationKind::Syscall {
            name: (line.syscall.flatten().map(String::from))
                .ok_or_else(|| malformed("it names no syscall"))?,
            args: line.args.and_then(|args| serde_json::from_value(args).ok()),
        },
        "transition" => ViolationKind::Transition(state_ref("to", line.to, line.to_id)?),
        event @ ("file" | "port") => {
            let access = line
                .access
                .and_then(|word| word.parse::<Access>().ok())
                .filter(|it| it.is_of_files() == (event == "file"));
            let path = line
                .path
                .map(|path| bytes(&path))
                .filter(|path| !path.contains(&0) && path.len() <= 4096);
            let target = if event == "file" {
                path.map(|path| Target::path(&path))
            } else {
                line.port.map(Target::Port)
            };
            ViolationKind::Use {
                access: access.ok_or_else(|| malformed("its \"access\" is missing or unknown"))?,
                target: target.ok_or_else(|| malformed(&format!("it names no {event}")))?,
                changes_folder: line.changes_folder == Some(true),
            }
        }
        "loss" => return Ok(Record::Loss(words(line.text))),
        _ => return Ok(Record::Other(line.event.into())),
    };
    Ok(Record::Violation(Violation {
        state: state_ref("state", line.state, line.state_id)?,
        kind,
        count: line.count.and_then(|count| count.as_u64()).unwrap_or(1),
        site: words(line.site),
        went_ahead: line.action.is_some_and(|action| action == "log"),
        is_in_container: line.container.is_some(),
    }))
}

fn state_ref(key: &str, label: Option<Value>, id: Option<u64>) -> Result<StateRef, Problem> {
    match (label, id) {
        (Some(Value::String(label)), id) => Ok(StateRef {
            // Names are UTF-8, so this is the only escape that one can hold.
            label: Some(label.replace("\\x5c", "\\")),
            id,
        }),
        (Some(Value::Number(number)), _) if number.is_u64() => Ok(StateRef {
            label: None,
            id: number.as_u64(),
        }),
        (None, Some(_)) => Ok(StateRef { label: None, id }),
        _ => Err(malformed(&format!("\"{key}\" names no state"))),
    }
}

fn words(value: Option<Value>) -> String {
    match value {
        Some(Value::String(text)) => text,
        None => String::new(),
        Some(other) => other.to_string(),
    }
}

fn malformed(reason: &str) -> Problem {
    Problem::Malformed(excerpt(reason, 200))
}
