//! `syscomb diff`

use std::fmt::Display;
use std::path::Path;

use syscomb_policy::{Ability, Access, Entry, Policy, Target};
use syscomb_review::{Change, Diff, StateDiff};

use super::printing::{marked, quoted, refuse_printing_to};
use super::show::labels;
use crate::console::{self, field, printable};
use crate::failure::{FINDINGS, Failure, Status};
use crate::shipped::read_policy;

pub const EXAMPLES: &str = "\
Examples:
  syscomb diff old.json new.json
  syscomb diff nginx my-nginx.json    # against the shipped policy";

pub fn diff(first: &Path, second: &Path) -> Result<Status, Failure> {
    refuse_printing_to(&[("policy", first), ("policy", second)])?;
    let (first, second) = (read_policy(first)?, read_policy(second)?);
    let diff = Diff::state_by_state(&first, &second);
    let mut text = String::new();
    if let Some((old, new)) = diff.mode {
        text += &format!("mode: {old} -> {new}\n");
    }
    if let Some((old, new)) = diff.scope {
        text += &format!("scope: {old} -> {new}\n");
    }
    for (path, old, new) in &diff.builds {
        text += &format!(
            "build-id of {path:?}: {} -> {}\n",
            or_none(old),
            or_none(new)
        );
    }
    let mut differs = !text.is_empty();
    console::print(text)?;
    for state in diff.states {
        differs = true;
        console::print(describe(&state, &first, &second))?;
    }
    Ok(if differs { FINDINGS } else { 0 })
}

fn describe(state: &StateDiff, first: &Policy, second: &Policy) -> String {
    let mut text = match (state.before, state.after) {
        (Some(_), Some(id)) => format!("state {}:\n", quoted(second, id)),
        (None, Some(id)) => format!("state {} is new:\n", quoted(second, id)),
        (id, None) => format!("state {} is gone:\n", quoted(first, id.unwrap_or_default())),
    };
    if state.after.is_some() {
        let words = |abilities: &[Ability]| {
            Vec::from_iter(abilities.iter().map(|it| it.words().to_owned()))
        };
        text += &fields(
            "abilities",
            words(&state.abilities.gained),
            words(&state.abilities.lost),
        );
    }
    if let (Some((old, new)), Some(_), Some(_)) = (&state.name, state.before, state.after) {
        text += &field("name", &[format!("{} -> {}", or_none(old), or_none(new))]);
    }
    if let Some((old, new)) = &state.point {
        let points: Vec<_> = [old, new]
            .into_iter()
            .flatten()
            .map(ToString::to_string)
            .collect();
        text += &field("point", &[points.join(" -> ")]);
    }
    let (gained, lost) = (
        labels(second, &state.next.gained),
        labels(first, &state.next.lost),
    );
    text += &fields("next", gained, lost);
    text += &entries("own", &state.own);
    text += &fields(
        "may",
        resources(&state.resources.gained),
        resources(&state.resources.lost),
    );
    // All of a state that is gone is lost; its own entries say enough.
    if state.after.is_some() {
        text += &entries("enforced", &state.enforced);
        text += &entries("kernel", &state.kernel);
        text += &fields(
            "runtime",
            words(&state.runtime.gained),
            words(&state.runtime.lost),
        );
    }
    text
}

fn resources(resources: &[(Access, Option<Target>)]) -> Vec<String> {
    let words = |(access, target): &(Access, Option<Target>)| match target {
        Some(target) => printable(&format!("{access} {target}")),
        None => format!("{access} without limit"),
    };
    Vec::from_iter(resources.iter().map(words))
}

fn entries(list: &str, change: &Change<Entry>) -> String {
    fields(list, marked(&change.gained), words(&change.lost))
}

fn fields(list: &str, gained: Vec<String>, lost: Vec<String>) -> String {
    let sides = [("+", gained), ("-", lost)].into_iter();
    let changed = sides.filter(|(_, items)| !items.is_empty());
    changed
        .map(|(sign, items)| field(&format!("{sign} {list}"), &items))
        .collect()
}

fn words(items: &[impl Display]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn or_none(text: &Option<String>) -> String {
    printable(text.as_deref().unwrap_or("none"))
}
