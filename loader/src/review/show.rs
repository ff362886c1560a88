//! `syscomb show`

use std::collections::BTreeSet;
use std::path::Path;

use syscomb_policy::seccomp::runtime_list;
use syscomb_policy::syscalls::ALWAYS_ALLOWED;
use syscomb_policy::{
    Access, Compiled, Entries, Entry, Group, Mode, Policy, Scope, State, Table, Target,
};
use syscomb_review::{MAX_MENTION, excerpt};

use super::printing::refuse_printing_to;
use crate::console::{self, counted, field, printable};
use crate::failure::{Failure, Status};
use crate::shipped::read_policy;

pub const EXAMPLES: &str = "\
Examples:
  syscomb show app.json
  syscomb show nginx | less";

pub fn show(file: &Path) -> Result<Status, Failure> {
    refuse_printing_to(&[("policy", file)])?;
    let policy = read_policy(file)?;
    let compiled = policy.compile();
    let meaning = match policy.mode() {
        Mode::Seccomp => "a state also allows the calls of every state reachable from it",
        Mode::LeastPrivilege => "a state allows only its own calls",
    };
    let mut text = format!("mode: {} ({meaning})\n", policy.mode());
    if policy.scope() == Scope::Process {
        text += "scope: process (all threads change state at once)\n";
    }
    let always = sorted(ALWAYS_ALLOWED.map(Entry::Call));
    text += &format!("always allowed: {}\n", always.join(", "));
    console::print(text)?;
    // One at a time, since each may repeat the entries of all the others.
    for id in 0..policy.states().len() {
        console::print(describe_state(&policy, &compiled, id))?;
    }
    console::print(
        "\nThe kernel filter also lets through each state's runtime list, which the library \
         needs.\nCode that takes over a thread gets those calls too.\n",
    )?;
    Ok(0)
}

fn describe_state(policy: &Policy, compiled: &Compiled, id: usize) -> String {
    let (state, enforced) = (&policy.states()[id], &compiled.states[id]);
    let name = state
        .name
        .as_deref()
        .map_or(String::new(), |name| format!(" ({})", printable(name)));
    let allowed = counted(enforced.table.numbers().count(), "syscall");
    let mut text = format!("\nstate {id}{name}: {allowed} allowed\n");

    let point = state.probe.as_ref().map(ToString::to_string);
    text += &field(
        "point",
        &[point.unwrap_or_else(|| "the program's entry".to_owned())],
    );
    text += &field("next", &labels(policy, &state.next));
    if !state.notes.processes.is_empty() {
        text += &field(
            "processes",
            &Vec::from_iter(state.notes.processes.iter().map(|it| printable(it))),
        );
    }
    text += &field("own", &sorted(state.syscalls.iter().cloned()));
    for access in Access::ALL {
        let Some(own) = state
            .resources
            .listed(access)
            .filter(|it| access != Access::List || !it.is_empty())
        else {
            continue;
        };
        let words = |target: &Target| printable(&target.to_string());
        let later = enforced
            .resources
            .listed(access)
            .map(|all| Vec::from_iter(all.difference(own).map(|it| words(it) + " (inherited)")));
        let later = later.unwrap_or_else(|| vec!["anything (inherited)".to_owned()]);
        text += &field(
            &format!("may {access}"),
            &Vec::from_iter(own.iter().map(words).chain(later)),
        );
    }
    for (key, note) in &state.notes.seen {
        text += &field("seen", &[printable(&format!("{key}: {note}"))]);
    }

    let mut known: BTreeSet<_> = ALWAYS_ALLOWED.map(Entry::Call).into();
    for entry in &state.syscalls {
        match entry {
            Entry::Group(group) => {
                // It is long, and in every learned state.
                let is_shown =
                    |earlier: &State| *group == Group::Baseline && earlier.syscalls.contains(entry);
                if !policy.states()[..id].iter().any(is_shown) {
                    text += &field(&format!("in {group}"), &sorted(group.entries()));
                }
                known.extend(group.entries());
            }
            _ => known.extend([entry.clone()]),
        }
    }
    let beyond_own = |table: &Table| sorted(table.entries().filter(|entry| !known.contains(entry)));
    text += &match policy.mode() {
        Mode::Seccomp => field("inherited", &beyond_own(&enforced.table)),
        // The interposer refuses these, but the kernel cannot: a later state needs them.
        Mode::LeastPrivilege => field("kernel allows", &beyond_own(&enforced.reachable)),
    };
    if let Some(other) = enforced.pruned_into {
        let other = printable(&policy.label(other));
        text += &field(
            "pruned into",
            &[format!("{other}: entering this state changes nothing")],
        );
    }
    let runtime: Vec<_> = runtime_list(compiled, id)
        .iter()
        .map(ToString::to_string)
        .collect();
    text + &field("runtime list", &runtime)
}

pub fn labels(policy: &Policy, ids: &[usize]) -> Vec<String> {
    let label = |&id: &usize| excerpt(&policy.label(id), MAX_MENTION);
    ids.iter().map(label).collect()
}

fn sorted(entries: impl IntoIterator<Item = Entry>) -> Vec<String> {
    let mut names: Vec<_> = entries.into_iter().map(|entry| entry.to_string()).collect();
    names.sort();
    names
}
