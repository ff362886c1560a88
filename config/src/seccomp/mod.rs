//! Classic BPF, and what the core needs to know of the programs that are built for it.

pub mod bpf;
mod evaluate;

use self::bpf::{IF_EQUAL, Instruction};
pub use self::evaluate::evaluate;

/// `seccomp` with this as its fourth argument asks which filter is the newest, and fails with
/// the [`query_answer`]. The host program's filter can fake success for an installation, so the
/// library asks after each. Being a refusal, the query grants nothing.
pub const QUERY: u64 = u64::from_be_bytes(*b"syscomb?");

/// Above every errno that the kernel uses.
const FIRST_ANSWER: usize = 2048;

/// The errno with which a state's `filter` answers the [`QUERY`].
pub const fn query_answer(filter: usize) -> u16 {
    (FIRST_ANSWER + filter) as u16
}

/// What a program compares with in place of the offset and length of the code that is exempt from
/// Syscall User Dispatch, which each exec moves. No half is a number that a policy has use for.
pub const EXEMPT_RANGE: (u64, u64) = (0xd15b_a7c1_d15b_a7c2, 0xd15b_a7c3_d15b_a7c4);

/// Puts the real `range` in place of [`EXEMPT_RANGE`].
pub fn relocate(program: &mut [Instruction], range: (u64, u64)) {
    let halves = |(a, b): (u64, u64)| [a, a >> 32, b, b >> 32].map(|half| half as u32);
    for instruction in program.iter_mut().filter(|it| it.code == IF_EQUAL) {
        if let Some(index) = halves(EXEMPT_RANGE)
            .iter()
            .position(|&k| k == instruction.k)
        {
            instruction.k = halves(range)[index];
        }
    }
}
