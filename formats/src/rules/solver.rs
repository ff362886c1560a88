//! Intersections, differences and emptiness of argument sets, within a bounded amount of work.

use std::cell::Cell;

use anyhow::{Result, ensure};
use syscomb_policy::{Condition, MAX_CONDITIONS, Op};

use super::arg_set::{ArgSet, negated, on_argument};
use super::patterns::{Pattern, patterns};
use crate::limits;

/// Subtraction can multiply argument sets. The kernel takes no filter with more than about this many.
const MOST_REGIONS: usize = 1024;
const LONGEST_REGION: usize = 4 * MAX_CONDITIONS;

/// A step of the search for patterns takes about as long as this many plain comparisons.
const COMPARISONS_A_STEP: usize = 4;

/// Past the limit it finds every argument set satisfiable, so its user ends with [`Solver::check_limit`].
#[derive(Default)]
pub(crate) struct Solver {
    comparisons: Cell<usize>,
}

impl Solver {
    pub fn check_limit(&self) -> Result<()> {
        ensure!(
            self.count(0),
            "telling where the conditions overlap takes more than the limit of {} comparisons",
            limits::COMPARISONS
        );
        Ok(())
    }

    /// Whether the work is still within the limit.
    fn count(&self, comparisons: usize) -> bool {
        self.comparisons.update(|done| done + comparisons);
        self.comparisons.get() <= limits::COMPARISONS
    }

    /// Patterns that do not overlap and together match just what `conditions` on one argument do.
    /// None if there are more than `most`, or they are too hard to find.
    pub fn patterns(&self, conditions: &[Condition], most: usize) -> Option<Vec<Pattern>> {
        patterns(conditions, most, &|tied| {
            self.count(COMPARISONS_A_STEP * (tied + 1))
        })
    }

    /// Whether some arguments lie in the argument set. When that is too hard to tell, they may.
    pub fn is_satisfiable(&self, arg_set: &[Condition]) -> bool {
        !self.count(1 + arg_set.len()) || (0..6).all(|index| self.can_hold(arg_set, index))
    }

    fn can_hold(&self, arg_set: &[Condition], index: u8) -> bool {
        let conditions = || arg_set.iter().filter(|each| each.index == index);
        let admits = |value| conditions().all(|each| each.holds(&[value; 6]));
        // Most rules name one value, which spares the search.
        match conditions().find(|each| each.op == Op::Eq && each.compared_bits() == u64::MAX) {
            Some(exact) => admits(exact.value),
            None => admits(0) || self.patterns(&on_argument(arg_set, index), 0).is_none(),
        }
    }

    pub fn overlap(&self, first: &[Condition], second: &[Condition]) -> bool {
        self.is_satisfiable(&[first, second].concat())
    }

    /// What is in `arg_set` and in none of `holes`, as argument sets that do not overlap.
    pub fn subtract<'a>(
        &self,
        arg_set: &[Condition],
        holes: impl IntoIterator<Item = &'a ArgSet>,
    ) -> Result<Vec<ArgSet>> {
        let mut pieces = vec![arg_set.to_vec()];
        pieces.retain(|piece| self.is_satisfiable(piece));
        // Wide holes first, which leave fewer pieces for the rest to cut.
        let mut holes = Vec::from_iter(holes);
        self.count(holes.iter().map(|hole| hole.len()).sum());
        holes.sort_by_cached_key(|hole| hole.iter().map(fixed_bits).sum::<u32>());
        for hole in holes {
            let cut = pieces.into_iter().flat_map(|piece| self.cut(piece, hole));
            pieces = cut.take(MOST_REGIONS + 1).collect();
            self.check_limit()?;
            let is_short = |piece: &ArgSet| piece.len() <= LONGEST_REGION;
            ensure!(
                pieces.len() <= MOST_REGIONS && pieces.iter().all(is_short),
                "what the rules before it leave takes more than the limit of {MOST_REGIONS} \
                 entries, or of {LONGEST_REGION} conditions before they are simplified"
            );
        }
        Ok(pieces)
    }

    fn cut(&self, mut inside: ArgSet, hole: &ArgSet) -> Vec<ArgSet> {
        if !self.overlap(&inside, hole) {
            return vec![inside];
        }
        let mut outside = Vec::new();
        for &condition in hole {
            let piece = [&inside[..], &[negated(condition)]].concat();
            if self.is_satisfiable(&piece) {
                outside.push(piece);
                inside.push(condition);
            }
        }
        outside
    }

    /// The same argument set, without the conditions that the others imply.
    pub fn simplified(&self, mut arg_set: ArgSet) -> ArgSet {
        for position in (0..arg_set.len()).rev() {
            let condition = arg_set.remove(position);
            let others = on_argument(&arg_set, condition.index);
            if self.overlap(&others, &[negated(condition)]) {
                arg_set.insert(position, condition);
            }
        }
        arg_set
    }
}

fn fixed_bits(condition: &Condition) -> u32 {
    match condition.op {
        Op::Eq => condition.compared_bits().count_ones(),
        _ => 0,
    }
}
