//! How a run gets into a container, whose runtime makes the exec.
//!
//! The process inherits three descriptors in a row: the launcher, the library and a socket. The
//! launcher's arguments are the real command. On the socket:
//!
//! 1. Once it has filled and sealed the library's file, which it does while the real runtime starts, the
//!    host says in one byte whether to ask for Landlock's ABI, since a filter may kill for that.
//! 2. The core sends a [`Greeting`].
//! 3. The host answers with the [handover](crate::handover)'s variable and its four descriptors, or
//!    with a refusal in words and none.

use alloc::vec::Vec;

pub const DESCRIPTORS: i32 = 3;
/// No file can have this path, so the library is always found by its descriptor.
pub const LIBRARY: &str = "/proc/libsyscomb.so";

/// Where `launcher.s` has the library's descriptor. The environment would be the image's to choose.
const LIBRARY_NUMBER: usize = 12;

/// A copy of `plain` that finds the descriptors from `first` on.
pub fn launcher(plain: &[u8], first: i32) -> Vec<u8> {
    let mut copy = plain.to_vec();
    let place = copy.iter_mut().skip(LIBRARY_NUMBER);
    place
        .zip((first + 1).to_le_bytes())
        .for_each(|(place, byte)| *place = byte);
    copy
}

#[derive(Clone, Copy)]
pub struct Greeting {
    /// In the container's namespace.
    pub pid: u32,
    /// Its ABI, or an errno.
    pub landlock: Result<u32, i32>,
}

impl Greeting {
    pub fn encode(self) -> [u8; 8] {
        let landlock = self
            .landlock
            .unwrap_or_else(|errno| errno.wrapping_neg() as u32);
        (u64::from(landlock) << 32 | u64::from(self.pid)).to_le_bytes()
    }

    pub fn decode(bytes: [u8; 8]) -> Greeting {
        let word = i64::from_le_bytes(bytes);
        let landlock = (word >> 32) as i32;
        Greeting {
            pid: word as u32,
            landlock: u32::try_from(landlock).map_err(|_| landlock.wrapping_neg()),
        }
    }
}
