//! The reader of violation logs. The confined program can forge their contents.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::Value;
use thiserror::Error;

use crate::excerpt;

/// Many times the longest line that a collector writes.
const MAX_LINE: usize = 1 << 20;
const VERSION: u64 = 1;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How a collector begins each line. Inside a string its quotes would be escaped.
const LINE_START: &str = r#"{"version":"#;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Violation(Violation),
    /// The collector says that reports are missing.
    Loss(String),
    /// An event of a kind that says nothing about a policy.
    Other(String),
    /// The last line of a run, which ends in the middle of its JSON.
    HalfWritten,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub state: StateRef,
    pub offence: Offence,
    pub count: u64,
    pub site: String,
    /// Whether it went ahead, under the action `log`.
    pub went_ahead: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Offence {
    Syscall {
        name: String,
        args: Option<[u64; 6]>,
    },
    Transition(StateRef),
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

#[derive(Debug, Error)]
pub enum Problem {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("longer than {} MiB, so this is no violation log", MAX_LINE >> 20)]
    TooLong,
    #[error(
        "{0}; if this is a violation log, as `run --log FILE` writes, remove that line; \
         saved standard error is no such log"
    )]
    Malformed(String),
    #[error("unknown log version {0}; this syscomb reads version {VERSION}")]
    UnknownVersion(u64),
}

/// All the records of a log that is in memory, with their line numbers.
pub fn parse(bytes: &[u8]) -> Result<Vec<(u64, Record)>, LogError> {
    Records::new(bytes).collect()
}

/// The records of a log of any size, with their line numbers. An error is the last item.
pub struct Records<R> {
    /// `None` after an error.
    reader: Option<R>,
    line: u64,
    /// What a later run appended to the half-written line.
    appended: Option<Line>,
}

impl<R: BufRead> Records<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader: Some(reader),
            line: 0,
            appended: None,
        }
    }

    /// The next line that is not blank.
    fn next_text(&mut self) -> Result<Option<String>, Problem> {
        while let Some(reader) = &mut self.reader {
            self.line += 1;
            let mut bytes = Vec::new();
            let mut bounded = reader.take(MAX_LINE as u64 + 1);
            match bounded.read_until(b'\n', &mut bytes)? {
                0 => break,
                length if length > MAX_LINE => return Err(Problem::TooLong),
                _ => {}
            }
            // A line that is being written now would otherwise come back in two halves.
            if !bytes.ends_with(b"\n") {
                self.reader = None;
            }
            let text =
                String::from_utf8_lossy(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes));
            // A crash leaves zeros where the end of a file was not yet on disk.
            let text = text.trim_end_matches(|last: char| last == '\0' || last.is_whitespace());
            if !text.is_empty() {
                return Ok(Some(text.to_owned()));
            }
        }
        Ok(None)
    }

    fn next_record(&mut self) -> Result<Option<(u64, Record)>, LogError> {
        if let Some(appended) = self.appended.take() {
            let line = self.line;
            let record = appended.record().map(|record| Some((line, record)));
            return record.map_err(|problem| LogError { line, problem });
        }
        let text = self.next_text();
        let line = self.line;
        let locate = |problem| LogError { line, problem };
        let Some(text) = text.map_err(locate)? else {
            return Ok(None);
        };
        self.appended = after_a_tear(&text);
        let record = match serde_json::from_str::<Line>(&text) {
            _ if self.appended.is_some() => Ok(Record::HalfWritten),
            // Serde would take an array for the fields in order.
            _ if !text.trim_start().starts_with('{') => Err(malformed("it is no JSON object")),
            Ok(written) => written.record(),
            Err(error) if error.is_eof() => match self.next_text() {
                Ok(None) => Ok(Record::HalfWritten),
                _ => Err(malformed("it breaks off, and is not the last")),
            },
            Err(error) => Err(malformed(&error.to_string().replace(" line 1 ", " "))),
        };
        record.map(|record| Some((line, record))).map_err(locate)
    }
}

impl<R: BufRead> Iterator for Records<R> {
    type Item = Result<(u64, Record), LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = self.next_record();
        if record.is_err() {
            self.reader = None;
        }
        record.transpose()
    }
}

/// The whole record that follows a half-written one, if `text` is such a pair.
fn after_a_tear(text: &str) -> Option<Line> {
    let (torn, rest) = text.split_at(text.rfind(LINE_START).filter(|&start| start > 0)?);
    let error = serde_json::from_str::<Value>(torn.trim_end_matches('\0')).err()?;
    let is_torn = error.is_eof() && !torn.trim().is_empty();
    is_torn.then(|| serde_json::from_str(rest).ok())?
}

/// The fields that matter here. Those that only inform may be missing or of any kind.
#[derive(Deserialize)]
struct Line {
    version: Option<u64>,
    event: String,
    syscall: Option<String>,
    state: Option<Value>,
    state_id: Option<u64>,
    to: Option<Value>,
    to_id: Option<u64>,
    #[serde(default)]
    args: Value,
    #[serde(default)]
    count: Value,
    #[serde(default)]
    action: Value,
    #[serde(default)]
    site: Value,
    #[serde(default)]
    text: Value,
}

impl Line {
    fn record(self) -> Result<Record, Problem> {
        if let Some(version) = self.version.filter(|&version| version != VERSION) {
            return Err(Problem::UnknownVersion(version));
        }
        let offence = match self.event.to_ascii_lowercase().as_str() {
            "syscall" => Offence::Syscall {
                name: self
                    .syscall
                    .ok_or_else(|| malformed("it names no syscall"))?,
                args: serde_json::from_value(self.args).ok(),
            },
            "transition" => Offence::Transition(state_ref("to", self.to, self.to_id)?),
            "loss" => return Ok(Record::Loss(words(self.text))),
            _ => return Ok(Record::Other(self.event)),
        };
        Ok(Record::Violation(Violation {
            state: state_ref("state", self.state, self.state_id)?,
            offence,
            count: self.count.as_u64().unwrap_or(1),
            site: words(self.site),
            went_ahead: self.action == "log",
        }))
    }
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

fn words(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn malformed(reason: &str) -> Problem {
    Problem::Malformed(excerpt(reason, 200))
}
