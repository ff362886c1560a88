//! From learned states to a policy.

use std::collections::BTreeSet;

use syscomb_collector::Summary;
use syscomb_policy::{Entry, Group, Header, Policy, PolicyError, State, Version};

use super::files::{with_builds, with_path};

pub struct Draft {
    /// The states that were entered.
    pub policy: Policy,
    /// For each state that was tried, its id there.
    pub ids: Vec<Option<usize>>,
}

/// Only their names and points.
pub fn bare_states(policy: &Policy) -> Vec<State> {
    let bare = |state: &State| State {
        name: state.name.clone(),
        probe: state.probe.clone(),
        ..State::default()
    };
    Vec::from_iter(policy.states().iter().map(bare))
}

/// What the command runs under: the points of `given`, and the calls that need no learning.
pub fn skeleton(given: &Policy) -> Result<Policy, PolicyError> {
    let mut states = bare_states(given);
    for state in states
        .iter_mut()
        .filter(|_| given.version() == Version::Two)
    {
        state.syscalls.push(Entry::Group(Group::Baseline));
    }
    Policy::new(given.header(), states)
}

impl Draft {
    pub fn new(
        header: Header,
        tried: Vec<State>,
        together: Vec<Vec<usize>>,
        summary: &Summary,
    ) -> Result<Draft, PolicyError> {
        let targets = tried.iter().flat_map(|state| &state.next);
        let entered = BTreeSet::from_iter(targets.copied().chain([0]));
        let ids =
            Vec::from_iter((0..tried.len()).map(|id| entered.iter().position(|&it| it == id)));
        let renumber = |old: &[usize]| Vec::from_iter(old.iter().filter_map(|&id| *ids.get(id)?));
        let states = entered.iter().map(|&id| State {
            next: renumber(&tried[id].next),
            ..tried[id].clone()
        });
        let mut policy = Policy::new(header, states.collect())?;
        // A lost event may have been the one that named a second object.
        for (id, objects) in ids
            .iter()
            .zip(&summary.fired)
            .filter(|_| summary.lost_events == 0)
        {
            if let (Some(id), [object]) = (*id, &Vec::from_iter(objects)[..]) {
                policy = with_path(&policy, id, object).unwrap_or(policy);
            }
        }
        let together = together.iter().map(|set| renumber(set));
        Ok(Draft {
            policy: with_builds(policy).with_together(together.collect())?,
            ids,
        })
    }
}
