//! The kernel's ABI for seccomp filters.

use core::mem::offset_of;

use serde::{Deserialize, Serialize};

/// `struct sock_filter`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

pub const NUMBER_OFFSET: u32 = offset_of!(Data, number) as u32;
pub const ARCH_OFFSET: u32 = offset_of!(Data, arch) as u32;
pub const POINTER_OFFSET: u32 = offset_of!(Data, instruction_pointer) as u32;
pub const ARGS_OFFSET: u32 = offset_of!(Data, args) as u32;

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
pub const RET_KILL_THREAD: u32 = 0;

// Every opcode that seccomp accepts. A is the accumulator, X the index register and K the
// instruction's constant.
pub const LOAD_DATA: u16 = 0x20;
pub const LOAD_K: u16 = 0x00;
pub const LOAD_MEMORY: u16 = 0x60;
pub const LOAD_LENGTH: u16 = 0x80;
pub const LOAD_X_K: u16 = 0x01;
pub const LOAD_X_MEMORY: u16 = 0x61;
pub const LOAD_X_LENGTH: u16 = 0x81;
pub const STORE: u16 = 0x02;
pub const STORE_X: u16 = 0x03;
pub const A_TO_X: u16 = 0x07;
pub const X_TO_A: u16 = 0x87;
pub const NEGATE: u16 = 0x84;
pub const JUMP: u16 = 0x05;
pub const RETURN_K: u16 = 0x06;
pub const RETURN_A: u16 = 0x16;

/// Makes the opcodes below take X in place of K.
pub const WITH_X: u16 = 0x08;
pub const ADD: u16 = 0x04;
pub const SUBTRACT: u16 = 0x14;
pub const MULTIPLY: u16 = 0x24;
pub const DIVIDE: u16 = 0x34;
pub const OR: u16 = 0x44;
pub const AND: u16 = 0x54;
pub const SHIFT_LEFT: u16 = 0x64;
pub const SHIFT_RIGHT: u16 = 0x74;
pub const XOR: u16 = 0xa4;
pub const IF_EQUAL: u16 = 0x15;
pub const IF_GREATER: u16 = 0x25;
pub const IF_AT_LEAST: u16 = 0x35;
pub const IF_ANY_BIT: u16 = 0x45;
