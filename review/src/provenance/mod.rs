//! The provenance graph of an audit record, as W3C PROV-JSON or as DOT.
//!
//! An activity is one process running one program in one state. An entity is a socket address, or
//! a version of a file: each new writer makes another. Names stay as the record spells them.

mod account;
mod build;
mod export;
mod line;
mod record;

use std::collections::BTreeMap;
use std::io::BufRead;

use self::account::Account;
use self::build::Builder;
pub use self::record::{RecordError, begins_record};

/// Seconds since 1970.
type Time = f64;

#[derive(Default)]
pub struct Provenance {
    /// One for each first line, as records may follow each other in a file.
    records: Vec<Account>,
    activities: Vec<Activity>,
    entities: Vec<Entity>,
    edges: BTreeMap<Edge, Occurrences>,
}

struct Activity {
    pid: u32,
    state: String,
    program: String,
    /// As a JSON array, or empty.
    arguments: String,
    start: Time,
    end: Option<Time>,
    threads: u64,
    has_gap: bool,
}

struct Entity {
    is_socket: bool,
    name: String,
    /// As in the record, for a file.
    naming: Option<String>,
    truncated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Activity(usize),
    Entity(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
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
struct Edge {
    relation: Relation,
    from: Node,
    to: Node,
    deed: &'static str,
}

struct Occurrences {
    first: Time,
    count: u64,
}

impl Provenance {
    pub fn read(input: impl BufRead) -> Result<Provenance, RecordError> {
        let mut builder = Builder::default();
        record::read(input, |line| builder.take(line))?;
        Ok(builder.graph)
    }

    /// Why the graph lacks something that happened.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.records.iter().flat_map(Account::warnings)
    }
}
