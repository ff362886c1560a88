//! One function, decoded from its start. This is what proves that two bytes are
//! an instruction, that others are never run, and that the red zone is idle.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction};
pub use syscomb_decoder::StepKind;
use syscomb_decoder::{decode, decode_common};

use super::objects::Object;
use super::patches::Patches;
use crate::sys::{INT3, memory};

/// Longer functions keep their sites on the slow path.
const LONGEST_FUNCTION: u64 = 1 << 20;
/// How far past a function's end to look: glibc's `clone` ends its entry before its site.
const LONGEST_TAIL: u64 = 64;
const LOCK_PREFIX: u8 = 0xf0;

#[derive(Clone, Copy)]
pub struct Step {
    pub address: u64,
    /// Of a direct branch, from the listing's start. Negative or large if it leaves.
    target: i32,
    pub length: u8,
    pub kind: StepKind,
    pub is_reached: bool,
    pub is_target: bool,
}

impl Step {
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.length)
    }
}

pub struct Listing {
    pub body: Range<u64>,
    pub steps: Vec<Step>,
    /// As in the file, from `body.start` on.
    bytes: Vec<u8>,
    pub may_use_red_zone: bool,
    /// No jump leaves it or goes by a table, so no other fragment jumps back in.
    pub is_closed: bool,
}

impl Listing {
    /// Of the last function to start at or before `address`, if it holds nothing but instructions.
    pub fn before(object: &Object, patches: &Patches, address: u64) -> Option<Listing> {
        let function = object.function_before(address)?;
        let body = function.body;
        let end = (body.end + LONGEST_TAIL)
            .min(function.next_start.unwrap_or(!0))
            .min(object.text.end);
        let is_sane = object.text.contains(&body.start)
            && body.start < end
            && end - body.start <= LONGEST_FUNCTION;
        if !is_sane || address >= end {
            return None;
        }
        let bytes = patches.original(body.start..end);
        // A breakpoint hides the first instruction's length, and so every boundary after it.
        if bytes.first() == Some(&INT3) {
            return None;
        }
        let mut listing = Listing {
            body,
            steps: Vec::new(),
            bytes,
            may_use_red_zone: false,
            is_closed: true,
        };
        listing.decode()?;
        listing.follow_branches()?;
        Some(listing)
    }

    fn decode(&mut self) -> Option<()> {
        let start = self.body.start;
        let mut offset = 0;
        self.steps.reserve(self.bytes.len() / 3);
        while offset < self.bytes.len() {
            let address = start + offset as u64;
            // The tail is often cut in the middle of an instruction.
            let decoded = match address < self.body.end {
                true => decode(&self.bytes[offset..], address),
                false => decode_common(&self.bytes[offset..], address),
            };
            let Some(decoded) = decoded else {
                // Data in the body would make every boundary after it a guess.
                return (address >= self.body.end).then_some(());
            };
            offset += usize::from(decoded.length);
            self.may_use_red_zone |= decoded.reaches_below_stack;
            self.steps.push(Step {
                address,
                target: decoded.target.wrapping_sub(start) as i32,
                length: decoded.length,
                kind: decoded.kind,
                is_reached: false,
                is_target: false,
            });
        }
        Some(())
    }

    /// The step that the branch at `index` leads to; `None` if it leads between two.
    fn target_of(&self, index: usize) -> Option<Option<usize>> {
        let offset = usize::try_from(self.steps[index].target).unwrap_or(!0);
        let address = self.body.start.saturating_add(offset as u64);
        if self.steps.last().is_none_or(|last| address >= last.end()) {
            return Some(None);
        }
        // glibc jumps over `lock` while there is one thread.
        let over_lock = || {
            self.index_of(address - 1)
                .filter(|_| self.bytes[offset - 1] == LOCK_PREFIX)
        };
        self.index_of(address).or_else(over_lock).map(Some)
    }

    fn follow_branches(&mut self) -> Option<()> {
        for index in 0..self.steps.len() {
            let Step { kind, address, .. } = self.steps[index];
            match (kind, address < self.body.end) {
                (StepKind::Branch | StepKind::Jump | StepKind::Call, is_in_body) => {
                    match self.target_of(index) {
                        Some(Some(target)) => self.steps[target].is_target = true,
                        Some(None) => self.is_closed &= kind == StepKind::Call || !is_in_body,
                        None if is_in_body => return None,
                        None => {}
                    }
                }
                (StepKind::IndirectJump, true) => self.is_closed = false,
                _ => {}
            }
        }
        let mut starts = vec![0];
        while let Some(mut index) = starts.pop() {
            while let Some(step) = self.steps.get_mut(index).filter(|step| !step.is_reached) {
                step.is_reached = true;
                let Step { kind, .. } = *step;
                // A call that ends the body does not return.
                let goes_on =
                    kind.falls_through() && (kind != StepKind::Call || step.end() < self.body.end);
                if matches!(kind, StepKind::Branch | StepKind::Jump) {
                    starts.extend(self.target_of(index)?);
                }
                if !goes_on {
                    break;
                }
                index += 1;
            }
        }
        Some(())
    }

    /// Where its direct jumps lead, in it or out of it.
    pub fn jump_targets(&self) -> impl Iterator<Item = u64> {
        let jumps = self
            .steps
            .iter()
            .filter(|step| matches!(step.kind, StepKind::Branch | StepKind::Jump));
        jumps.map(|step| self.body.start.wrapping_add_signed(step.target.into()))
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.steps
            .binary_search_by_key(&address, |step| step.address)
            .ok()
    }

    /// The instructions in `range`, as they must be to run at `start`.
    pub fn moved(&self, range: Range<u64>, start: u64) -> Option<Vec<u8>> {
        let offset = |address: u64| (address - self.body.start) as usize;
        let mut code = self.bytes[offset(range.start)..offset(range.end)].to_vec();
        let steps = self.steps[self.index_of(range.start)?..].iter();
        for step in steps.take_while(|step| step.address < range.end) {
            if step.kind == StepKind::Relative {
                let field = code[..(step.end() - range.start) as usize].last_chunk_mut()?;
                let distance = i32::try_from(range.start.wrapping_sub(start) as i64).ok()?;
                *field = i32::from_le_bytes(*field)
                    .checked_add(distance)?
                    .to_le_bytes();
            }
        }
        Some(code)
    }

    /// The padding that aligns what follows step `index`, if nothing can run it.
    pub fn padding_after(&self, index: usize) -> Option<Range<u64>> {
        let last = self.steps[index];
        if last.kind.falls_through() || !(last.is_reached || last.address < self.body.end) {
            return None;
        }
        let boundary = last.end().next_multiple_of(16);
        let is_dead = |step: &&Step| {
            step.kind == StepKind::Padding && !step.is_target && step.end() <= boundary
        };
        let mut padding = self.steps[index + 1..]
            .iter()
            .take_while(is_dead)
            .peekable();
        // Unoptimised code has one-byte nops that a jump table leads to.
        padding
            .peek()
            .filter(|first| first.length > 1 || first.address >= self.body.end)?;
        let end = padding.last()?.end();
        end.is_multiple_of(8).then_some(last.end()..end)
    }

    pub fn paddings(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.steps.len()).filter_map(|index| self.padding_after(index))
    }
}

/// As memory has it now. Invalid if it is not all readable.
pub fn instruction_at(address: u64) -> Instruction {
    let mut bytes = [0; 15];
    let length = memory::read_some(address, &mut bytes);
    Decoder::with_ip(64, &bytes[..length], address, DecoderOptions::NONE).decode()
}
