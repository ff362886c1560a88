//! What was seen, as a graph. It is copied out of the shared region, which the command could
//! write at will.

use std::collections::{BTreeMap, BTreeSet};

use syscomb_events::{Learned, MAX_TRAILS, Mark, Routine};
use syscomb_policy::syscalls;

pub const START: Mark = Mark::State(0);

/// A state of the skeleton, or a trail. The first is 0.
pub type NodeId = u32;

pub struct Node {
    /// What a thread has passed last when it is here.
    pub mark: Mark,
    pub calls: BTreeSet<u32>,
    pub next: BTreeSet<NodeId>,
    /// How many threads stayed here, where that is known.
    pub threads: u64,
}

pub struct Observed {
    pub nodes: BTreeMap<NodeId, Node>,
    /// Whether the nodes are trails, so that no choice of points blurs what came after what.
    pub has_trails: bool,
    pub routines: Vec<(u16, Routine)>,
    /// Nodes that the threads of one process were at together.
    pub concurrent_states: Vec<Vec<NodeId>>,
    pub unfollowed_execs: u64,
    pub saw_unnamed_calls: bool,
}

impl Observed {
    /// `marks` has one for each state of the skeleton.
    pub fn new(learned: &Learned, marks: &[Mark]) -> Observed {
        let (states, trails) = (of_states(learned, marks), of_trails(learned));
        let kept_trails = !all_calls(&trails).is_empty();
        // Only the library keeps trails, and another layer may have seen more.
        let has_trails = kept_trails
            && !learned.trails.has_overflowed()
            && all_calls(&states).is_subset(&all_calls(&trails));
        let concurrent_states = learned.concurrent_states.all();
        let mut observed = Observed {
            nodes: if has_trails { trails } else { states },
            has_trails,
            routines: learned.routines.all().filter(|_| has_trails).collect(),
            concurrent_states: (concurrent_states.filter(|_| has_trails == kept_trails))
                .unwrap_or_default(),
            unfollowed_execs: learned.unfollowed_execs(),
            saw_unnamed_calls: learned.unnamed_calls() > 0,
        };
        observed.tidy();
        observed
    }

    /// Drops nodes that no thread was at, and what no policy can hold.
    fn tidy(&mut self) {
        let targets = self.nodes.values().flat_map(|node| &node.next);
        let entered: BTreeSet<NodeId> = targets.copied().chain([0]).collect();
        self.nodes
            .retain(|id, node| entered.contains(id) || !node.calls.is_empty());
        let known: BTreeSet<NodeId> = self.nodes.keys().copied().collect();
        for node in self.nodes.values_mut() {
            let is_named = |&call: &u32| syscalls::name(call).is_some();
            self.saw_unnamed_calls |= !node.calls.iter().all(is_named);
            node.calls.retain(is_named);
            node.next.retain(|to| *to != 0 && known.contains(to));
        }
    }

    pub fn calls(&self) -> BTreeSet<u32> {
        all_calls(&self.nodes)
    }

    pub fn select(&self, is_wanted: impl Fn(&Node) -> bool) -> impl Iterator<Item = NodeId> {
        let wanted = self.nodes.iter().filter(move |(_, node)| is_wanted(node));
        wanted.map(|(&id, _)| id)
    }

    pub fn marked(&self, mark: Mark) -> impl Iterator<Item = NodeId> {
        self.select(move |node| node.mark == mark)
    }

    /// `seeds`, and where threads went from there for as long as `may_enter` holds.
    pub fn spread(
        &self,
        seeds: impl IntoIterator<Item = NodeId>,
        may_enter: impl Fn(&Node) -> bool,
    ) -> BTreeSet<NodeId> {
        reachable(seeds, |id| {
            let next = self.nodes[&id].next.iter().copied();
            next.filter(|to| may_enter(&self.nodes[to]))
        })
    }
}

/// `seeds`, and all that `next` leads to from them.
pub fn reachable<T: Copy + Ord, Next: IntoIterator<Item = T>>(
    seeds: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Next,
) -> BTreeSet<T> {
    let mut reached = BTreeSet::new();
    let mut pending = Vec::from_iter(seeds);
    while let Some(item) = pending.pop() {
        if reached.insert(item) {
            pending.extend(next(item));
        }
    }
    reached
}

fn all_calls(nodes: &BTreeMap<NodeId, Node>) -> BTreeSet<u32> {
    let calls = nodes.values().flat_map(|node| &node.calls);
    calls.copied().collect()
}

fn of_states(learned: &Learned, marks: &[Mark]) -> BTreeMap<NodeId, Node> {
    let stayed = (learned.tasks_in_start()).saturating_sub(learned.tasks_left_start());
    let node = |(id, &mark)| {
        let node = Node {
            mark,
            calls: learned.calls(id).collect(),
            next: learned.edges(id).collect(),
            threads: if id == 0 { stayed } else { 0 },
        };
        (id, node)
    };
    (0..).zip(marks).map(node).collect()
}

fn of_trails(learned: &Learned) -> BTreeMap<NodeId, Node> {
    let trails = &learned.trails;
    let node = |id| {
        let node = Node {
            mark: trails.latest(id).or((id == 0).then_some(START))?,
            calls: trails.calls(id).collect(),
            next: BTreeSet::new(),
            threads: trails.threads(id),
        };
        Some((id, node))
    };
    let mut nodes: BTreeMap<_, _> = (0..MAX_TRAILS as NodeId).filter_map(node).collect();
    for (from, to) in trails.steps() {
        if let Some(node) = nodes.get_mut(&from) {
            node.next.insert(to);
        }
    }
    nodes
}
