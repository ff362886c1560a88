//! `--append`: adding a run to the policy that the output file holds.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, bail};
use syscomb_policy::{Entry, Policy, State};
use syscomb_session::read_policy;

use super::draft::with_builds;
use crate::console::counted;

/// `None` if there is no file yet, or an empty one such as `mktemp` makes.
pub fn read_earlier(path: &Path) -> anyhow::Result<Option<Policy>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(file) if !file.is_file() => {
            bail!("--append needs a regular file, which {path:?} is not")
        }
        Ok(file) if file.len() == 0 => Ok(None),
        _ => Ok(Some(read_policy(path)?)),
    }
}

/// The file's states and then the new ones of `named`. Fails now if the merge would fail later.
pub fn states_to_learn(earlier: &Policy, named: &Policy) -> anyhow::Result<Policy> {
    let counterparts = named.counterparts_in(earlier);
    for (state, counterpart) in named.states().iter().zip(counterparts).skip(1) {
        let mut namesakes = earlier.states().iter();
        if let Some(namesake) = namesakes.find(|other| other.name == state.name)
            && counterpart.is_none()
        {
            let name = namesake.name.as_deref().unwrap_or_default();
            bail!("its state {name:?} has another point; give the new state another name");
        }
    }
    let given = earlier.merge(named)?;
    earlier.merge(&with_builds(given.clone()))?;
    Ok(given)
}

/// The syscalls that must not become points now. The file's states hold what came after them in
/// runs that this one may not repeat. A file without phases is taken as asking for some.
pub fn settled(earlier: &Policy) -> BTreeSet<u32> {
    let has_phases = earlier.states().len() > 1;
    let states = earlier.states().iter().filter(|_| has_phases);
    let entries = states.flat_map(|state| &state.syscalls);
    entries.filter_map(Entry::number).collect()
}

/// The union, and what to say about it. Conditions and errnos are someone's decisions, which
/// learning knows nothing of, so it does not override them.
pub fn merge(earlier: &Policy, learned: &Policy) -> anyhow::Result<(Policy, Vec<String>)> {
    let mut notes = Vec::new();
    let mut states = learned.states().to_vec();
    for (state, counterpart) in states.iter_mut().zip(learned.counterparts_in(earlier)) {
        let Some(id) = counterpart else {
            notes.push(format!(
                "state {:?} is new, and has the calls of this run only; repeat the earlier \
                 runs with --append",
                state.name.as_deref().unwrap_or_default()
            ));
            continue;
        };
        let is_restricted = |entry: &mut Entry| restricts(&earlier.states()[id], entry);
        for entry in state.syscalls.extract_if(.., is_restricted) {
            notes.push(format!(
                "state {:?} keeps its conditions or errno for {entry}, which this run would \
                 have allowed outright",
                earlier.label(id)
            ));
        }
    }
    let merged = earlier.merge(&learned.with_states(states)?);
    let merged = merged.context("cannot add this run to the file")?;
    let gain = |count: fn(&State) -> usize, noun| {
        let total = |policy: &Policy| policy.states().iter().map(count).sum::<usize>();
        counted(total(&merged) - total(earlier), noun)
    };
    notes.push(format!(
        "this run adds {}, {} and {}",
        gain(|state| state.syscalls.len(), "syscall"),
        gain(|state| state.next.len(), "edge"),
        gain(|_| 1, "state")
    ));
    Ok((merged, notes))
}

fn restricts(state: &State, entry: &Entry) -> bool {
    let is_about_it = |own: &Entry| own.number().is_some() && own.number() == entry.number();
    state.syscalls.iter().any(is_about_it) && !state.syscalls.contains(entry)
}
