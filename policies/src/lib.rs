//! The policy model, its graph algorithms and its compiler.
//!
//! Data flows one way: JSON becomes a checked [`Policy`], which compiles to one flat [`Table`]
//! per state, from which [`seccomp`] builds the kernel's programs. Every layer reads the same
//! tables, so the layers cannot disagree.

#![forbid(unsafe_code)]

mod abilities;
mod builds;
pub mod companions;
mod compile;
mod entries;
mod entry;
mod error;
pub mod families;
mod findings;
pub mod folders;
mod graph;
mod group;
mod header;
mod input;
mod json;
mod landlock;
mod limits;
mod merge;
mod notes;
mod point;
mod policy;
mod resources;
mod satisfy;
pub mod seccomp;
pub mod syscalls;
mod text;

pub use abilities::{Ability, Level, Way};
pub use builds::BuildIndex;
pub use compile::{Compiled, CompiledState};
pub use entries::Entries;
pub use entry::{Entry, errno_name, parse_errno};
pub use error::{EntryError, PointError, PolicyError, StateError, StateName};
pub use findings::{Concern, Finding};
pub use group::Group;
pub use header::{Header, Mode, Scope, Version};
pub use input::{Compressed, decode, decode_stream, refuse_compressed};
pub use landlock::beyond_landlock;
pub use limits::{Limit, MAX_BYTES, MAX_CONDITIONAL_ENTRIES, MAX_CONDITIONS, PastLimit};
pub use merge::MergeError;
pub use notes::Notes;
pub use point::Point;
pub use policy::{Policy, State};
pub use resources::{Resources, Target, list_targets};
pub use syscomb_config::classes::class_bits;
pub use syscomb_config::peer::ReadPoint;
pub use syscomb_config::resources::{self as paths, Access};
pub use syscomb_config::words::UnknownWord;
pub use syscomb_config::{Action, Condition, MAX_STATES, Op, Table, Verdict, Width};
pub use text::{excerpt, printable};

/// The largest errno that the kernel passes on.
pub const MAX_ERRNO: u16 = 4095;
