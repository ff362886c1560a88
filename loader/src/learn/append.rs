//! `--append`: adding a run to the policy that the output file holds.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, bail};
use syscomb_policy::{Access, Entry, Header, Point, Policy, Resources, State, Version};
use syscomb_review::Diff;
use syscomb_session::read_policy;

use super::files::with_builds;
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

/// The start, the states of the file at `path` if that is appended to, and those `named`.
pub fn given_states(
    header: Header,
    named: &[State],
    earlier: Option<&Policy>,
    path: &Path,
) -> anyhow::Result<Policy> {
    let startup = State {
        name: Some("startup".to_owned()),
        ..State::default()
    };
    let named = Policy::new(header, [&[startup], named].concat()).context("--state")?;
    match earlier {
        Some(earlier) => {
            states_to_learn(earlier, &named).with_context(|| format!("cannot append to {path:?}"))
        }
        None => Ok(named),
    }
}

/// The file's states and then the new ones of `named`. Fails now if the merge would fail later.
fn states_to_learn(earlier: &Policy, named: &Policy) -> anyhow::Result<Policy> {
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
    // Only for its points: the file's own limits must not be lost to states that have none.
    let unlimited = named.states().iter().map(|state| State {
        resources: Resources::none(),
        ..state.clone()
    });
    let named = &match named.version() {
        Version::One => named.clone(),
        Version::Two => named.with_states(unlimited.collect())?,
    };
    let given = earlier.merge(named)?;
    earlier.merge(&with_builds(given.clone()))?;
    Ok(given)
}

/// The union, and what to say about it.
pub fn merge(
    earlier: &Policy,
    learned: &Policy,
    sees_files: bool,
) -> anyhow::Result<(Policy, Vec<String>)> {
    let (mut notes, original) = (Vec::new(), earlier);
    let (earlier, learned) = &agree_on_limits(earlier, learned, sees_files, &mut notes)?;
    let union = |learned| {
        earlier
            .merge(learned)
            .context("cannot add this run to the file")
    };
    let whole = union(learned)?;
    let new_state = |id| {
        format!(
            "state {:?} is new, and has the calls of this run only; repeat the earlier runs \
             with --append",
            whole.label(id)
        )
    };
    let new_ids = earlier.states().len()..whole.states().len();
    notes.extend(new_ids.map(new_state));
    let learned = sparing_restrictions(earlier, learned, &whole, &mut notes)?;
    let merged = union(&learned)?;
    notes.extend(outranked(earlier, &merged));
    let gain = |count: fn(&State) -> usize, noun| {
        let total = |policy: &Policy| policy.states().iter().map(count).sum::<usize>();
        counted(total(&merged).saturating_sub(total(original)), noun)
    };
    notes.push(format!(
        "this run adds {}{}, {} and {}",
        gain(|state| state.syscalls.len(), "syscall"),
        if merged.has_resources() {
            format!(
                ", {}",
                gain(|state| state.resources.all().count(), "file or port rule")
            )
        } else {
            String::new()
        },
        gain(|state| state.next.len(), "edge"),
        gain(|_| 1, "state")
    ));
    Ok((merged, notes))
}

/// In a union, a state without a list would undo the other's. But a run that saw no files says
/// nothing of them, and a later state that has no lists at all, as in a shipped policy, takes this run's.
fn agree_on_limits(
    earlier: &Policy,
    learned: &Policy,
    sees_files: bool,
    notes: &mut Vec<String>,
) -> anyhow::Result<(Policy, Policy)> {
    let (mut old, mut new) = (earlier.states().to_vec(), learned.states().to_vec());
    for (new, id) in new.iter_mut().zip(learned.counterparts_in(earlier)) {
        let Some(id) = id else { continue };
        let (old, label) = (&mut old[id], earlier.label(id));
        let is_lost = |access| old.resources.limits(&[access]) && !new.resources.limits(&[access]);
        if !sees_files {
            new.resources = old.resources.clone();
        } else if Access::ALL.into_iter().any(is_lost) {
            notes.push(format!("warning: state {label:?} loses a limit on its files or ports, as this run has none there; --strict keeps it"));
        } else if !old.resources.limits(&Access::ALL)
            && new.resources.limits(&Access::ALL)
            && !matches!(old.probe, None | Some(Point::Exec(_)))
        {
            old.resources = new.resources.clone();
            notes.push(format!("state {label:?} had no files or ports, and is now limited to those of this run; repeat the earlier runs with --append"));
        }
    }
    Ok((earlier.with_states(old)?, learned.with_states(new)?))
}

/// Conditions and errnos are someone's decisions, which learning knows nothing of. So this is
/// `learned` without the calls that would outrank one, in its own state or by back-propagation.
fn sparing_restrictions(
    earlier: &Policy,
    learned: &Policy,
    whole: &Policy,
    notes: &mut Vec<String>,
) -> anyhow::Result<Policy> {
    let mut states = learned.states().to_vec();
    let ids = learned.counterparts_in(whole);
    for (holder, compiled) in earlier.compile().states.iter().enumerate() {
        let own = earlier.states()[holder].syscalls.iter();
        let listed = own
            .filter(|entry| earlier.is_restriction(entry))
            .filter_map(Entry::number);
        let restricted =
            BTreeSet::from_iter(listed.filter(|&number| !compiled.table.always_allows(number)));
        let sources = whole.sources_of(holder);
        for (state, id) in states.iter_mut().zip(&ids) {
            let Some(id) = id.filter(|id| sources.binary_search(id).is_ok()) else {
                continue;
            };
            let calls = &mut state.syscalls;
            for entry in calls.extract_if(.., |entry| {
                entry.number().is_some_and(|it| restricted.contains(&it))
            }) {
                notes.push(format!(
                    "state {:?} keeps its conditions or errno for {}, so state {:?} does \
                     not get that call from this run",
                    whole.label(holder),
                    entry.name(),
                    whole.label(id)
                ));
            }
        }
    }
    Ok(learned.with_states(states)?)
}

/// What `@exec` or a new edge overrides, which the run cannot be repeated without.
fn outranked(earlier: &Policy, merged: &Policy) -> Vec<String> {
    let mut warnings = Vec::new();
    for state in Diff::between(earlier, merged).states {
        let Some(id) = state.before else { continue };
        let is_own = |entry: &&Entry| earlier.states()[id].syscalls.binary_search(entry).is_ok();
        warnings.extend(state.lifted().into_iter().filter(is_own).map(|entry| {
            format!(
                "warning: in state {:?}, \"{entry}\" no longer holds: an exec or a new edge of \
                 this run outranks it",
                earlier.label(id)
            )
        }));
    }
    warnings
}
