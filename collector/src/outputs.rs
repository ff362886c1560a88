//! What a collector is asked to write, and what it has to tell at the end.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use syscomb_policy::{Action, Policy};

#[derive(Clone, Debug)]
pub struct Outputs {
    /// The policy, and the file to name in advice.
    pub policy: Option<(Policy, PathBuf)>,
    pub action: Action,
    /// The layer that reports violations.
    pub layer: &'static str,
    /// Violations go here as JSON Lines, else to standard error in words.
    pub log: Option<PathBuf>,
    pub trace: Option<TraceOutput>,
    pub stats: Option<PathBuf>,
    pub audit: Option<AuditOutput>,
    pub is_learning: bool,
}

#[derive(Clone, Debug)]
pub struct AuditOutput {
    pub file: PathBuf,
    pub capture: Capture,
    pub audited: Audited,
    /// How early the tasks outside a cgroup are left out, in words.
    pub filtering: Option<String>,
}

/// Where an audit's events are seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture {
    Interposer,
    /// They come from the event source, and the region's calls are passed over.
    Kernel,
}

#[derive(Clone, Debug)]
pub enum Audited {
    Command {
        /// As it is given to `execve`.
        program: PathBuf,
        arguments: Vec<OsString>,
    },
    /// Tasks that were running already, in words.
    Attached(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceOutput {
    /// Standard error if there is none.
    pub file: Option<PathBuf>,
    pub json: bool,
    /// Totals for each syscall in place of the calls.
    pub summary: bool,
}

/// The collector has already said on standard error what was lost, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub lost_events: u64,
    pub lost_lines: u64,
    /// Whether lines are missing from a file or a trace, and not just from the words for the user.
    pub lacks_output: bool,
    /// Execs after which the library was never entered.
    pub unentered_execs: u64,
    /// By state: the objects in which its point resolved.
    pub resolved: Vec<BTreeSet<PathBuf>>,
    /// By state: the objects in which its point fired.
    pub fired: Vec<BTreeSet<PathBuf>>,
}
