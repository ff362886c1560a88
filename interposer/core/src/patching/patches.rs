//! Writing to code, and remembering what it was.
//!
//! What another thread can see of a site as it changes:
//!
//! 1. The thunk and the jump in padding are written. Nothing leads to them yet.
//! 2. The thunk's page loses write access. That interrupts every core that runs
//!    this process, so none goes on with bytes fetched before.
//! 3. The site table names the site, so a signal can be placed anywhere on the way.
//! 4. One store within an aligned word replaces the head of one whole instruction.
//!    A thread fetches the old one or the new one, and both work.
//!
//! The text stays executable throughout.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use super::objects::{self, Object, Role};
use crate::state::Thread;
use crate::sys::{Errno, PAGE, call, memory};

struct Claim {
    original: Vec<u8>,
    /// How many of its first bytes divert a site.
    diverting: usize,
}

/// The ranges that a patch has changed, or that a thunk stands in for.
pub struct Patches(BTreeMap<u64, Claim>);

impl Patches {
    pub const fn new() -> Patches {
        Patches(BTreeMap::new())
    }

    fn touching(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        let claims = self
            .0
            .range(..range.end)
            .rev()
            .map(|(&start, claim)| (start, &claim.original[..]));
        claims.take_while(move |(start, bytes)| start + bytes.len() as u64 > range.start)
    }

    pub fn first_in(&self, range: &Range<u64>) -> Option<Range<u64>> {
        self.touching(range.clone())
            .last()
            .map(|(start, bytes)| start..start + bytes.len() as u64)
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        self.touching(range).next().is_none()
    }

    /// The text as it was before any patch. Shorter if not all of it is readable.
    pub fn original(&self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let length = memory::read_some(range.start, &mut bytes);
        bytes.truncate(length);
        for (start, original) in self.touching(range.clone()) {
            for (address, &byte) in (start..).zip(original) {
                if let Some(place) = bytes.get_mut(address.wrapping_sub(range.start) as usize) {
                    *place = byte;
                }
            }
        }
        bytes
    }

    /// `range` is free. Its first `diverting` bytes will be a site's patch.
    pub fn claim(&mut self, range: Range<u64>, diverting: usize) {
        let original = self.original(range.clone());
        self.0.insert(
            range.start,
            Claim {
                original,
                diverting,
            },
        );
    }

    /// Leaves the instruction at `address` alone, and remembers that it is `original` under a breakpoint.
    pub fn claim_as(&mut self, address: u64, original: Vec<u8>) {
        self.0.insert(
            address,
            Claim {
                original,
                diverting: 0,
            },
        );
    }

    pub fn forget(&mut self, range: &Range<u64>) {
        self.0.retain(|start, _| !range.contains(start));
    }

    /// Puts the sites in `range`, which is writable, back on the slow path.
    pub fn undo_sites(&mut self, range: &Range<u64>, is_alone: bool) {
        self.0.retain(|&start, claim| {
            let length = claim.diverting as u64;
            let is_inside = length > 0 && range.contains(&start) && start + length <= range.end;
            let can_undo = is_inside && (is_alone || is_one_store(start, length));
            if can_undo {
                // SAFETY: writable, and the reverse of step 4.
                unsafe { store(start, &claim.original[..claim.diverting]) };
            }
            !can_undo
        });
    }
}

/// A cache line is not enough: fetches tear at 32-byte boundaries.
pub fn is_one_store(address: u64, length: u64) -> bool {
    address % 8 + length <= 8
}

/// # Safety
/// The bytes are writable. Unless they are one store, no other thread is running them.
pub unsafe fn store(address: u64, bytes: &[u8]) {
    if !is_one_store(address, bytes.len() as u64) {
        // SAFETY: the caller's promise.
        return unsafe { (address as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    }
    // SAFETY: aligned, and in the same page as the bytes.
    let word = unsafe { AtomicU64::from_ptr((address & !7) as *mut u64) };
    // A compiler in the program may be writing the bytes beside ours.
    let _ = word.fetch_update(SeqCst, SeqCst, |old| {
        let mut new = old.to_le_bytes();
        new[address as usize % 8..][..bytes.len()].copy_from_slice(bytes);
        Some(u64::from_le_bytes(new))
    });
}

pub fn jump(from: u64, to: u64) -> [u8; 5] {
    let [a, b, c, d] = (to.wrapping_sub(from + 5) as u32).to_le_bytes();
    [0xe9, a, b, c, d]
}

pub fn short_jump(from: u64, to: u64) -> [u8; 2] {
    [0xeb, to.wrapping_sub(from + 2) as u8]
}

/// Runs `body` while `range`, which has `protection` before and after, is writable too.
pub fn unprotected<T>(
    thread: &Thread,
    range: Range<u64>,
    protection: i32,
    body: impl FnOnce() -> T,
) -> Result<T, Errno> {
    let pages = objects::pages_of(&range);
    let protect = |protection| {
        call!(
            SYS_mprotect,
            pages.start,
            pages.end - pages.start,
            protection
        )
    };
    if protection & libc::PROT_WRITE != 0 {
        return Ok(body());
    }
    if !thread.may_make(&protect(protection)) {
        return Err(Errno(libc::EPERM));
    }
    // SAFETY: adds a right for a moment, and takes none away.
    unsafe { thread.syscall(protect(protection | libc::PROT_WRITE)) }?;
    let result = body();
    // SAFETY: as it was.
    let _ = unsafe { thread.syscall(protect(protection)) };
    Ok(result)
}

/// Like [`unprotected`], for a part of an object's text.
pub fn unprotected_text<T>(
    thread: &Thread,
    object: &Object,
    range: Range<u64>,
    body: impl FnOnce() -> T,
) -> Result<T, Errno> {
    let range = match object.role {
        // Its mapping runs on to the end of the file, where the section headers are.
        Role::Vdso => {
            let header = memory::read::<libc::Elf64_Ehdr>(object.text.start)?;
            let size = header.e_shoff + u64::from(header.e_shnum) * u64::from(header.e_shentsize);
            object.text.start..object.text.start + size.next_multiple_of(PAGE)
        }
        _ => range,
    };
    unprotected(thread, range, object.protection, body)
}
