//! The provenance graph of an audit record, as W3C PROV-JSON or as DOT.
//!
//! An activity is one process running one program in one state. An entity is a socket address, or
//! a version of a file: each new writer makes another. Names stay as the record spells them.

mod build;
mod export;
mod graph;
mod line;
mod record;
mod summary;

pub use self::graph::Provenance;
pub use self::record::{RecordError, begins_record};
