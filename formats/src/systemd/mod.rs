//! The seccomp settings of systemd units.

mod drop_ins;
mod export;
mod families;
mod filter;
mod keys;
mod namespaces;
mod restrictions;
mod unit;

use std::path::Path;

use anyhow::{Result, ensure};
use syscomb_policy::Policy;

pub use export::{Conditions, export};

use crate::names::Names;
use crate::rules::Outcome;
use crate::{Converted, Inputs, Unknown};

/// Reads a unit with its drop-ins, or what `systemctl cat` prints.
pub fn import(inputs: &mut Inputs, path: &Path, unknown: Unknown) -> Result<Converted<Policy>> {
    let (mut filter, mut names) = (filter::Filter::default(), Names::new(unknown));
    let mut restrictions = restrictions::Restrictions::default();
    let mut is_exempt = false;
    let mut notes = unit::read(inputs, path, unknown, &mut |setting| {
        if setting.key == "ExecStart" {
            let command = setting.value.trim_start_matches(['@', '-', ':', '!', '|']);
            is_exempt = command.starts_with('+');
        }
        filter.read(setting, &mut names)?;
        restrictions.read(setting)
    })?;
    if is_exempt {
        notes.push("systemd filters nothing for this ExecStart=, because of its \"+\"".into());
    }
    notes.extend(restrictions.note());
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
    notes.push(
        "a policy holds nothing of a unit's user, capabilities, mounts, namespaces or cgroup"
            .into(),
    );
    rules.into_policy(notes)
}
