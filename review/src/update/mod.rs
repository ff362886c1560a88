//! From a violation log to a wider policy.
//!
//! `tally` sums up the log against the policy, and `widen` decides what to add for it.

mod outcome;
mod resources;
mod tally;
mod widen;

use std::collections::BTreeSet;
use std::io::BufRead;

use syscomb_policy::{Entry, Policy};

pub use self::outcome::{
    Addition, Evidence, Grant, Reason, Update, UpdateError, Withheld, WithheldReason,
};
use self::tally::{Checker, Tally};
use crate::Diff;

/// Logs that are read one after another. Memory does not grow with their length.
pub struct Logs<'a> {
    checker: Checker<'a>,
    tally: Tally,
}

impl<'a> Logs<'a> {
    pub fn of(policy: &'a Policy) -> Self {
        Logs {
            checker: Checker::new(policy),
            tally: Tally::default(),
        }
    }

    pub fn read(&mut self, log: impl BufRead) -> Result<(), UpdateError> {
        self.tally.read(&self.checker, log)
    }

    /// What the policy needs so that nothing in them is a violation.
    pub fn update(self) -> Result<Update, UpdateError> {
        Ok(widen::widen(self.checker.policy, self.tally)?)
    }
}

impl Update {
    /// For one log.
    pub fn new(policy: &Policy, log: impl BufRead) -> Result<Self, UpdateError> {
        let mut logs = Logs::of(policy);
        logs.read(log)?;
        logs.update()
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
