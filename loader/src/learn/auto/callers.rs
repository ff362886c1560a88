//! Whether a file's code calls a function directly.
//!
//! A routine is watched only from its first thread on. An earlier call would go unseen, and under
//! the policy it would take its caller into the routine's state.

use memchr::{memchr_iter, memchr2_iter};
use syscomb_symbols::segment_around;

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const SHORT_JUMP: u8 = 0xeb;

/// Looks at bytes and not at instructions, which can only find too much.
pub fn is_called_in(elf: &[u8], address: u64) -> bool {
    segment_around(elf, address).is_none_or(|(code, target)| {
        let leads_there = |end: usize, distance: isize| end.wrapping_add_signed(distance) == target;
        let is_near_branch = |at: usize| {
            let operand = code[at + 1..].first_chunk().copied();
            operand.is_some_and(|bytes| leads_there(at + 5, i32::from_le_bytes(bytes) as isize))
        };
        // A short jump backwards is the routine's own loop.
        let near_before = target.saturating_sub(2 + i8::MAX as usize);
        let is_short_jump = |at: usize| leads_there(at + 2, code[at + 1].cast_signed().into());
        memchr2_iter(CALL, JUMP, code).any(is_near_branch)
            || memchr_iter(SHORT_JUMP, &code[near_before..target])
                .any(|at| is_short_jump(near_before + at))
    })
}
