//! From the file's words to the model.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::mem;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::document::{self, Argument, Document, Number, Probe, Rule, Scalar};
use super::extended::{Extended, Foreign};
use super::resources;
use crate::entry::parse_errno;
use crate::input::decode_noting_damage;
use crate::notes::Place;
use crate::{
    Access, Condition, Entry, EntryError, Group, Header, Limit, MAX_BYTES, Notes, Op, Point,
    PointError, Policy, PolicyError, ReadPoint, Scope, State, StateError, StateName, Version,
    Width, entry, refuse_compressed, syscalls, text,
};

impl Policy {
    pub fn from_json(bytes: &[u8]) -> Result<Self, PolicyError> {
        refuse_compressed(bytes)?;
        if bytes.len() > MAX_BYTES {
            return Err(PolicyError::TooLarge);
        }
        let (text, is_damaged) = decode_noting_damage(bytes);
        let bytes = text.as_bytes();
        if bytes.trim_ascii().is_empty() {
            return Err(PolicyError::Empty);
        }
        let diagnose = |error| diagnose(bytes, &error);
        let mut document: Document = serde_json::from_slice(bytes).map_err(diagnose)?;
        let mut foreign =
            values_of(mem::take(&mut document.foreign_keys), &text).map_err(diagnose)?;
        let header = header(&document, &mut foreign)?;
        let mut policy = policy(header, document)?;
        if is_damaged {
            refuse_damage(&policy, &text)?;
        }
        policy.foreign = foreign;
        Ok(policy)
    }
}

/// A symbol with a character missing would never fire. Other tools' keys may hold anything, and
/// `policy` has none of them yet.
fn refuse_damage(policy: &Policy, text: &str) -> Result<(), PolicyError> {
    let is_hit = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    match text.lines().position(is_hit) {
        Some(index) if is_hit(&policy.to_json()) => Err(PolicyError::NotUnicode(index + 1)),
        _ => Ok(()),
    }
}

/// Top-level `keys` with the text of their values. Of a repeated key, the last value counts.
fn values_of(keys: Vec<String>, text: &str) -> serde_json::Result<Foreign> {
    if keys.is_empty() {
        return Ok(Foreign::new());
    }
    let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    let found = keys.iter().filter_map(|key| members.remove_entry(key));
    let with_plain_line_ends = |(key, value): (_, &RawValue)| (key, value.get().replace('\r', ""));
    Ok(found.map(with_plain_line_ends).collect())
}

/// Finds the most basic fault of a file that did not parse: its shape says little if it is not
/// JSON at all, or if it is of a later version.
fn diagnose(bytes: &[u8], error: &serde_json::Error) -> PolicyError {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }

    if let Err(basic) = serde_json::from_slice::<IgnoredAny>(bytes) {
        let (line, column) = (basic.line(), basic.column());
        if basic.is_eof() {
            return PolicyError::Truncated { line, column };
        }
        if is_comment_at(bytes, line, column) {
            return PolicyError::Comment { line, column };
        }
        // At the same place, the first attempt has the more exact words: "trailing comma".
        let same_place = (line, column) == (error.line(), error.column());
        return PolicyError::Syntax {
            line,
            column,
            message: message(if same_place { error } else { &basic }),
        };
    }
    match serde_json::from_slice(bytes) {
        Ok(Versioned { version }) if Version::numbered(version).is_none() => {
            PolicyError::UnknownVersion(version)
        }
        _ => PolicyError::Shape {
            line: error.line(),
            column: error.column(),
            message: message(error),
        },
    }
}

/// Both count from 1, the column in bytes.
fn is_comment_at(bytes: &[u8], line: usize, column: usize) -> bool {
    let line = bytes.split(|&byte| byte == b'\n').nth(line.wrapping_sub(1));
    let rest = line.and_then(|line| line.get(column.checked_sub(1)?..));
    matches!(rest, Some([b'#', ..] | [b'/', b'/' | b'*', ..]))
}

fn message(error: &serde_json::Error) -> String {
    let place = format!(" at line {} column {}", error.line(), error.column());
    let whole = error.to_string();
    let words = whole.trim_end_matches(&place);
    let mut rust_types = ["expected u64", "expected usize"].into_iter();
    let words = match rust_types.find_map(|name| words.strip_suffix(name)) {
        Some(found) => &format!("{found}expected a whole number such as 1"),
        None => words,
    };
    // Serde quotes an unexpected key or string in full.
    text::excerpt(words, 400)
}

/// Takes the keys of version 2 out of `foreign`. In version 1 they mean nothing, like any other.
fn header(document: &Document, foreign: &mut Foreign) -> Result<Header, PolicyError> {
    let number = document.version.unwrap_or(1);
    let mut header = Header {
        version: Version::numbered(number).ok_or(PolicyError::UnknownVersion(number))?,
        scope: Scope::Thread,
        mode: document.mode.unwrap_or_default(),
    };
    let is_ours =
        |(key, _): &mut (String, _)| header.version == Version::Two && !key.starts_with("x-");
    for (key, value) in Vec::from_iter(foreign.extract_if(.., is_ours)) {
        let word = serde_json::from_str(&value).unwrap_or(value);
        match key.as_str() {
            "arch" if word == "x86_64" => {}
            "arch" => return Err(PolicyError::OtherArchitecture(text::shorten(&word))),
            "scope" => header.scope = word.parse()?,
            _ => return Err(PolicyError::UnknownKey(text::shorten(&key))),
        }
    }
    Ok(header)
}

fn policy(header: Header, document: Document) -> Result<Policy, PolicyError> {
    let states = document.states.into_iter().enumerate();
    let states = states.map(|(id, written)| state(id, written, header.version));
    let states = states.collect::<Result<_, _>>()?;
    let builds = document.builds.into_iter().map(build);
    Policy::new(header, states)?
        .with_builds(builds.collect::<Result<Vec<_>, _>>()?)
        .with_together(document.together)
}

fn build((path, id): (String, String)) -> Result<(PathBuf, String), PolicyError> {
    Limit::PATH.check(path.len())?;
    Limit::BUILD_ID.check(id.len())?;
    let is_hexadecimal = id.bytes().all(|digit| digit.is_ascii_hexdigit());
    if id.is_empty() || !id.len().is_multiple_of(2) || !is_hexadecimal {
        let (path, id) = (text::shorten(&path), text::shorten(&id));
        return Err(PolicyError::BadBuildId { path, id });
    }
    Ok((path.into(), id))
}

fn state(
    id: usize,
    object: Extended<document::State>,
    version: Version,
) -> Result<State, PolicyError> {
    let written = object.known;
    match written.id.cmp(&id) {
        Ordering::Equal => {}
        Ordering::Less => return Err(PolicyError::DuplicateId(written.id)),
        Ordering::Greater => {
            let (expected, found) = (id, written.id);
            return Err(PolicyError::IdOutOfOrder { expected, found });
        }
    }
    let named = || StateName::new(id, written.name.as_deref());
    let mut notes = Notes {
        processes: written.processes,
        seen: written.seen,
        secrets_in: resources::paths(Access::Execute, &written.secrets_in)
            .map_err(|it| named().error(it))?,
        loads_from: resources::paths(Access::Execute, &written.loads_from)
            .map_err(|it| named().error(it))?,
        ..Notes::default()
    };
    written
        .files
        .iter()
        .for_each(|it| keep(&mut notes, || Place::Files, &it.foreign));
    written
        .ports
        .iter()
        .for_each(|it| keep(&mut notes, || Place::Ports, &it.foreign));
    let (files, ports) = (
        written.files.map(|it| it.known),
        written.ports.map(|it| it.known),
    );
    let resources = resources::resources(files.unwrap_or_default(), ports.unwrap_or_default())
        .map_err(|it| named().error(it))?;
    keep(&mut notes, || Place::State, &object.foreign);
    written
        .probe
        .iter()
        .for_each(|probe| keep(&mut notes, || Place::Probe, &probe.foreign));
    let probe = written.probe.map(|probe| point(probe.known)).transpose();
    let probe = probe.map_err(|problem| named().error(StateError::Probe(problem)))?;
    let mut syscalls = Vec::with_capacity(written.syscalls.len().min(syscalls::LIMIT));
    for (index, written) in written.syscalls.iter().enumerate() {
        let locate = |problem| named().entry_error(index, written.name(), problem);
        let entry = entry(written, version).map_err(locate)?;
        if let document::Entry::Rule(rule) = written {
            keep_from_rule(&mut notes, &entry, rule);
        }
        syscalls.push(entry);
    }
    Ok(State {
        name: written.name,
        probe,
        syscalls,
        resources,
        next: written.next,
        notes,
    })
}

fn keep(notes: &mut Notes, place: impl Fn() -> Place, foreign: &Foreign) {
    let placed = foreign
        .iter()
        .map(|(key, value)| ((place(), key.clone()), value.clone()));
    notes.foreign.extend(placed);
}

/// `entry` is what `rule` says, with its conditions still in the file's order.
fn keep_from_rule(notes: &mut Notes, entry: &Entry, rule: &Extended<Rule>) {
    let normalised = || {
        let mut entry = entry.clone();
        entry.normalise();
        entry
    };
    keep(notes, || Place::Entry(normalised()), &rule.foreign);
    if let Entry::Conditional { conditions, .. } = entry {
        for (&condition, written) in conditions.iter().zip(&rule.known.args) {
            keep(
                notes,
                || Place::Condition(normalised(), condition),
                &written.foreign,
            );
        }
    }
}

fn event(probe: Probe) -> Result<Point, PointError> {
    match (probe.read, probe.exec) {
        _ if probe.symbol.is_some() || probe.address.is_some() || probe.syscall.is_some() => {
            Err(PointError::NotOneKind)
        }
        _ if probe.path.is_some() || probe.offset.is_some() => Err(PointError::StrayKey),
        (Some(peer), None) => Ok(Point::Read(ReadPoint {
            program: probe.program,
            workers_only: probe.role.is_some(),
            ..Point::from_peer(&peer)?
        })),
        (None, Some(name)) => Ok(Point::Exec(name)),
        _ => Err(PointError::NotOneKind),
    }
}

fn point(probe: Probe) -> Result<Point, PointError> {
    if probe.read.is_none() && (probe.program.is_some() || probe.role.is_some()) {
        return Err(PointError::StrayKey);
    }
    if probe.read.is_some() || probe.exec.is_some() {
        return event(probe);
    }
    let unsigned = |Number(number)| {
        u64::try_from(number).map_err(|_| PointError::BadNumber(number.to_string().into()))
    };
    let offset = probe.offset.map_or(Ok(0), unsigned)?;
    match (probe.symbol, probe.address, probe.syscall) {
        (Some(symbol), None, None) => Ok(Point::Symbol {
            path: probe.path.map(Into::into),
            symbol,
            offset,
        }),
        (None, ..) if offset != 0 => Err(PointError::OffsetWithoutSymbol),
        (None, Some(address), None) => Ok(Point::Address {
            path: probe.path.ok_or(PointError::AddressWithoutPath)?.into(),
            address: unsigned(address)?,
        }),
        (None, None, Some(_)) if probe.path.is_some() => Err(PointError::SyscallWithPath),
        (None, None, Some(name)) => Ok(Point::Syscall(syscalls::parse(&name)?)),
        _ => Err(PointError::NotOneKind),
    }
}

fn entry(written: &document::Entry, version: Version) -> Result<Entry, EntryError> {
    let plain = match written.name() {
        group if group.starts_with('@') => {
            // One of a later version gets a message of its own.
            let later = |error| Group::parse(group, Version::Two).or(Err(error));
            Entry::Group(Group::parse(group, version).or_else(later)?)
        }
        name => Entry::Call(syscalls::parse(name)?),
    };
    let document::Entry::Rule(rule) = written else {
        return Ok(plain);
    };
    let Rule { args, errno, .. } = &rule.known;
    match (plain.number(), &args[..], errno) {
        (_, [], None) => Ok(plain),
        (None, ..) => Err(EntryError::QualifiedGroup),
        (Some(number), [], Some(written)) => Ok(Entry::Errno {
            number,
            errno: self::errno(written)?,
        }),
        (Some(number), args, None) => Ok(Entry::Conditional {
            number,
            conditions: args
                .iter()
                .map(|it| condition(&it.known))
                .collect::<Result<_, _>>()?,
        }),
        (Some(_), _, Some(_)) => Err(EntryError::ArgsWithErrno),
    }
}

fn errno(written: &Scalar) -> Result<u16, EntryError> {
    match written {
        Scalar::Integer(number) => u16::try_from(number.0).or(Err(EntryError::ErrnoOutOfRange)),
        Scalar::Word(name) => Ok(parse_errno(name)?),
    }
}

fn condition(written: &Argument) -> Result<Condition, EntryError> {
    let width = match written.width {
        Some(32) => Width::Bits32,
        Some(64) | None => Width::Bits64,
        Some(other) => return Err(EntryError::UnknownWidth(other)),
    };
    // What other seccomp tools call "eq" with a mask.
    let op = if written.op.eq_ignore_ascii_case("masked_eq") {
        written
            .mask
            .map(|_| Op::Eq)
            .ok_or(EntryError::MissingMask)?
    } else {
        written.op.parse()?
    };
    Ok(Condition {
        index: u8::try_from(written.index).or(Err(EntryError::NoSuchArgument(written.index)))?,
        op,
        value: entry::fit(width, written.value.0)?,
        mask: written
            .mask
            .map(|mask| entry::fit(width, mask.0))
            .transpose()?,
        width,
    })
}
