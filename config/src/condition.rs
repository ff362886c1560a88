//! Conditions on a syscall's arguments.

use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::words::{self, UnknownWord};

/// Holds when `(args[index] & mask) op value`, compared as unsigned numbers of `width` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Condition {
    pub index: u8,
    pub op: Op,
    pub value: u64,
    pub mask: Option<u64>,
    pub width: Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Op {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// How much of the register counts. The kernel ignores the upper half of an `int` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Width {
    Bits32,
    Bits64,
}

impl Condition {
    /// The whole of argument `index` is `value`.
    pub const fn equals(index: u8, value: u64) -> Self {
        Self {
            index,
            op: Op::Eq,
            value,
            mask: None,
            width: Width::Bits64,
        }
    }

    /// The bits `mask` of argument `index` are `value`.
    pub const fn masked(index: u8, mask: u64, value: u64) -> Self {
        match mask {
            0xffff_ffff => Self {
                width: Width::Bits32,
                ..Self::equals(index, value)
            },
            _ => Self {
                mask: Some(mask),
                ..Self::equals(index, value)
            },
        }
    }

    /// *Raw.*
    pub fn holds(&self, args: &[u64; 6]) -> bool {
        let Some(argument) = args.get(usize::from(self.index)) else {
            return false;
        };
        let argument = argument & self.compared_bits();
        match self.op {
            Op::Eq => argument == self.value,
            Op::Ne => argument != self.value,
            Op::Lt => argument < self.value,
            Op::Le => argument <= self.value,
            Op::Gt => argument > self.value,
            Op::Ge => argument >= self.value,
        }
    }

    /// The mask and the width in one.
    pub fn compared_bits(&self) -> u64 {
        self.mask.unwrap_or(u64::MAX) & self.width.ones()
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.width == Width::Bits32 {
            f.write_str("(u32)")?;
        }
        write!(f, "arg{}", self.index)?;
        if let Some(mask) = self.mask {
            write!(f, " & {mask:#x}")?;
        }
        if self.mask.is_none() && self.value < 0x1000 {
            write!(f, " {} {}", self.op.sign(), self.value)
        } else {
            write!(f, " {} {:#x}", self.op.sign(), self.value)
        }
    }
}

impl Op {
    pub const ALL: [Op; 6] = [Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge];

    /// The spelling in a policy file.
    pub fn as_str(self) -> &'static str {
        ["eq", "ne", "lt", "le", "gt", "ge"][self as usize]
    }

    fn sign(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}

impl FromStr for Op {
    type Err = UnknownWord;

    fn from_str(word: &str) -> Result<Self, UnknownWord> {
        words::choose("op", word, &Self::ALL, Self::sign)
            .or_else(|_| words::choose("op", word, &Self::ALL, Self::as_str))
    }
}

impl Width {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits32 => 32,
            Self::Bits64 => 64,
        }
    }

    pub fn ones(self) -> u64 {
        match self {
            Self::Bits32 => u32::MAX.into(),
            Self::Bits64 => u64::MAX,
        }
    }
}
