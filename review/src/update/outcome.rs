//! What an update adds, what it withholds, and why.

use syscomb_policy::{Access, Entry, Policy, PolicyError, Target};
use thiserror::Error;

use crate::log::LogError;

#[derive(Debug)]
pub struct Update {
    /// The policy with all the additions. Its states have the ids that they had.
    pub policy: Policy,
    pub additions: Vec<Addition>,
    pub withheld: Vec<Withheld>,
    /// How many lines of the log were violations.
    pub violations: u64,
    /// On the choice of folders.
    pub remarks: Vec<String>,
    /// For each log, what the reader should know about it, as printable sentences.
    pub warnings: Vec<Vec<String>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Addition {
    pub state: usize,
    pub grant: Grant,
    pub reason: Reason,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Grant {
    Entry(Entry),
    Edge(usize),
    Resource(Access, Target),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reason {
    Logged(Evidence),
    /// The logged call cannot work everywhere without it.
    NeededBy(&'static str),
    Companion,
    /// It does the job of this logged call.
    SiblingOf(&'static str),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    pub count: u64,
    /// The first log and line that report it, and that line's site.
    pub log: usize,
    pub line: u64,
    pub site: String,
}

/// Something in the log that stays refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Withheld {
    pub state: usize,
    /// Printable.
    pub subject: String,
    pub reason: WithheldReason,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, PartialOrd, Ord)]
pub enum WithheldReason {
    #[error("no policy can allow a 32-bit or x32 call")]
    OtherAbi,
    #[error("this version of syscomb knows no such syscall")]
    Unknown,
    #[error("the start state has no point, so no thread can enter it")]
    EdgeToStart,
    #[error("an errno entry refuses it on purpose")]
    Errno,
    #[error("it would bypass the entries for clone, on which libc falls back")]
    RestrictedClone,
    #[error(
        "the policy has conditions on it, and the log's arguments are missing, are addresses or \
         vary too much to become conditions; edit the entry"
    )]
    Conditions,
    #[error("one update takes only so many; run it again")]
    TooMany,
    #[error("no rule is safe for it")]
    NoSafeRule,
}

#[derive(Debug, Error)]
pub enum UpdateError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(
        "line {line}: the policy has no state {state}, so the log is from another policy or an \
         earlier version of this one; run again with a new log, or remove such lines"
    )]
    UnknownState { line: u64, state: String },
    #[error("the additions would make the policy invalid: {0}")]
    Invalid(#[from] PolicyError),
}

impl Evidence {
    /// Who made the call, if the site names one. libc's wrapper says no more than the call's name.
    pub fn caller(&self) -> Option<&str> {
        Some(self.site.split_once(", called from ")?.1)
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        let count = self.count.saturating_add(other.count);
        if self.line == 0 || (other.log, other.line) < (self.log, self.line) {
            self.clone_from(other);
        }
        self.count = count;
    }
}
