//! The states of single threads, at the points that the user has named.

use std::collections::BTreeSet;

use syscomb_events::Learned;
use syscomb_policy::{Policy, State, companions, syscalls};

use super::draft::bare_states;
use super::history::History;
use super::needs::{Needs, Reason};

/// With the calls that were seen, or else with what a tolerant `history` needs.
pub fn states(given: &Policy, learned: &Learned, history: Option<&History>) -> Vec<State> {
    let mut states = bare_states(given);
    let count = states.len();
    let calls = |id: usize| {
        BTreeSet::from_iter(
            learned
                .calls(id as u32)
                .filter(|&it| syscalls::name(it).is_some()),
        )
    };
    let anywhere = (0..count).flat_map(calls).collect();
    for (id, state) in states.iter_mut().enumerate() {
        let edges = learned.edges(id as u32).map(|to| to as usize);
        state
            .next
            .extend(edges.filter(|&to| (1..count).contains(&to) && to != id));
        match history {
            Some(history) => list_needs(state, id, history),
            None => state.syscalls = companions::entries(&calls(id), &anywhere),
        }
    }
    states
}

fn list_needs(state: &mut State, id: usize, history: &History) {
    let mut needs = Needs::default();
    for node in &history.nodes {
        for (&(_, need), caller) in node.needs.iter().filter(|(key, _)| key.0 == id) {
            needs.add(need, Reason::seen(caller));
            state
                .notes
                .processes
                .extend(Some(node.program.clone()).filter(|name| !name.is_empty()));
        }
    }
    needs.write_to(state);
}

/// The largest sets of states that the threads of one process held at once.
pub fn together(learned: &Learned) -> Vec<Vec<usize>> {
    let sets = learned
        .concurrent_states
        .all()
        .unwrap_or_default()
        .into_iter();
    let sets = BTreeSet::from_iter(
        sets.map(|set| BTreeSet::from_iter(set.into_iter().map(|id| id as usize))),
    );
    let is_largest = |set: &&BTreeSet<usize>| {
        set.len() > 1
            && !sets
                .iter()
                .any(|other| other != *set && other.is_superset(set))
    };
    Vec::from_iter(
        sets.iter()
            .filter(is_largest)
            .map(|set| set.iter().copied().collect()),
    )
}
