//! The reader of audit records, whole or as a crash or a rotation has left them.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;
use syscomb_records::audit::{EventKind, FORMAT, LINE_START, VERSION};
use thiserror::Error;

use super::line::{Line, faulty_member, names};
use crate::excerpt;

/// Room for the longest command line, with every byte escaped.
const MAX_LINE: usize = 32 << 20;
/// Room for the longest path, likewise.
const MAX_NAME: usize = 128 << 10;

#[derive(Debug, Error)]
#[error("line {line}: {problem}")]
pub struct RecordError {
    line: u64,
    problem: Problem,
}

#[derive(Debug, Error)]
pub(super) enum Problem {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("longer than {} MiB, so this is no audit record", MAX_LINE >> 20)]
    TooLong,
    #[error("a name is longer than {} KiB; mend or remove that line", MAX_NAME >> 10)]
    LongName,
    #[error("the graph would have more than {0} {1}; draw a part of the record, as from `head`")]
    TooLarge(usize, &'static str),
    #[error("this is no audit record: it has neither \"format\":\"{FORMAT}\" nor an event of one")]
    NoRecord,
    #[error("unknown audit record version {0}; this syscomb reads version {VERSION}")]
    Version(u64),
    #[error("{0}; mend or remove that line")]
    Malformed(String),
}

/// Whether a file that begins with `head` is meant as a record, and not as a policy.
pub fn begins_record(head: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Marks {
        event: Option<IgnoredAny>,
        format: Option<IgnoredAny>,
    }
    let lines = head.split(|byte| b"\n\0".contains(byte));
    let mut lines = lines
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    match serde_json::from_slice(first) {
        Ok(Marks { event, format }) => event.or(format).is_some(),
        // The first line may have lost either end.
        Err(_) => first.starts_with(LINE_START) || lines.any(is_known_line),
    }
}

fn is_known_line(text: &[u8]) -> bool {
    serde_json::from_slice::<Line>(text).is_ok_and(|line| line.event != EventKind::Unknown)
}

/// `take` gets `None` for a partial line.
pub(super) fn read(
    mut input: impl BufRead,
    mut take: impl FnMut(Option<Line>) -> Result<(), Problem>,
) -> Result<(), RecordError> {
    let (mut text, mut is_record) = (Vec::new(), false);
    for line in 1.. {
        let at = |problem| RecordError { line, problem };
        if !next_line(&mut input, &mut text).map_err(at)? {
            break;
        }
        // After a partial line, the next run goes on in the same line.
        let starts = |window: &[u8]| window == LINE_START;
        let parts = match text.windows(LINE_START.len()).rposition(starts) {
            Some(start @ 1..) if !is_json(&text) => text.split_at(start).into(),
            _ => [&text[..], &[]],
        };
        for part in parts
            .map(<[u8]>::trim_ascii)
            .into_iter()
            .filter(|part| !part.is_empty())
        {
            let parsed = parse(part).map_err(at)?;
            is_record |= match &parsed {
                Some(line) => line.event != EventKind::Unknown,
                None => part.starts_with(LINE_START),
            };
            take(parsed).map_err(at)?;
        }
    }
    let problem = Problem::NoRecord;
    is_record
        .then_some(())
        .ok_or(RecordError { line: 1, problem })
}

/// Leaves out zeros, of which a crash or a truncation under a writer can leave any number.
fn next_line(input: &mut impl BufRead, text: &mut Vec<u8>) -> Result<bool, Problem> {
    const STEP: u64 = 64 << 10;
    let mut step = Vec::new();
    text.clear();
    while !text.ends_with(b"\n") && input.take(STEP).read_until(b'\n', &mut step)? > 0 {
        step.retain(|&byte| byte != 0);
        if text.len() + step.len() > MAX_LINE {
            return Err(Problem::TooLong);
        }
        text.append(&mut step);
    }
    Ok(!text.is_empty())
}

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

fn parse(text: &[u8]) -> Result<Option<Line>, Problem> {
    let line = match serde_json::from_slice::<Line>(text) {
        Ok(line) if line.event != EventKind::Start => line,
        _ if !text.starts_with(b"{") || !is_json(text) => return Ok(None),
        parsed => match check_head(text)? {
            // An event that is not known may give a member's name to a value of another type.
            EventKind::Unknown => Line::default(),
            _ => parsed.map_err(|error| malformed(&error))?,
        },
    };
    if let Some(member) = faulty_member(&line) {
        return Err(Problem::Malformed(format!("it has no valid {member:?}")));
    }
    if names(&line).any(|name| name.len() > MAX_NAME) {
        return Err(Problem::LongName);
    }
    Ok(Some(line))
}

/// The line's event. Refuses a first line of another format or version.
fn check_head(text: &[u8]) -> Result<EventKind, Problem> {
    #[derive(Deserialize)]
    struct Head {
        #[serde(default)]
        event: EventKind,
    }
    #[derive(Deserialize)]
    struct Start {
        format: Option<String>,
        version: u64,
    }
    let Head { event } = serde_json::from_slice(text).map_err(|error| malformed(&error))?;
    match serde_json::from_slice::<Start>(text) {
        Ok(Start { format, version }) if format.as_deref() == Some(FORMAT) => match version {
            VERSION => Ok(event),
            _ => Err(Problem::Version(version)),
        },
        _ if event != EventKind::Start => Ok(event),
        Ok(_) => Err(Problem::NoRecord),
        Err(error) => Err(malformed(&error)),
    }
}

fn malformed(error: &serde_json::Error) -> Problem {
    let words = error.to_string().replace(" at line 1 column", " at column");
    Problem::Malformed(excerpt(&words, 200))
}
