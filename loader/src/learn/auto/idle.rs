//! An accept that follows a wait comes whenever the first client does. So in another run, what
//! the server did while it was idle may come after that point, and its shutdown before it.

use std::collections::BTreeSet;

use syscomb_events::Mark;
use syscomb_policy::Mode;

use super::landmarks::{ACCEPTS, BIND, EVENT_WAITS, LISTEN};
use super::timeline::makes;
use crate::learn::fold::Folded;
use crate::learn::observed::{Node, NodeId, Observed};

/// Gives the states on both sides of such a point the calls of both.
pub fn allow_for(observed: &Observed, kept: &BTreeSet<Mark>, mode: Mode, folded: &mut Folded) {
    let accepts = ACCEPTS.map(|number| Mark::Call(number as u16));
    for accept in accepts.into_iter().filter(|mark| kept.contains(mark)) {
        let idle = idle_before(observed, kept, accept);
        let phases: BTreeSet<Mark> = idle.iter().flat_map(|&id| folded.phases_of(id)).collect();
        folded.extend(observed, kept, accept, idle);
        // The other mode does this much by itself.
        for phase in phases.into_iter().filter(|_| mode == Mode::LeastPrivilege) {
            folded.extend(observed, kept, phase, observed.marked(accept));
        }
    }
}

/// The waits that are no points, and that lead to `accept` with the set-up over.
fn idle_before(observed: &Observed, kept: &BTreeSet<Mark>, accept: Mark) -> Vec<NodeId> {
    let is_wait = |node: &Node| {
        let mut waits = EVENT_WAITS.iter().map(|&number| Mark::Call(number as u16));
        !kept.contains(&node.mark) && waits.any(|wait| wait == node.mark)
    };
    let is_idle = |&id: &NodeId| {
        let onwards = observed.spread([id], |node| !kept.contains(&node.mark));
        let onwards = || onwards.iter().map(|id| &observed.nodes[id]);
        let mut next = onwards().flat_map(|node| &node.next);
        next.any(|to| observed.nodes[to].mark == accept)
            && !onwards().any(|node| makes(node, &[BIND, LISTEN]))
    };
    observed.select(is_wait).filter(is_idle).collect()
}
