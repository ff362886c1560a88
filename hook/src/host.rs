//! What syscomb offers to a hook.

use std::ffi::{c_int, c_long};

/// Why the program is not to start.
pub type Refusal = Box<dyn std::error::Error>;

/// `struct syscomb_host`.
#[repr(C)]
pub struct Host {
    size: usize,
    want: extern "C" fn(c_long) -> c_int,
    pub(crate) copy: unsafe extern "C" fn(*mut u8, *const u8, usize) -> usize,
}

#[cfg(test)]
impl Host {
    /// To which every pointer is bad.
    pub(crate) const UNREADABLE: Host = {
        extern "C" fn want(_: c_long) -> c_int {
            -1
        }
        extern "C" fn copy(_: *mut u8, _: *const u8, _: usize) -> usize {
            0
        }
        let size = size_of::<Host>();
        Host { size, want, copy }
    };
}

/// What a hook can do only as it starts.
pub struct Setup(pub(crate) &'static Host);

impl Setup {
    /// Asks for these syscalls. A hook that asks for none gets all.
    pub fn want(&self, numbers: &[c_long]) -> Result<(), Refusal> {
        match numbers.iter().find(|&&number| (self.0.want)(number) != 0) {
            Some(number) => Err(format!("no syscall has the number {number}").into()),
            None => Ok(()),
        }
    }
}
