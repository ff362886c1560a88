//! What tolerant learning has seen: a tree, with a branch for each way that a process went.

use std::collections::{BTreeMap, BTreeSet};

use syscomb_config::peer::Read;
use syscomb_events::{Holdings, Manner};
use syscomb_policy::Access;

pub type NodeId = usize;

/// A call, and the class of its arguments.
pub type Need = (u32, [u64; 6]);

/// A place in [`History::uses`].
pub type UseId = usize;

/// A call, or its file or port.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Call(Need),
    Use(UseId),
}

/// As [`syscomb_events::Use`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub access: Access,
    pub path: Vec<u8>,
    pub port: u16,
    pub manner: Manner,
    pub changes_folder: bool,
    pub destination: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Step {
    /// The root, and the first program's start.
    #[default]
    Start,
    Fork,
    Exec,
    /// The state of a named point.
    Point(usize),
    Read(Read),
}

/// The life of some processes, from one step to their next.
#[derive(Default)]
pub struct Node {
    /// Earlier in the list, except for the root's.
    pub parent: NodeId,
    pub step: Step,
    pub program: String,
    /// By the state that the thread was in, each with who wanted it if that is known.
    pub needs: BTreeMap<(usize, Need), Option<String>>,
    /// Likewise by state.
    pub uses: BTreeSet<(usize, UseId)>,
    /// Of a read: what came before it, and may come after it in another run.
    pub credited: BTreeSet<Item>,
    /// Of a read.
    pub holdings: Holdings,
    pub opens_to_append: bool,
    /// Whether a process ended here, once some process had met a peer.
    pub is_stayed_in: bool,
}

#[derive(Default)]
pub struct History {
    /// The first is the root.
    pub nodes: Vec<Node>,
    pub uses: Vec<Use>,
    /// The names that were made or removed.
    pub changed: BTreeSet<Vec<u8>>,
    pub has_listened: bool,
    pub has_hangup: bool,
    /// The calls that were answered with ENOSYS.
    pub refused: BTreeSet<u32>,
    /// Whether some processes went more ways than there is room for.
    pub has_overflowed: bool,
}

impl History {
    /// The node, and then its ancestors.
    pub fn path(&self, id: NodeId) -> impl Iterator<Item = &Node> {
        self.ids_of_path(id).map(|id| &self.nodes[id])
    }

    pub fn ids_of_path(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| (id != 0).then(|| self.nodes[id].parent))
    }

    /// The fork that made its process, or the root.
    pub fn birth_of(&self, id: NodeId) -> NodeId {
        self.ids_of_path(id)
            .find(|&id| self.nodes[id].step == Step::Fork)
            .unwrap_or(0)
    }

    pub fn reads(&self) -> impl Iterator<Item = (NodeId, Read)> + Clone {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter_map(|(id, node)| match node.step {
            Step::Read(read) => Some((id, read)),
            _ => None,
        })
    }
}
