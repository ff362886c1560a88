//! The bits of a call's arguments that say what it does. They never hold a descriptor, a size or a
//! pointer, so two calls that agree in them are learned and reported as one.

use ::syscalls::Sysno::{self, *};

pub const INT: u64 = u32::MAX as u64;
pub const PROT_EXEC: u64 = 4;
pub const SHM_EXEC: u64 = 0o10_0000;
pub const MSG_FASTOPEN: u64 = 0x2000_0000;
pub const SOCKET_TYPE: u64 = 0xf;
pub const CLONE_THREAD: u64 = 0x1_0000;
/// Every `CLONE_NEW*` but `CLONE_NEWTIME`, whose bit is part of the signal in `clone`.
pub const CLONE_NAMESPACES: u64 = 0x7e02_0000;
pub const CLONE_NEWTIME: u64 = 0x80;
pub const O_ACCMODE: u64 = 3;
pub const O_CREAT: u64 = 0o100;
pub const O_TRUNC: u64 = 0o1000;
pub const O_APPEND: u64 = 0o2000;
/// Less `O_DIRECTORY`, which libc's constant includes.
pub const O_TMPFILE: u64 = 0o2000_0000;
pub const OPEN_CLASS: u64 = O_ACCMODE | O_CREAT | O_TRUNC | O_TMPFILE;

/// A mask for each argument. *Raw.*
pub fn class_bits(number: u32) -> [u64; 6] {
    let [first, second, third, fourth] = match Sysno::new(number as usize) {
        Some(mmap | mprotect | pkey_mprotect) => [0, 0, PROT_EXEC, 0],
        Some(shmat) => [0, 0, SHM_EXEC, 0],
        Some(socket | socketpair) => [INT, SOCKET_TYPE, INT, 0],
        Some(clone) => [CLONE_THREAD | CLONE_NAMESPACES, 0, 0, 0],
        Some(unshare) => [CLONE_NAMESPACES | CLONE_NEWTIME, 0, 0, 0],
        Some(prctl | personality) => [INT, 0, 0, 0],
        Some(ioctl | fcntl) => [0, INT, 0, 0],
        Some(madvise) => [0, 0, INT, 0],
        Some(setsockopt) => [0, INT, INT, 0],
        Some(open) => [0, OPEN_CLASS, 0, 0],
        Some(openat) => [0, 0, OPEN_CLASS, 0],
        Some(sendmsg) => [0, 0, MSG_FASTOPEN, 0],
        Some(sendto | sendmmsg) => [0, 0, 0, MSG_FASTOPEN],
        _ => [0; 4],
    };
    [first, second, third, fourth, 0, 0]
}

/// `args`, with only the bits of their class. *Raw.*
pub fn class_of(number: u32, args: &[u64; 6]) -> [u64; 6] {
    let bits = class_bits(number);
    core::array::from_fn(|index| args[index] & bits[index])
}
