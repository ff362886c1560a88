//! The seccomp settings of systemd units.

mod export;
mod filter;
mod restrictions;
mod unit;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use syscomb_policy::Policy;

pub use export::{Conditions, export};

use crate::names::Names;
use crate::rules::Outcome;
use crate::{Converted, Files, Unknown};

/// Reads a unit with the drop-ins beside it, or what `systemctl cat` prints.
pub fn import(files: &dyn Files, path: &Path, unknown: Unknown) -> Result<Converted<Policy>> {
    let mut notes = Vec::new();
    let settings = unit::settings(files, path, &mut notes)?;
    let (mut filter, mut names) = (filter::Filter::default(), Names::new(unknown));
    let mut restrictions = restrictions::Restrictions::default();
    for setting in &settings {
        let read = filter.read(setting, &mut names);
        let read = read.and_then(|()| restrictions.read(setting));
        read.with_context(|| setting.origin.to_string())?;
    }
    let refusals = restrictions.refusals();
    ensure!(
        filter.is_set() || !refusals.is_empty(),
        "the unit filters no syscall: no [Service] section sets SystemCallFilter= or the like"
    );
    notes.extend(filter.notes());
    notes.extend(names.notes());

    // systemd loads SystemCallFilter= last, so where it refuses a call its answer stands.
    let mut rules = filter.rules()?;
    let mut applied = Vec::new();
    for (call, refusal) in refusals {
        let list = rules.by_call.entry(call).or_default();
        let own = list
            .iter()
            .position(|rule| rule.origin.as_ref() == filter::KEY);
        if own.map_or(rules.default, |own| list[own].outcome) == Outcome::Allow {
            applied.push(format!("{}=", refusal.origin));
            list.insert(own.unwrap_or(list.len()), refusal);
        }
    }
    applied.sort();
    applied.dedup();
    if !applied.is_empty() {
        notes.push(format!("also took the refusals of {}", applied.join(", ")));
    }
    notes
        .push("a policy holds nothing of a unit's user, capabilities, mounts or namespaces".into());
    rules.into_policy(notes)
}
