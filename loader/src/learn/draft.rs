//! From what was observed to a policy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syscomb_collector::Summary;
use syscomb_events::Mark;
use syscomb_policy::{Point, Policy, PolicyError, State, companions};
use syscomb_session::pin_points;
use syscomb_symbols::{HostFiles, build_id};

use super::auto::{Choice, idle};
use super::fold::Folded;
use super::observed::Observed;
use super::outline::unused_name;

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
        let homes = nodes.iter().flat_map(|&node| folded.homes(node));
        homes.map(|mark| ids[&mark]).collect()
    };
    let sets: BTreeSet<_> = observed.gatherings.iter().map(states).collect();
    let is_largest = |set: &&BTreeSet<usize>| {
        set.len() > 1
            && !sets
                .iter()
                .any(|other| other != *set && other.is_superset(set))
    };
    let largest = sets.iter().filter(is_largest);
    largest.map(|set| set.iter().copied().collect()).collect()
}

/// Records the build of each file that a point names, as it is now.
pub fn with_builds(policy: Policy) -> Policy {
    let points = policy.states().iter().flat_map(|state| &state.probe);
    let build = |path: &Path| Some((path.to_owned(), build_id(&HostFiles::open(path).ok()?.0)?));
    let builds: Vec<_> = points.filter_map(Point::path).filter_map(build).collect();
    policy.with_builds(builds)
}

/// Whether `path` will lead to the same file in another run.
pub fn is_lasting(path: &Path) -> bool {
    path.is_absolute() && !path.starts_with("/proc") && path.to_str().is_some()
}

/// Ties a state's point to `object`, unless that would no longer resolve, as for
/// a library that was unpacked to a temporary file.
fn with_path(policy: &Policy, id: usize, object: &Path) -> Option<Policy> {
    let mut states = policy.states().to_vec();
    let Some(Point::Symbol {
        path: path @ None, ..
    }) = &mut states[id].probe
    else {
        return None;
    };
    *path = Some(object.to_owned()).filter(|object| is_lasting(object));
    let tied = Policy::new(policy.mode(), states).ok()?;
    let errors = pin_points(&tied).err().unwrap_or_default();
    errors.iter().all(|error| error.state != id).then_some(tied)
}
