//! From what a state needs to its entries, and to the notes that say why.

use std::collections::BTreeMap;

use syscomb_policy::{Ability, Entries, Entry, Group, State, Table, families};

use super::history::Need;

/// Of two reasons for one need, the earlier here is given.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// By whom.
    SeenFrom(String),
    Seen,
    /// It came before the first peer, and may come after it.
    Credited(Option<String>),
    /// What the process held, in words.
    Held(&'static str),
}

#[derive(Clone, Default)]
pub struct Needs(BTreeMap<Need, Reason>);

impl Reason {
    pub fn seen(caller: &Option<String>) -> Reason {
        caller.clone().map_or(Reason::Seen, Reason::SeenFrom)
    }

    fn words(&self, call: &str) -> String {
        match self {
            Reason::SeenFrom(caller) => format!("training saw {call} from {caller}"),
            Reason::Seen | Reason::Credited(None) => format!("training saw {call}"),
            Reason::Credited(Some(caller)) => {
                format!("training saw {call} from {caller}, while it waited for a peer")
            }
            Reason::Held(what) => format!("in training it {what}"),
        }
    }
}

impl Needs {
    pub fn add(&mut self, need: Need, reason: Reason) {
        let known = self.0.entry(need).or_insert(reason.clone());
        *known = reason.min(known.clone());
    }

    pub fn absorb(&mut self, other: &Needs) {
        other
            .0
            .iter()
            .for_each(|(&need, reason)| self.add(need, reason.clone()));
    }

    /// Lists them in `state`, beside its groups and `@baseline`.
    pub fn write_to(&self, state: &mut State) {
        state.syscalls.push(Entry::Group(Group::Baseline));
        // First, as it covers what the guard sees the dynamic loader do.
        let execs =
            |&(number, _): &Need| [libc::SYS_execve, libc::SYS_execveat].contains(&number.into());
        state.syscalls.extend(
            self.0
                .keys()
                .any(execs)
                .then_some(Entry::Group(Group::Exec)),
        );
        let given = Table::of(&state.syscalls);
        let mut needs = Vec::from_iter(&self.0);
        needs.sort_by_key(|&(_, reason)| reason);
        for (&(number, class), reason) in needs
            .into_iter()
            .filter(|((number, _), _)| !given.always_allows(*number))
        {
            let (mut entries, name) = (
                families::entries(number, &class),
                Entry::Call(number).name(),
            );

            state.syscalls.extend_from_slice(&entries);
            entries.retain(|entry| entry.number().is_some());
            let mut keys =
                Vec::from_iter(Ability::opened_by(&Table::of(&entries)).map(Ability::as_str));
            keys.extend(keys.is_empty().then_some(name));
            for key in keys {
                state
                    .notes
                    .seen
                    .entry(key.to_owned())
                    .or_insert_with(|| reason.words(name));
            }
        }
        let all = state.syscalls.clone();
        let in_groups = Table::of(&Vec::from_iter(
            all.iter().filter(|it| it.number().is_none()).cloned(),
        ));
        let is_needless = |entry: &Entry| {
            entry.number().is_some_and(|it| in_groups.always_allows(it))
                || all.iter().any(|other| is_wider(other, entry))
        };
        state.syscalls.retain(|entry| !is_needless(entry));
    }
}

/// Whether `wide` allows all that `narrow` does by testing fewer of the same flags.
fn is_wider(wide: &Entry, narrow: &Entry) -> bool {
    let (
        Entry::Conditional {
            conditions: few, ..
        },
        Entry::Conditional {
            conditions: more, ..
        },
    ) = (wide, narrow)
    else {
        return false;
    };
    let ([few], [more]) = (&few[..], &more[..]) else {
        return false;
    };
    let bits = few.compared_bits();
    wide != narrow
        && wide.number() == narrow.number()
        && bits & !more.compared_bits() == 0
        && more.value & bits == few.value
}
