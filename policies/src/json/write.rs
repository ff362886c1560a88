//! From the model to a file that diffs well.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use super::document::{self, Argument, Number, Probe, Rule, Scalar};
use crate::entry::errno_name;
use crate::{Condition, Entry, Point, Policy, State, VERSION, Width};

impl Policy {
    /// The policy file: sorted by name, one entry a line, with a final newline.
    pub fn to_json(&self) -> String {
        let states = self.states().iter().enumerate().map(state);
        let mut members = vec![member("version", &VERSION), member("mode", &self.mode())];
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
    let mut entries = Vec::from_iter(state.syscalls.iter().map(entry));
    entries.sort_by(|a, b| a.name().cmp(b.name()));
    let entries = block('[', entries.iter().map(one_line), ']', 3);
    let members = [
        Some(member("id", &id)),
        state.name.as_ref().map(|name| member("name", name)),
        (state.probe.as_ref()).map(|point| member("probe", &probe(point))),
        Some(format!("\"syscalls\": {entries}")),
        Some(member("next", &state.next)),
    ];
    block('{', members.into_iter().flatten(), '}', 2)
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
    }
    probe
}

fn entry(entry: &Entry) -> document::Entry<'static> {
    let (args, errno) = match entry {
        Entry::Call(_) | Entry::Group(_) => return document::Entry::Name(entry.name().into()),
        Entry::Conditional { conditions, .. } => (conditions.iter().map(argument).collect(), None),
        Entry::Errno { errno, .. } => match errno_name(*errno) {
            Some(name) => (Vec::new(), Some(Scalar::Word(name.to_owned()))),
            None => (Vec::new(), Some(Scalar::Integer(number(*errno)))),
        },
    };
    let name = entry.name().to_owned();
    document::Entry::Rule(Box::new(Rule { name, args, errno }))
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
