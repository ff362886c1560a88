//! Nodes and edges.

use std::collections::BTreeMap;

use super::line::Time;
use super::summary::Summary;

#[derive(Default)]
pub struct Provenance {
    /// One for each first line, as records may follow each other in a file.
    pub(super) records: Vec<Summary>,
    pub(super) activities: Vec<Activity>,
    pub(super) entities: Vec<Entity>,
    pub(super) edges: BTreeMap<Edge, Occurrences>,
}

pub(super) struct Activity {
    pub(super) pid: u32,
    pub(super) state: String,
    pub(super) program: String,
    /// As a JSON array, or empty.
    pub(super) arguments: String,
    pub(super) start: Time,
    pub(super) end: Option<Time>,
    pub(super) threads: u64,
    pub(super) has_gap: bool,
}

pub(super) struct Entity {
    pub(super) is_socket: bool,
    pub(super) name: String,
    /// As in the record, for a file.
    pub(super) naming: Option<String>,
    pub(super) truncated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Node {
    Activity(usize),
    Entity(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    Used,
    WasGeneratedBy,
    WasInvalidatedBy,
    WasDerivedFrom,
    WasInformedBy,
    /// For what an activity was refused.
    WasInfluencedBy,
}

/// As in PROV, it points from the effect to the cause.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    pub(super) relation: Relation,
    pub(super) from: Node,
    pub(super) to: Node,
    pub(super) label: &'static str,
}

pub(super) struct Occurrences {
    pub(super) first: Time,
    pub(super) count: u64,
}

impl Provenance {
    /// Why the graph lacks something that happened.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.records.iter().flat_map(Summary::warnings)
    }
}
