//! From entries to a table, and back.

use crate::syscalls::{self, LIMIT};
use crate::{Entry, Table};

pub trait Entries {
    /// The table of checked `entries`, with the calls that are always allowed.
    fn of(entries: &[Entry]) -> Self;

    /// This table, and what the checked `entries` allow besides.
    fn with(&self, entries: &[Entry]) -> Self;

    /// Plain calls, conditional ones, then errnos. Groups are expanded.
    fn entries(&self) -> impl Iterator<Item = Entry>;
}

impl Entries for Table {
    fn of(entries: &[Entry]) -> Table {
        let mut calls = syscalls::ALWAYS_ALLOWED.to_vec();
        let (mut conditionals, mut errnos) = (Vec::new(), Vec::new());
        let mut add = |entry: &Entry| match entry {
            Entry::Call(number) => calls.push(*number),
            Entry::Conditional { number, conditions } => {
                conditionals.push((*number, conditions[..].into()));
            }
            Entry::Errno { number, errno } => errnos.push((*number, *errno)),
            Entry::Group(_) => unreachable!("a group's entries name no group"),
        };
        // Groups come last, so that a state's own errno for a call outranks a group's.
        let mut groups = Vec::new();
        for entry in entries {
            match entry {
                Entry::Group(group) => groups.extend(group.entries()),
                _ => add(entry),
            }
        }
        groups.iter().for_each(add);
        Table::new(calls, conditionals, errnos)
    }

    fn with(&self, entries: &[Entry]) -> Table {
        let mut table = self.clone();
        table.absorb(&Table::of(entries));
        table
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let calls = (0..LIMIT as u32).filter(|&number| self.always_allows(number));
        let conditionals = (0..LIMIT as u32).flat_map(|number| {
            let alternatives = self.alternatives(number).map(<[_]>::to_vec);
            alternatives.map(move |conditions| Entry::Conditional { number, conditions })
        });
        let errnos = self.errnos().iter();
        calls
            .map(Entry::Call)
            .chain(conditionals)
            .chain(errnos.map(|&(number, errno)| Entry::Errno { number, errno }))
    }
}
