//! The numbers of syscalls.

use core::ops::Range;

use ::syscalls::Sysno;

/// Every known syscall has a number below this.
pub const LIMIT: usize = 512;

const _: () = assert!((Sysno::last().id() as usize) < LIMIT);

/// The numbers of the x32 ABI, which no policy can allow.
pub const X32: Range<u32> = 0x4000_0000..0x8000_0000;

/// *Raw.*
pub fn is_known(number: u32) -> bool {
    Sysno::new(number as usize).is_some()
}
