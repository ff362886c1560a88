//! The binary search that leads from a syscall number to its target.
//!
//! It only compares the number with constants. The kernel can follow that at installation, and
//! then skips the program for each call that is allowed whatever its arguments.

use super::assembler::{Assembler, Target};
use syscomb_config::seccomp::bpf::{IF_AT_LEAST, IF_EQUAL};

/// Bounds the comparisons that a call makes in a row at the end of the search.
const MAX_EXCEPTIONS: usize = 6;

/// Consecutive numbers with one target.
#[derive(Clone, Copy)]
struct Run {
    first: u32,
    last: u32,
    target: Target,
}

/// Consecutive runs that share a target, but for a few single numbers. Such a number costs one
/// comparison, where searching for both of its ends would cost two.
struct Leaf<'a> {
    runs: &'a [Run],
    usual: Target,
}

/// Dispatches on the accumulator. Each of `steps`, which ascend from 0, gives the target of the
/// numbers up to the next one.
pub(super) fn search(assembler: &mut Assembler, steps: &[(u32, Target)]) -> Target {
    let runs = runs(steps);
    let mut leaves = Vec::new();
    let mut rest = &runs[..];
    while let Some(leaf) = longest_leaf(rest) {
        rest = &rest[leaf.runs.len()..];
        leaves.push(leaf);
    }
    bisect(assembler, &leaves)
}

fn runs(steps: &[(u32, Target)]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for &(first, target) in steps {
        match runs.last_mut() {
            Some(run) if run.target == target => continue,
            Some(run) => run.last = first - 1,
            None => {}
        }
        runs.push(Run {
            first,
            last: u32::MAX,
            target,
        });
    }
    runs
}

/// The leaf that takes in most runs from the front. The first run may itself be an exception.
fn longest_leaf(runs: &[Run]) -> Option<Leaf<'_>> {
    let leaf_around = |usual: Target| {
        let mut exceptions = 0;
        let fitting = runs.iter().take_while(|run| {
            exceptions += usize::from(run.target != usual);
            run.target == usual || (run.first == run.last && exceptions <= MAX_EXCEPTIONS)
        });
        let runs = &runs[..fitting.count()];
        Leaf { runs, usual }
    };
    let candidates = runs.iter().take(2).map(|run| leaf_around(run.target));
    candidates.max_by_key(|leaf| leaf.runs.len())
}

fn bisect(assembler: &mut Assembler, leaves: &[Leaf]) -> Target {
    if let [Leaf { runs, usual }] = leaves {
        let exceptions = runs.iter().rev().filter(|run| run.target != *usual);
        return exceptions.fold(*usual, |otherwise, run| {
            assembler.branch(IF_EQUAL, run.first, run.target, otherwise)
        });
    }
    let (lower, upper) = leaves.split_at(leaves.len() / 2);
    let boundary = upper[0].runs[0].first;
    let upper = bisect(assembler, upper);
    let lower = bisect(assembler, lower);
    assembler.branch(IF_AT_LEAST, boundary, upper, lower)
}
