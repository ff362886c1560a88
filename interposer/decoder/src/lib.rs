//! What patching needs to know of an x86-64 instruction.
//!
//! `iced-x86` builds its tables at its first use, which costs each process most of a millisecond and
//! of a megabyte. So the instructions that surround nearly every site are decoded here, and it is
//! asked only about the rest.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

mod any;
mod common;
mod decoded;
#[cfg(test)]
mod tests;

pub use any::copies_stack_pointer;
use decoded::LONGEST;
pub use decoded::{Decoded, StepKind};

/// The instruction that `bytes` begin with, if they were at `address`.
pub fn decode(bytes: &[u8], address: u64) -> Option<Decoded> {
    let mut padded = [0; LONGEST];
    let whole = bytes.first_chunk().unwrap_or_else(|| {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    });
    let decoded = common::decode(whole, address).or_else(|| any::decode(whole, address));
    decoded.filter(|it| usize::from(it.length) <= bytes.len())
}
