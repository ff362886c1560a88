//! Whether conditions can hold together. An answer errs only towards yes.

use crate::{Condition, Op};

/// The bits of one argument that equalities fix, and their values. `None` if two disagree.
pub fn fixed_bits<'a>(
    conditions: impl Iterator<Item = &'a Condition>,
    index: u8,
) -> Option<(u64, u64)> {
    let mut equalities = conditions.filter(|it| it.index == index && it.op == Op::Eq);
    equalities.try_fold((0, 0), |(mask, value), it| {
        let bits = it.compared_bits();
        ((value ^ it.value) & mask & bits == 0).then_some((mask | bits, value | it.value))
    })
}

pub fn may_hold<'a>(conditions: impl Iterator<Item = &'a Condition> + Clone) -> bool {
    conditions.clone().all(|it| {
        let Some((mask, value)) = fixed_bits(conditions.clone(), it.index) else {
            return false;
        };
        let (least, most) = (
            value & it.compared_bits(),
            (value | !mask) & it.compared_bits(),
        );
        match it.op {
            Op::Eq => true,
            Op::Ne => least != it.value || most != it.value,
            Op::Lt => least < it.value,
            Op::Le => least <= it.value,
            Op::Gt => most > it.value,
            Op::Ge => most >= it.value,
        }
    })
}
