//! The shape of the state graph.

use crate::{Mode, Policy, State};

impl Policy {
    /// The states that a thread in state `id` can get to, that one included, in id order.
    pub fn reachable_from(&self, id: usize) -> Vec<usize> {
        let mut seen = vec![false; self.states().len()];
        let mut reached = post_order(id, |id| &self.states()[id].next, &mut seen);
        reached.sort_unstable();
        reached
    }

    /// The states whose entries are enforced in state `id`, in id order.
    pub fn sources_of(&self, id: usize) -> Vec<usize> {
        match self.mode() {
            Mode::Seccomp => self.reachable_from(id),
            Mode::LeastPrivilege => vec![id],
        }
    }
}

pub(crate) struct Graph<'a> {
    states: &'a [State],
    previous: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(states: &'a [State]) -> Self {
        let mut previous = vec![Vec::new(); states.len()];
        for (from, state) in states.iter().enumerate() {
            for &to in state.next.iter().filter(|&&to| to != from) {
                previous[to].push(from);
            }
        }
        Self { states, previous }
    }

    /// The other states that have an edge to `id`.
    pub(crate) fn previous(&self, id: usize) -> &[usize] {
        &self.previous[id]
    }

    /// The states that a thread can get to, each after at least one of its predecessors.
    pub(crate) fn reached_from_start(&self) -> Vec<usize> {
        let mut seen = vec![false; self.states.len()];
        let mut reached = post_order(0, |id| &self.states[id].next, &mut seen);
        reached.reverse();
        reached
    }

    /// The strongly connected components (Kosaraju and Sharir), each in id order.
    /// A component comes after every other that it leads to.
    pub(crate) fn components(&self) -> Vec<Vec<usize>> {
        let mut seen = vec![false; self.states.len()];
        let finished: Vec<usize> = (0..self.states.len())
            .flat_map(|root| post_order(root, |id| &self.states[id].next, &mut seen))
            .collect();

        seen.fill(false);
        let mut components = Vec::new();
        for &root in finished.iter().rev() {
            let mut component = post_order(root, |id| self.previous(id), &mut seen);
            if !component.is_empty() {
                component.sort_unstable();
                components.push(component);
            }
        }
        components.reverse();
        components
    }
}

/// The states not yet `seen` that a depth-first search from `root` finds, as it finishes them.
fn post_order<'a>(
    root: usize,
    edges: impl Fn(usize) -> &'a [usize],
    seen: &mut [bool],
) -> Vec<usize> {
    let mut first_visit = |id: usize| !std::mem::replace(&mut seen[id], true);
    let mut finished = Vec::new();
    let mut path = Vec::new();
    if first_visit(root) {
        path.push((root, edges(root).iter()));
    }
    while let Some((id, untried)) = path.last_mut() {
        match untried.find(|&&to| first_visit(to)) {
            Some(&to) => path.push((to, edges(to).iter())),
            None => {
                finished.push(*id);
                path.pop();
            }
        }
    }
    finished
}
