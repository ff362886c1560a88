//! The union of two policies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use thiserror::Error;

use crate::builds::{identity, same_file};
use crate::{Limit, Mode, Point, Policy, PolicyError, Resources, Scope, State, StateName, Version};

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum MergeError {
    #[error(
        "the modes differ ({0} and {1}), and either choice would change what one policy \
         allows; give both the same \"mode\""
    )]
    Modes(Mode, Mode),
    #[error(
        "the scopes differ ({0} and {1}), so their states mean different things; learn both in the same way"
    )]
    Scopes(Scope, Scope),
    #[error(
        "the point {point} has no path, so it matches both {first} and {second} of the other \
         policy; give it a \"path\""
    )]
    Ambiguous {
        point: Point,
        first: StateName,
        second: StateName,
    },
    #[error(
        "both have points at an address or offset in {path:?}, but for different builds \
         ({first} and {second}); learn again on one build"
    )]
    Builds {
        path: PathBuf,
        first: String,
        second: String,
    },
    /// Two errnos for one call, or a limit.
    #[error(transparent)]
    Invalid(#[from] PolicyError),
}

impl Policy {
    /// A policy that allows all that either does. States are matched by their points.
    ///
    /// This policy's states keep their ids and names, and the others follow. No entry is dropped,
    /// so a plain entry of one policy outranks the other's conditions or errno for that call.
    pub fn merge(&self, other: &Self) -> Result<Self, MergeError> {
        if self.mode() != other.mode() {
            return Err(MergeError::Modes(self.mode(), other.mode()));
        }
        // Version 1 names no scope, and with one state a scope says nothing.
        for (old, new) in [(self, other), (other, self)] {
            if old.version() == Version::One
                && new.scope() == Scope::Process
                && new.states().len() == 1
            {
                return self.for_threads().merge(&other.for_threads());
            }
        }
        if self.scope() != other.scope() {
            return Err(MergeError::Scopes(self.scope(), other.scope()));
        }
        if self.version() != other.version() {
            return self.upgraded().merge(&other.upgraded());
        }
        self.check_unambiguous(other)?;
        other.check_unambiguous(self)?;

        let mut states = self.states().to_vec();
        let mut new_ids = Vec::new();
        for counterpart in other.counterparts_in(self) {
            new_ids.push(counterpart.unwrap_or(states.len()));
            states.extend(counterpart.is_none().then(|| State {
                resources: Resources::none(),
                ..State::default()
            }));
        }
        for (theirs, &id) in other.states().iter().zip(&new_ids) {
            let ours = &mut states[id];
            ours.syscalls.extend_from_slice(&theirs.syscalls);
            ours.resources.absorb(&theirs.resources);
            ours.notes.absorb(&theirs.notes);
            ours.next.extend(theirs.next.iter().map(|&to| new_ids[to]));
            // A point without a path fires wherever the one with a path does.
            if ours.probe.is_none() || path_of(theirs).is_none() {
                ours.probe.clone_from(&theirs.probe);
            }
        }
        adopt_names(&mut states, other, &new_ids);

        let renumber = |set: &Vec<usize>| set.iter().map(|&id| new_ids[id]).collect();
        let mut together = self.together().to_vec();
        together.extend(other.together().iter().map(renumber));
        let mut merged = self.with_states(states)?.with_together(together)?;
        merged.builds = self.merge_builds(other)?;
        let ours: BTreeSet<_> = self.foreign.iter().map(|(key, _)| key).collect();
        let foreign = other.foreign.iter().filter(|(key, _)| !ours.contains(key));
        merged.foreign.extend(foreign.cloned());
        (Limit::BUILDS.check(merged.builds.len()))
            .and(Limit::EXTRA_KEYS.check(merged.foreign.len()))
            .map_err(PolicyError::from)?;
        Ok(merged)
    }

    /// For each state, the state of `other` that has the same point. No two get the same one.
    /// Equal points are paired first; then those that differ only in the path to one file, or in
    /// having a path at all.
    pub fn counterparts_in(&self, other: &Self) -> Vec<Option<usize>> {
        let equal = |ours: &State| other.states().iter().position(|s| s.probe == ours.probe);
        let mut counterparts: Vec<_> = self.states().iter().map(equal).collect();
        for (id, state) in self.states().iter().enumerate() {
            if counterparts[id].is_none() {
                let mut candidates = other.states_at(state);
                counterparts[id] = candidates.find(|&found| !counterparts.contains(&Some(found)));
            }
        }
        counterparts
    }

    /// The states whose points name the place where `state`'s is.
    fn states_at(&self, state: &State) -> impl Iterator<Item = usize> {
        (1..self.states().len()).filter(|&id| match (&self.states()[id].probe, &state.probe) {
            (Some(ours), Some(theirs)) => same_place(ours, theirs),
            _ => false,
        })
    }

    fn check_unambiguous(&self, other: &Self) -> Result<(), MergeError> {
        for state in self.states().iter().filter(|s| path_of(s).is_none()) {
            let mut matches = other
                .states_at(state)
                .map(|id| other.states()[id].named(id));
            if let (Some(point), Some(first), Some(second)) =
                (state.probe.clone(), matches.next(), matches.next())
            {
                return Err(MergeError::Ambiguous {
                    point,
                    first,
                    second,
                });
            }
        }
        Ok(())
    }

    /// Of two builds of a file, the one that addresses were taken from stays; else the later.
    fn merge_builds(&self, other: &Self) -> Result<BTreeMap<PathBuf, String>, MergeError> {
        let (mut builds, index) = (self.builds.clone(), self.build_index());
        let (we_count_bytes, they_count_bytes) = (self.counts_bytes(), other.counts_bytes());
        for (path, theirs) in &other.builds {
            match index.find(path) {
                Some((_, ours)) if ours != theirs && we_count_bytes(path) => {
                    if they_count_bytes(path) {
                        return Err(MergeError::Builds {
                            path: path.clone(),
                            first: ours.to_owned(),
                            second: theirs.clone(),
                        });
                    }
                }
                known => {
                    let key = known.map_or(path.as_path(), |(key, _)| key);
                    builds.insert(key.to_owned(), theirs.clone());
                }
            }
        }
        Ok(builds)
    }

    /// Tells whether some address or offset may lie in a file.
    fn counts_bytes(&self) -> impl Fn(&Path) -> bool {
        let points = self.states().iter().flat_map(|state| &state.probe);
        let positional = points.filter(|point| point.is_positional());
        let paths: BTreeSet<_> = positional.map(Point::path).collect();
        let files = paths.iter().filter_map(|&path| identity(path?));
        let files: BTreeSet<_> = files.collect();
        move |file| {
            (paths.iter()).any(|path| path.is_none_or(|path| path == file))
                || identity(file).is_some_and(|file| files.contains(&file))
        }
    }
}

fn path_of(state: &State) -> Option<&Path> {
    state.probe.as_ref()?.path()
}

fn same_place(first: &Point, second: &Point) -> bool {
    let (Some(first_path), Some(second_path)) = (first.path(), second.path()) else {
        return first.coincides_with(second);
    };
    let same_spot = match (first, second) {
        (Point::Address { address: one, .. }, Point::Address { address: two, .. }) => one == two,
        _ => first.symbol_and_offset() == second.symbol_and_offset(),
    };
    same_spot && same_file(first_path, second_path)
}

/// Gives each state without a name the one that it has in `other`, with a number if it is taken.
fn adopt_names(states: &mut [State], other: &Policy, new_ids: &[usize]) {
    for (theirs, &id) in other.states().iter().zip(new_ids) {
        let label_of = |(id, state): (usize, &State)| state.name.clone().unwrap_or(id.to_string());
        let others = states.iter().enumerate().filter(|(other, _)| *other != id);
        let taken: Vec<String> = others.map(label_of).collect();
        let wanted = match &theirs.name {
            _ if states[id].name.is_some() => continue,
            Some(name) => name.clone(),
            None if taken.contains(&id.to_string()) => id.to_string(),
            None => continue,
        };
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        let mut candidates = [wanted.clone()].into_iter().chain(numbered);
        states[id].name = candidates.find(|name| !taken.contains(name));
    }
}
