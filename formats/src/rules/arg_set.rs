//! Sets of argument values.

use anyhow::{Result, ensure};
use syscomb_policy::{Condition, MAX_CONDITIONS, Op};

/// The arguments for which all of its conditions hold.
pub(crate) type ArgSet = Vec<Condition>;

pub(crate) fn check_length(arg_set: &ArgSet) -> Result<()> {
    ensure!(
        arg_set.len() <= MAX_CONDITIONS,
        "more conditions than the limit of {MAX_CONDITIONS}"
    );
    Ok(())
}

pub(crate) fn compare(index: u8, op: Op, value: u64) -> Condition {
    Condition {
        op,
        ..Condition::equals(index, value)
    }
}

/// `(args[index] & mask) == value`
pub(crate) fn masked(index: u8, mask: u64, value: u64) -> Condition {
    Condition {
        mask: Some(mask).filter(|&mask| mask != u64::MAX),
        ..Condition::equals(index, value & mask)
    }
}

pub(crate) fn any_bit(index: u8, bits: u64) -> Condition {
    negated(masked(index, bits, 0))
}

pub(crate) fn negated(condition: Condition) -> Condition {
    let op = match condition.op {
        Op::Eq => Op::Ne,
        Op::Ne => Op::Eq,
        Op::Lt => Op::Ge,
        Op::Ge => Op::Lt,
        Op::Le => Op::Gt,
        Op::Gt => Op::Le,
    };
    Condition { op, ..condition }
}

pub(crate) fn on_argument(arg_set: &[Condition], index: u8) -> ArgSet {
    let conditions = arg_set.iter().filter(|condition| condition.index == index);
    conditions.copied().collect()
}
