//! Sets of argument values: intersections, differences and emptiness.

use anyhow::{Result, ensure};
use syscomb_policy::{Condition, MAX_CONDITIONS, Op};

use super::patterns::can_hold;

/// The arguments for which all of its conditions hold.
pub(crate) type Region = Vec<Condition>;

/// Subtraction can multiply regions. The kernel takes no filter with more than about this many.
const MOST_REGIONS: usize = 1024;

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

pub(crate) fn on_argument(region: &[Condition], index: u8) -> Region {
    let conditions = region.iter().filter(|condition| condition.index == index);
    conditions.copied().collect()
}

/// Whether some arguments lie in the region. When that is too hard to tell, they may.
pub(crate) fn is_inhabited(region: &[Condition]) -> bool {
    (0..6).all(|index| can_hold(&on_argument(region, index)))
}

pub(crate) fn overlap(first: &[Condition], second: &[Condition]) -> bool {
    is_inhabited(&[first, second].concat())
}

/// What is in `region` and in none of `holes`, as regions that do not overlap.
pub(crate) fn subtract<'a>(
    region: &[Condition],
    holes: impl IntoIterator<Item = &'a Region>,
) -> Result<Vec<Region>> {
    let mut pieces = vec![region.to_vec()];
    pieces.retain(|piece| is_inhabited(piece));
    // Wide holes first, which leave fewer pieces for the rest to cut.
    let mut holes = Vec::from_iter(holes);
    holes.sort_by_key(|hole| hole.iter().map(fixed_bits).sum::<u32>());
    for hole in holes {
        pieces = pieces
            .into_iter()
            .flat_map(|piece| cut(piece, hole))
            .collect();
        let is_short = |piece: &Region| piece.len() <= 4 * MAX_CONDITIONS;
        ensure!(
            pieces.len() <= MOST_REGIONS && pieces.iter().all(is_short),
            "the rules before it leave too intricate a set of arguments"
        );
    }
    Ok(pieces)
}

fn fixed_bits(condition: &Condition) -> u32 {
    match condition.op {
        Op::Eq => condition.compared_bits().count_ones(),
        _ => 0,
    }
}

fn cut(mut inside: Region, hole: &Region) -> Vec<Region> {
    if !overlap(&inside, hole) {
        return vec![inside];
    }
    let mut outside = Vec::new();
    for &condition in hole {
        let piece = [&inside[..], &[negated(condition)]].concat();
        if is_inhabited(&piece) {
            outside.push(piece);
            inside.push(condition);
        }
    }
    outside
}

/// The same region, without the conditions that the others imply.
pub(crate) fn simplified(mut region: Region) -> Region {
    for position in (0..region.len()).rev() {
        let condition = region.remove(position);
        let others = on_argument(&region, condition.index);
        if overlap(&others, &[negated(condition)]) {
            region.insert(position, condition);
        }
    }
    region
}
