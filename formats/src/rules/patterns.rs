//! The values of one argument that meet some conditions, found bit by bit from the top.
//!
//! A comparison is settled by the highest bit in which its two sides differ, so after each bit
//! all that matters is which conditions are still tied.

use std::collections::HashSet;

use syscomb_policy::{Condition, Op};

/// Masked conditions can pose problems of exponential size, so a search gives up after this.
const MOST_STEPS: usize = 20_000;

/// The values for which `value & mask == bits`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pattern {
    pub mask: u64,
    pub bits: u64,
}

/// None if there are more than `most`. `may_step` is told how many conditions each step handles.
pub(super) fn patterns(
    conditions: &[Condition],
    most: usize,
    may_step: &dyn Fn(usize) -> bool,
) -> Option<Vec<Pattern>> {
    let mut search = Search {
        most,
        may_step,
        steps: 0,
        found: Vec::new(),
        dead_ends: HashSet::new(),
    };
    search.descend(64, conditions.to_vec(), Pattern::default())?;
    Some(search.found)
}

struct Search<'a> {
    most: usize,
    may_step: &'a dyn Fn(usize) -> bool,
    steps: usize,
    found: Vec<Pattern>,
    dead_ends: HashSet<(u32, Vec<Key>)>,
}

/// What is left of a tied condition.
type Key = (u8, u64, u64);

impl Search<'_> {
    /// Tries the lowest `remaining` bits, with the higher ones as in `above`.
    fn descend(&mut self, remaining: u32, tied: Vec<Condition>, above: Pattern) -> Option<()> {
        (self.may_step)(tied.len()).then_some(())?;
        let low = u64::MAX.checked_shr(64 - remaining).unwrap_or(0);
        let mut open = Vec::with_capacity(tied.len());
        for condition in tied {
            match fixed_result(&condition, low) {
                Some(true) => {}
                Some(false) => return Some(()),
                None => open.push(condition),
            }
        }
        let relevant = |condition: &Condition| (condition.compared_bits() | condition.value) & low;
        let Some(top) = open.iter().map(relevant).max().and_then(u64::checked_ilog2) else {
            self.found.push(above);
            return (self.found.len() <= self.most).then_some(());
        };
        let key = |each: &Condition| (each.op as u8, each.compared_bits() & low, each.value & low);
        let place = (top, open.iter().map(key).collect());
        if self.dead_ends.contains(&place) {
            return Some(());
        }
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return None;
        }

        let (bit, found_before) = (1 << top, self.found.len());
        let read = open.iter().fold(0, |all, each| all | each.compared_bits()) & bit;
        for choice in [Some(0), (read != 0).then_some(bit)].into_iter().flatten() {
            if let Some(tied) = still_tied(&open, bit, choice) {
                let (mask, bits) = (above.mask | read, above.bits | choice);
                self.descend(top, tied, Pattern { mask, bits })?;
            }
        }
        if self.found.len() == found_before {
            self.dead_ends.insert(place);
        }
        Some(())
    }
}

/// The result of a tied condition, if the `low` bits cannot change it.
fn fixed_result(condition: &Condition, low: u64) -> Option<bool> {
    let (largest, value) = (condition.compared_bits() & low, condition.value & low);
    match condition.op {
        Op::Eq | Op::Ne if largest == 0 => Some(holds(condition.op, 0, value)),
        Op::Eq | Op::Ne => None,
        op => Some(holds(op, 0, value)).filter(|&least| least == holds(op, largest, value)),
    }
}

/// None if `choice`, as the argument's `bit`, makes a condition fail.
fn still_tied(open: &[Condition], bit: u64, choice: u64) -> Option<Vec<Condition>> {
    let mut tied = Vec::with_capacity(open.len());
    for condition in open {
        let (left, right) = (choice & condition.compared_bits(), condition.value & bit);
        if left == right {
            tied.push(*condition);
        } else if !holds(condition.op, left, right) {
            return None;
        }
    }
    Some(tied)
}

fn holds(op: Op, left: u64, right: u64) -> bool {
    let comparison = Condition {
        op,
        ..Condition::equals(0, right)
    };
    comparison.holds(&[left; 6])
}
