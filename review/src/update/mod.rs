//! From a violation log to a wider policy.
//!
//! `tally` sums up the log against the policy, and `widen` decides what to add for it.

mod tally;
mod widen;

use std::collections::BTreeSet;
use std::io::BufRead;

use syscomb_policy::{Entry, Policy, PolicyError};
use thiserror::Error;

use self::tally::Tally;
use crate::Diff;
use crate::log::LogError;

#[derive(Debug)]
pub struct Update {
    /// The policy with all the additions. Its states have the ids that they had.
    pub policy: Policy,
    pub additions: Vec<Addition>,
    pub withheld: Vec<Withheld>,
    /// How many lines of the log were violations.
    pub violations: u64,
    /// What the reader should know about the log, as printable sentences.
    pub warnings: Vec<String>,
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
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reason {
    Logged(Evidence),
    /// The logged call cannot work everywhere without it.
    NeededBy(&'static str),
    Companion,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    pub count: u64,
    /// The first line that reports it, and that line's site.
    pub line: u64,
    pub site: String,
}

/// Something in the log that stays refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Withheld {
    pub state: usize,
    /// Printable.
    pub subject: String,
    pub obstacle: Obstacle,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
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

impl Update {
    /// What `policy` needs so that nothing in `log` is a violation. Memory does not grow with
    /// the log's length.
    pub fn new(policy: &Policy, log: impl BufRead) -> Result<Self, UpdateError> {
        Ok(widen::widen(policy, Tally::of(policy, log)?)?)
    }

    /// The same additions on `current`, which someone has meanwhile made of `original`. `None`
    /// if they would mean something else there: in other states, or against new restrictions.
    pub fn rebased(&self, original: &Policy, current: &Policy) -> Option<Policy> {
        let kept = current.states().get(..original.states().len())?;
        let mut pairs = original.states().iter().zip(kept);
        if !pairs.all(|(old, new)| (&old.name, &old.probe) == (&new.name, &new.probe)) {
            return None;
        }
        let rebased = widen::apply(current, &self.additions).ok()?;
        let shown = lifted(original, &self.policy);
        (lifted(current, &rebased).is_subset(&shown)).then_some(rebased)
    }
}

/// The restrictions that no longer hold, by state.
fn lifted(before: &Policy, after: &Policy) -> BTreeSet<(Option<usize>, Entry)> {
    let mut lifted = BTreeSet::new();
    for state in Diff::between(before, after).states {
        let entries = state.lifted().into_iter();
        lifted.extend(entries.map(|entry| (state.before, entry.clone())));
    }
    lifted
}

impl Evidence {
    fn absorb(&mut self, other: &Self) {
        let count = self.count.saturating_add(other.count);
        if self.line == 0 || other.line < self.line {
            self.clone_from(other);
        }
        self.count = count;
    }
}
