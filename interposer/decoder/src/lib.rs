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
#[inline]
pub fn decode(bytes: &[u8], address: u64) -> Option<Decoded> {
    // Without bytes there is none, which is no reason to build the tables.
    bytes.first()?;
    decode_common(bytes, address).or_else(|| any::decode(bytes, address))
}

/// The same, where a rare instruction is not worth the tables.
pub fn decode_common(bytes: &[u8], address: u64) -> Option<Decoded> {
    let mut padded = [0; LONGEST];
    let whole = bytes.first_chunk().unwrap_or_else(|| {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    });
    common::decode(whole, address).filter(|it| usize::from(it.length) <= bytes.len())
}
