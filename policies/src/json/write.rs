//! From the model to a file that diffs well.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use super::document::{Argument, Number, Probe, Role};
use crate::entry::errno_name;
use crate::notes::Place;
use crate::{Access, Condition, Entry, Notes, Point, Policy, State, Target, Version, Width};

impl Policy {
    /// The policy file: sorted by name, one entry a line, with a final newline.
    pub fn to_json(&self) -> String {
        let states = self.states().iter().enumerate().map(state);
        let mut members = vec![member("version", &(self.version() as u64))];
        if self.version() == Version::Two {
            members.extend([member("arch", &"x86_64"), member("scope", &self.scope())]);
        }
        members.push(member("mode", &self.mode()));
        let foreign = self.foreign.iter();
        members.extend(foreign.map(|(key, value)| format!("{}: {value}", one_line(key))));
        if !self.builds().is_empty() {
            let builds = self.builds().iter();
            let builds = builds.map(|(path, id)| member(&path.to_string_lossy(), id));
            members.push(format!("\"builds\": {}", block('{', builds, '}', 1)));
        }
        if !self.together().is_empty() {
            members.push(member("together", &self.together()));
        }
        members.push(format!("\"states\": {}", block('[', states, ']', 1)));
        block('{', members, '}', 0) + "\n"
    }
}

fn state((id, state): (usize, &State)) -> String {
    let State { notes, .. } = state;
    let mut entries = Vec::from_iter(&state.syscalls);
    entries.sort_by_key(|entry| entry.name());
    let entries = block('[', entries.into_iter().map(|it| entry(it, notes)), ']', 3);
    let seen = notes.seen.iter().map(|(key, text)| member(key, text));
    let point = |point| extended(one_line(&probe(point)), foreign(notes, Place::Probe));
    let members = [
        Some(member("id", &id)),
        state.name.as_ref().map(|name| member("name", name)),
        (state.probe.as_ref()).map(|it| format!("\"probe\": {}", point(it))),
        (!notes.processes.is_empty()).then(|| member("processes", &notes.processes)),
        Some(format!("\"syscalls\": {entries}")),
        lists(
            "files",
            state,
            &Access::OF_FILES,
            foreign(notes, Place::Files),
        ),
        lists(
            "ports",
            state,
            &Access::OF_PORTS,
            foreign(notes, Place::Ports),
        ),
        (!notes.secrets_in.is_empty()).then(|| targets("secrets_in", &notes.secrets_in, 3)),
        (!notes.loads_from.is_empty()).then(|| targets("loads_from", &notes.loads_from, 3)),
        (!notes.seen.is_empty()).then(|| format!("\"seen\": {}", block('{', seen, '}', 3))),
        Some(member("next", &state.next)),
    ];
    let members = members.into_iter().flatten();
    block('{', members.chain(foreign(notes, Place::State)), '}', 2)
}

/// The member `key`, unless all these `accesses` are unlimited.
fn lists(key: &str, state: &State, accesses: &[Access], foreign: Vec<String>) -> Option<String> {
    let list = |&access: &Access| {
        let listed = state
            .resources
            .listed(access)
            .filter(|it| access != Access::List || !it.is_empty())?;
        Some(targets(access.as_str(), listed, 4))
    };
    let members = Vec::from_iter(accesses.iter().filter_map(list).chain(foreign));
    (!members.is_empty()).then(|| format!("\"{key}\": {}", block('{', members, '}', 3)))
}

/// Each path on a line of its own.
fn targets(key: &str, targets: &BTreeSet<Target>, depth: usize) -> String {
    let words = targets.iter().map(Target::to_string);
    match targets.first() {
        Some(Target::Port(_)) => format!("\"{key}\": [{}]", Vec::from_iter(words).join(", ")),
        _ => format!(
            "\"{key}\": {}",
            block('[', words.map(|word| one_line(&word)), ']', depth)
        ),
    }
}

/// The members that other tools have put in that place.
fn foreign(notes: &Notes, place: Place) -> Vec<String> {
    let from_here = notes.foreign.range((place.clone(), String::new())..);
    let here = from_here.take_while(|((found, _), _)| *found == place);
    Vec::from_iter(here.map(|((_, key), value)| format!("{}: {value}", one_line(key))))
}

/// An `object` on one line, with more members.
fn extended(mut object: String, members: Vec<String>) -> String {
    for member in members {
        object.insert_str(object.len() - 1, &format!(", {member}"));
    }
    object
}

fn probe(point: &Point) -> Probe {
    let mut probe = Probe {
        path: point.path().map(|path| path.display().to_string()),
        ..Probe::default()
    };
    match point {
        Point::Symbol { symbol, offset, .. } => {
            probe.symbol = Some(symbol.clone());
            probe.offset = (*offset != 0).then(|| number(*offset));
        }
        Point::Address { address, .. } => probe.address = Some(number(*address)),
        Point::Syscall(call) => probe.syscall = Some(Entry::Call(*call).name().to_owned()),
        Point::Exec(name) => probe.exec = Some(name.clone()),
        Point::Read(point) => {
            probe.read = Some(if point.clients_only { "client" } else { "peer" }.to_owned());
            probe.role = point.workers_only.then_some(Role::Worker);
            probe.program.clone_from(&point.program);
        }
    }
    probe
}

fn entry(entry: &Entry, notes: &Notes) -> String {
    let mut members = match entry {
        Entry::Call(_) | Entry::Group(_) => Vec::new(),
        Entry::Conditional { conditions, .. } => {
            let args = conditions.iter().map(|condition| {
                let place = Place::Condition(entry.clone(), *condition);
                extended(one_line(&argument(condition)), foreign(notes, place))
            });
            vec![format!("\"args\": [{}]", Vec::from_iter(args).join(", "))]
        }
        Entry::Errno { errno, .. } => match errno_name(*errno) {
            Some(name) => vec![member("errno", &name)],
            None => vec![member("errno", errno)],
        },
    };
    members.extend(foreign(notes, Place::Entry(entry.clone())));
    match members.is_empty() {
        true => one_line(&entry.name()),
        false => extended(format!("{{{}}}", member("name", &entry.name())), members),
    }
}

fn argument(condition: &Condition) -> Argument {
    Argument {
        index: condition.index.into(),
        op: condition.op.as_str().to_owned(),
        value: number(condition.value),
        mask: condition.mask.map(number),
        width: (condition.width == Width::Bits32).then_some(32),
    }
}

fn number(value: impl Into<i128>) -> Number {
    Number(value.into())
}

/// An array or object at nesting `depth`, with each item on a line of its own.
fn block(open: char, items: impl IntoIterator<Item = String>, close: char, depth: usize) -> String {
    let margin = "  ".repeat(depth);
    let lines = items.into_iter().map(|item| format!("{margin}  {item}"));
    match lines.collect::<Vec<_>>().join(",\n") {
        lines if lines.is_empty() => format!("{open}{close}"),
        lines => format!("{open}\n{lines}\n{margin}{close}"),
    }
}

fn member(key: &str, value: &impl Serialize) -> String {
    format!("{}: {}", one_line(&key), one_line(value))
}

fn one_line(value: &impl Serialize) -> String {
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), Spaced);
    let written = value.serialize(&mut serializer);
    written.expect("a document has string keys only, and a Vec takes every write");
    String::from_utf8(serializer.into_inner()).expect("JSON is UTF-8")
}

/// One line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
