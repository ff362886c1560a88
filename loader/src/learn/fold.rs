//! What was seen, as it would have been with only some of the marks as points.

use std::collections::{BTreeMap, BTreeSet};

use syscomb_events::Mark;

use super::observed::{NodeId, Observed, reachable};

/// What a state with its point at one mark would have seen.
#[derive(Clone, Default)]
pub struct Phase {
    pub nodes: BTreeSet<NodeId>,
    pub calls: BTreeSet<u32>,
    pub next: BTreeSet<Mark>,
}

/// Has a phase for each kept mark that was passed.
pub struct Folded {
    pub phases: BTreeMap<Mark, Phase>,
}

impl Folded {
    /// A thread that passes a mark which is not kept stays in its state. So each node counts for
    /// every kept mark that leads to it through no other. A trail has just one.
    pub fn new(observed: &Observed, kept: &BTreeSet<Mark>) -> Folded {
        let mut folded = Folded {
            phases: BTreeMap::new(),
        };
        for &mark in kept {
            folded.extend(observed, kept, mark, observed.marked(mark));
        }
        folded
    }

    /// Counts `seeds`, and what follows them up to the next kept mark, for the phase of `mark`.
    pub fn extend(
        &mut self,
        observed: &Observed,
        kept: &BTreeSet<Mark>,
        mark: Mark,
        seeds: impl IntoIterator<Item = NodeId>,
    ) {
        for id in observed.spread(seeds, |node| !kept.contains(&node.mark)) {
            let (node, phase) = (&observed.nodes[&id], self.phases.entry(mark).or_default());
            phase.nodes.insert(id);
            phase.calls.extend(&node.calls);
            let next = node.next.iter().map(|to| observed.nodes[to].mark);
            (phase.next).extend(next.filter(|to| *to != mark && kept.contains(to)));
        }
    }

    /// The marks of the phases in which a thread at `node` may be.
    pub fn phases_of(&self, node: NodeId) -> impl Iterator<Item = Mark> {
        let phases = self.phases.iter();
        phases.filter_map(move |(&mark, phase)| phase.nodes.contains(&node).then_some(mark))
    }

    /// The marks that follow `mark` by one edge or more, through those that `may_enter` accepts.
    pub fn after(&self, mark: Mark, may_enter: impl Fn(&Mark) -> bool + Copy) -> BTreeSet<Mark> {
        let next = |from: Mark| {
            let phase = self.phases.get(&from).into_iter();
            phase
                .flat_map(|phase| &phase.next)
                .copied()
                .filter(may_enter)
        };
        reachable(next(mark), next)
    }
}
