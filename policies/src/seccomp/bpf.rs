//! The kernel's ABI for seccomp filters.

use std::mem::offset_of;

/// `struct sock_filter`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    pub code: u16,
    pub jt: u8,
    pub jf: u8,
    pub k: u32,
}

/// `struct seccomp_data`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    pub number: u32,
    pub arch: u32,
    pub instruction_pointer: u64,
    pub args: [u64; 6],
}

pub(super) const NUMBER_OFFSET: u32 = offset_of!(Data, number) as u32;
pub(super) const ARCH_OFFSET: u32 = offset_of!(Data, arch) as u32;
pub(super) const POINTER_OFFSET: u32 = offset_of!(Data, instruction_pointer) as u32;
pub(super) const ARGS_OFFSET: u32 = offset_of!(Data, args) as u32;

const _: () = {
    assert!(size_of::<Instruction>() == 8 && offset_of!(Instruction, k) == 4);
    assert!(size_of::<Data>() == 64);
    assert!(NUMBER_OFFSET == 0 && ARCH_OFFSET == 4 && POINTER_OFFSET == 8 && ARGS_OFFSET == 16);
};

/// `AUDIT_ARCH_X86_64`.
pub const ARCH_X86_64: u32 = 0xc000_003e;
/// The longest program that the kernel takes.
pub const MAX_INSTRUCTIONS: usize = 4096;

pub const RET_ALLOW: u32 = 0x7fff_0000;
/// With the errno in the low 16 bits.
pub const RET_ERRNO: u32 = 0x0005_0000;
pub const RET_KILL_PROCESS: u32 = 0x8000_0000;
pub(super) const RET_KILL_THREAD: u32 = 0;

// Every opcode that seccomp accepts. A is the accumulator, X the index register and K the
// instruction's constant.
pub(super) const LOAD_DATA: u16 = 0x20;
pub(super) const LOAD_K: u16 = 0x00;
pub(super) const LOAD_MEMORY: u16 = 0x60;
pub(super) const LOAD_LENGTH: u16 = 0x80;
pub(super) const LOAD_X_K: u16 = 0x01;
pub(super) const LOAD_X_MEMORY: u16 = 0x61;
pub(super) const LOAD_X_LENGTH: u16 = 0x81;
pub(super) const STORE: u16 = 0x02;
pub(super) const STORE_X: u16 = 0x03;
pub(super) const A_TO_X: u16 = 0x07;
pub(super) const X_TO_A: u16 = 0x87;
pub(super) const NEGATE: u16 = 0x84;
pub(super) const JUMP: u16 = 0x05;
pub(super) const RETURN_K: u16 = 0x06;
pub(super) const RETURN_A: u16 = 0x16;

/// Makes the opcodes below take X in place of K.
pub(super) const WITH_X: u16 = 0x08;
pub(super) const ADD: u16 = 0x04;
pub(super) const SUBTRACT: u16 = 0x14;
pub(super) const MULTIPLY: u16 = 0x24;
pub(super) const DIVIDE: u16 = 0x34;
pub(super) const OR: u16 = 0x44;
pub(super) const AND: u16 = 0x54;
pub(super) const SHIFT_LEFT: u16 = 0x64;
pub(super) const SHIFT_RIGHT: u16 = 0x74;
pub(super) const XOR: u16 = 0xa4;
pub(super) const IF_EQUAL: u16 = 0x15;
pub(super) const IF_GREATER: u16 = 0x25;
pub(super) const IF_AT_LEAST: u16 = 0x35;
pub(super) const IF_ANY_BIT: u16 = 0x45;
