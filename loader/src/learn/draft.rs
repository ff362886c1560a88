//! From what was observed to a policy.

use std::collections::{BTreeMap, BTreeSet};

use syscomb_collector::Summary;
use syscomb_events::Mark;
use syscomb_policy::{Policy, PolicyError, State, companions};

use super::auto::{Choice, idle};
use super::files::{with_builds, with_path};
use super::fold::Folded;
use super::observed::Observed;
use super::skeleton::unused_name;

pub struct Draft {
    /// The states that were entered.
    pub policy: Policy,
    /// One for each of them.
    pub marks: Vec<Mark>,
    pub folded: Folded,
}

impl Draft {
    pub fn new(
        given: &Policy,
        observed: &Observed,
        choice: &Choice,
        summary: &Summary,
    ) -> Result<Draft, PolicyError> {
        let mut folded = Folded::new(observed, &choice.kept);
        idle::allow_for(observed, &choice.kept, given.mode(), &mut folded);

        let mut states = given.states().to_vec();
        let mut marks: Vec<_> = (0..states.len() as u16).map(Mark::State).collect();
        for chosen in &choice.chosen {
            marks.push(chosen.mark);
            states.push(State {
                name: Some(unused_name(&chosen.name, &states)),
                probe: Some(chosen.point.clone()),
                ..State::default()
            });
        }
        let (marks, mut states): (Vec<_>, Vec<_>) = (marks.into_iter().zip(states))
            .filter(|(mark, _)| folded.phases.contains_key(mark))
            .unzip();

        let ids: BTreeMap<Mark, usize> = marks.iter().copied().zip(0..).collect();
        let anywhere = observed.calls();
        for (mark, state) in marks.iter().zip(&mut states) {
            let phase = &folded.phases[mark];
            state.syscalls = companions::entries(&phase.calls, &anywhere);
            state.next = phase.next.iter().map(|to| ids[to]).collect();
        }

        let mut policy = Policy::new(given.mode(), states)?;
        // A lost event may have been the one that named a second object.
        for (id, mark) in marks
            .iter()
            .enumerate()
            .filter(|_| summary.lost_events == 0)
        {
            if let Mark::State(given_id) = *mark
                && let [object] = Vec::from_iter(&summary.fired[usize::from(given_id)])[..]
            {
                policy = with_path(&policy, id, object).unwrap_or(policy);
            }
        }
        let policy = with_builds(policy).with_together(together(observed, &folded, &ids))?;
        Ok(Draft {
            policy,
            marks,
            folded,
        })
    }

    pub fn id_of(&self, mark: Mark) -> Option<usize> {
        self.marks.iter().position(|&known| known == mark)
    }
}

/// The largest sets of states that the threads of one process held at once.
fn together(observed: &Observed, folded: &Folded, ids: &BTreeMap<Mark, usize>) -> Vec<Vec<usize>> {
    let states = |nodes: &Vec<u32>| -> BTreeSet<usize> {
        let phases = nodes.iter().flat_map(|&node| folded.phases_of(node));
        phases.map(|mark| ids[&mark]).collect()
    };
    let sets: BTreeSet<_> = observed.concurrent_states.iter().map(states).collect();
    let is_largest = |set: &&BTreeSet<usize>| {
        set.len() > 1
            && !sets
                .iter()
                .any(|other| other != *set && other.is_superset(set))
    };
    let largest = sets.iter().filter(is_largest);
    largest.map(|set| set.iter().copied().collect()).collect()
}
