//! Comparing, widening, measuring and drawing policies.
//!
//! Nothing here writes a file or is linked into the library. Every verdict comes from the policy
//! crate's compiled tables, so what is shown is what is enforced.

#![forbid(unsafe_code)]

mod abilities;
mod cves;
pub mod diagram;
mod diff;
mod html;
pub mod log;
pub mod provenance;
mod report;
mod risk;
mod update;

pub use abilities::{Abilities, Kind, Rating};
pub use diff::{Change, Diff, StateDiff};
pub use html::html;
pub use report::{Condition, Process, Report, StateReport, Surface};
pub use risk::{is_risky, widens_sensitive};
pub use update::{
    Addition, Evidence, Grant, Logs, Reason, Update, UpdateError, Withheld, WithheldReason,
};

use syscomb_policy::Entry;
pub use syscomb_policy::excerpt;

/// A state may be mentioned once for each edge and each set, so a longer name is cut there.
pub const MAX_MENTION: usize = 100;

/// `entries` with each group replaced by what it holds.
fn expanded(entries: &[Entry]) -> Vec<Entry> {
    let expand = |entry: &Entry| match entry {
        Entry::Group(group) => expanded(&group.entries()),
        _ => vec![entry.clone()],
    };
    entries.iter().flat_map(expand).collect()
}
