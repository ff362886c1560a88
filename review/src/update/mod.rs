//! From a violation log to a wider policy.
//!
//! `tally` sums up the log against the policy, and `widen` decides what to add for it.

mod outcome;
mod tally;
mod widen;

use std::collections::BTreeSet;
use std::io::BufRead;

use syscomb_policy::{Entry, Policy};

pub use self::outcome::{
    Addition, Evidence, Grant, Reason, Update, UpdateError, Withheld, WithheldReason,
};
use self::tally::Tally;
use crate::Diff;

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
