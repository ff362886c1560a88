//! Which of the things that were seen belong to a server's set-up.

use std::collections::BTreeSet;

use syscomb_events::Mark;

use super::landmarks::{ACCEPTS, BIND, LISTEN};
use crate::learn::observed::{Node, NodeId, Observed};

pub struct Timeline<'a> {
    pub observed: &'a Observed,
    /// Where threads were before they, or their ancestors, accepted a connection.
    before_accept: BTreeSet<NodeId>,
    after_opening: BTreeSet<NodeId>,
}

impl<'a> Timeline<'a> {
    pub fn new(observed: &'a Observed) -> Timeline<'a> {
        let openings = observed.select(|node| opens(observed, node));
        Timeline {
            observed,
            before_accept: observed.spread([0], |node| !accepts(node)),
            after_opening: observed.spread(openings, |_| true),
        }
    }

    pub fn has_accepted(&self) -> bool {
        self.observed.nodes.values().any(accepts)
    }

    pub fn is_of_a_server(&self) -> bool {
        self.has_accepted() || !self.after_opening.is_empty()
    }

    /// Whether a thread at `id` has a socket to serve. One that it inherited shows by an accept.
    pub fn has_socket(&self, id: NodeId) -> bool {
        let later = || self.observed.spread([id], |_| true).into_iter();
        self.after_opening.contains(&id) || later().any(|id| accepts(&self.observed.nodes[&id]))
    }

    /// Whether a thread made one of `calls` between `mark` and its first accept. What comes after
    /// that is serving, or a reload.
    pub fn set_up_goes_on(&self, mark: Mark, calls: &[u32]) -> bool {
        self.set_up_after(mark).any(|node| makes(node, calls))
    }

    /// Like [`Self::set_up_goes_on`], for a socket that is opened to clients.
    pub fn opens_socket_after(&self, mark: Mark) -> bool {
        (self.set_up_after(mark)).any(|node| opens(self.observed, node))
    }

    fn set_up_after(&self, mark: Mark) -> impl Iterator<Item = &Node> {
        let passes = (self.observed.marked(mark)).filter(|id| self.before_accept.contains(id));
        let after = self.observed.spread(passes, |node| !accepts(node));
        after.into_iter().map(|id| &self.observed.nodes[&id])
    }
}

pub fn makes(node: &Node, calls: &[u32]) -> bool {
    calls.iter().any(|call| node.calls.contains(call))
}

fn accepts(node: &Node) -> bool {
    makes(node, &ACCEPTS)
}

/// On a trail, the `bind` of a netlink socket leaves no mark.
fn opens(observed: &Observed, node: &Node) -> bool {
    let binds = match observed.has_trails {
        true => node.mark == Mark::Call(BIND as u16),
        false => makes(node, &[BIND]),
    };
    binds || makes(node, &[LISTEN])
}
