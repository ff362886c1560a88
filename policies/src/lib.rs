//! The policy model, its graph algorithms and its compiler.
//!
//! Data flows one way: JSON becomes a checked [`Policy`], which compiles to one flat [`Table`]
//! per state, from which [`seccomp`] builds the kernel's programs. Every layer reads the same
//! tables, so the layers cannot disagree.

#![forbid(unsafe_code)]

mod builds;
pub mod companions;
mod compile;
mod entries;
mod entry;
mod error;
mod findings;
mod graph;
mod group;
mod input;
mod json;
mod limits;
mod merge;
mod mode;
mod point;
mod policy;
pub mod seccomp;
pub mod syscalls;
mod text;

pub use builds::BuildIndex;
pub use compile::{Compiled, CompiledState};
pub use entries::Entries;
pub use entry::{Entry, errno_name, parse_errno};
pub use error::{EntryError, PointError, PolicyError, StateError, StateName};
pub use findings::{Concern, Finding};
pub use group::Group;
pub use input::{Compressed, decode, decode_stream, refuse_compressed};
pub use limits::{Limit, MAX_BYTES, MAX_CONDITIONAL_ENTRIES, MAX_CONDITIONS, PastLimit};
pub use merge::MergeError;
pub use mode::Mode;
pub use point::Point;
pub use policy::{Policy, State};
pub use syscomb_config::words::UnknownWord;
pub use syscomb_config::{Action, Condition, MAX_STATES, Op, Table, Verdict, Width};
pub use text::{excerpt, printable};

/// The version of the file format, which also fixes what each group holds.
pub const VERSION: u64 = 1;
/// The largest errno that the kernel passes on.
pub const MAX_ERRNO: u16 = 4095;
