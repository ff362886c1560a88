//! Writes a program from its last instruction to its first.
//!
//! Jumps only go forward, so each target is in place before the jump to it, and its distance is
//! known. A target beyond a branch's 8-bit reach gets a stand-in right behind that branch.

use crate::{Condition, Op};
use syscomb_config::seccomp::bpf::*;

/// Leaves room for the stand-in of the branch's other target.
const REACH: usize = u8::MAX as usize - 1;

/// Where the program goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Return(u32),
    /// An instruction, by how many come after it.
    Code(usize),
}

#[derive(Default)]
pub(super) struct Assembler {
    reversed: Vec<Instruction>,
    /// Returns and long jumps that later branches can share, with their positions.
    stand_ins: Vec<(Target, usize)>,
}

impl Assembler {
    /// The program, which starts at the instruction written last.
    pub(super) fn finish(mut self) -> Vec<Instruction> {
        self.reversed.reverse();
        self.reversed
    }

    pub(super) fn branch(&mut self, code: u16, k: u32, yes: Target, no: Target) -> Target {
        let (yes, no) = (self.within_reach(yes), self.within_reach(no));
        let (jt, jf) = (self.distance(yes) as u8, self.distance(no) as u8);
        Target::Code(self.push(Instruction { code, jt, jf, k }))
    }

    /// Loads the word at `offset` and goes on to `then`.
    pub(super) fn load(&mut self, offset: u32, then: Target) -> Target {
        self.statement(LOAD_DATA, offset, then)
    }

    /// Goes to `yes` if all of the conditions hold.
    pub(super) fn test_all(&mut self, conditions: &[Condition], yes: Target, no: Target) -> Target {
        let from_last = conditions.iter().rev();
        from_last.fold(yes, |rest, condition| self.test(condition, rest, no))
    }

    /// The accumulator has 32 bits: the upper halves decide, and the lower ones break a tie.
    fn test(&mut self, condition: &Condition, yes: Target, no: Target) -> Target {
        let (code, yes, no) = match condition.op {
            Op::Eq => (IF_EQUAL, yes, no),
            Op::Ne => (IF_EQUAL, no, yes),
            Op::Gt => (IF_GREATER, yes, no),
            Op::Le => (IF_GREATER, no, yes),
            Op::Ge => (IF_AT_LEAST, yes, no),
            Op::Lt => (IF_AT_LEAST, no, yes),
        };
        let offset = ARGS_OFFSET + 8 * u32::from(condition.index);
        let (low_value, high_value) = halves(condition.value);
        let (low_mask, high_mask) = halves(condition.compared_bits());

        let low = self.branch(code, low_value, yes, no);
        let low = self.load_masked(offset, low_mask, low);
        if high_mask == 0 && high_value == 0 {
            return low;
        }
        let mut high = self.branch(IF_EQUAL, high_value, low, no);
        if code != IF_EQUAL {
            high = self.branch(IF_GREATER, high_value, yes, high);
        }
        self.load_masked(offset + 4, high_mask, high)
    }

    fn load_masked(&mut self, offset: u32, mask: u32, mut then: Target) -> Target {
        if mask != u32::MAX {
            then = self.statement(AND, mask, then);
        }
        self.load(offset, then)
    }

    /// An instruction that falls through to `then`.
    fn statement(&mut self, code: u16, k: u32, then: Target) -> Target {
        if !matches!(then, Target::Code(position) if self.distance(position) == 0) {
            self.stand_in(then);
        }
        Target::Code(self.push_plain(code, k))
    }

    /// The position of `target`, or of something that acts like it, that a branch can reach.
    fn within_reach(&mut self, target: Target) -> usize {
        if let Target::Code(position) = target
            && self.distance(position) <= REACH
        {
            return position;
        }
        let nearest_first = self.stand_ins.iter().rev();
        let shared = nearest_first
            .take_while(|(_, position)| self.distance(*position) <= REACH)
            .find_map(|&(stands_for, position)| (stands_for == target).then_some(position));
        shared.unwrap_or_else(|| self.stand_in(target))
    }

    fn stand_in(&mut self, target: Target) -> usize {
        let position = match target {
            Target::Return(answer) => self.push_plain(RETURN_K, answer),
            Target::Code(position) => self.push_plain(JUMP, self.distance(position) as u32),
        };
        self.stand_ins.push((target, position));
        position
    }

    /// How many instructions the next one written must skip to get to `position`.
    fn distance(&self, position: usize) -> usize {
        self.reversed.len() - 1 - position
    }

    fn push_plain(&mut self, code: u16, k: u32) -> usize {
        let (jt, jf) = (0, 0);
        self.push(Instruction { code, jt, jf, k })
    }

    fn push(&mut self, instruction: Instruction) -> usize {
        self.reversed.push(instruction);
        self.reversed.len() - 1
    }
}

fn halves(value: u64) -> (u32, u32) {
    (value as u32, (value >> 32) as u32)
}
