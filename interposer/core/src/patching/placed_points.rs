//! The bytes that lead to each point, so that they can be written again when the program maps
//! or reads its code anew, as remappers for huge pages do.

use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

use super::patches::{self, Patches};
use crate::state::Thread;
use crate::sys::memory;

/// Some point's memory is unmapped or may yet be filled, so every change of a mapping matters.
static IS_ANY_PENDING: AtomicBool = AtomicBool::new(false);

pub fn is_any_pending() -> bool {
    IS_ANY_PENDING.load(Relaxed)
}

/// What has become of a range of memory.
#[derive(Clone, Copy)]
pub enum Change {
    Unmapped,
    Protected(i32),
    /// By `mremap`, which does not tell the protection.
    MovedIn,
}

#[derive(Clone, Copy)]
struct Byte {
    address: u64,
    original: u8,
    patched: u8,
    protection: i32,
}

struct Placed {
    tag: u32,
    /// In the order in which they are written.
    bytes: Vec<Byte>,
    /// What comes to its place afterwards need not have anything to do with it.
    was_unmapped: bool,
}

/// What [`PlacedPoints::restore`] has found out about a point.
pub enum Finding {
    Restored,
    Unwritable,
    Replaced,
}

#[derive(PartialEq, Eq)]
enum Contents {
    Patched,
    Original,
    Other,
    Unreadable,
}

pub struct PlacedPoints(Vec<Placed>);

impl PlacedPoints {
    pub const fn new() -> PlacedPoints {
        PlacedPoints(Vec::new())
    }

    /// `ranges` have just been claimed and patched.
    pub fn add(&mut self, patches: &Patches, tag: u32, ranges: &[Range<u64>], protection: i32) {
        let originals = |range: &Range<u64>| range.clone().zip(patches.original(range.clone()));
        let byte = |(address, original)| Byte {
            address,
            original,
            patched: memory::read(address).unwrap_or(original),
            protection,
        };
        self.0.push(Placed {
            tag,
            bytes: ranges.iter().flat_map(originals).map(byte).collect(),
            was_unmapped: false,
        });
    }

    /// For code that the dynamic loader has unloaded.
    pub fn forget(&mut self, range: &Range<u64>) {
        let is_inside = |byte: &Byte| range.contains(&byte.address);
        self.0.retain(|point| !point.bytes.iter().any(is_inside));
    }

    /// Puts the original bytes of a point back, where no thread is running them.
    pub fn remove(&mut self, thread: &Thread, patches: &mut Patches, tag: u32) {
        for mut point in self.0.extract_if(.., |point| point.tag == tag) {
            (point.bytes.iter_mut()).for_each(|byte| byte.patched = byte.original);
            if point.write(thread) {
                for &Byte { address, .. } in &point.bytes {
                    patches.forget(&(address..address + 1));
                }
            }
        }
    }

    pub fn note(&mut self, thread: &Thread, range: &Range<u64>, change: Change) {
        for point in &mut self.0 {
            for byte in (point.bytes.iter_mut()).filter(|byte| range.contains(&byte.address)) {
                point.was_unmapped |= matches!(change, Change::Unmapped);
                byte.protection = match change {
                    Change::Unmapped => PROT_NONE,
                    Change::Protected(protection) => protection,
                    Change::MovedIn if is_writable(thread, byte.address) => {
                        PROT_READ | PROT_WRITE | PROT_EXEC
                    }
                    Change::MovedIn => PROT_READ | PROT_EXEC,
                };
            }
        }
    }

    /// Patches again wherever the original code is back. Tells of each point that had gone.
    pub fn restore(&mut self, thread: &Thread, mut tell: impl FnMut(u32, Finding)) {
        let mut is_any_pending = false;
        self.0.retain_mut(|point| {
            let can_run = point.all_have(PROT_EXEC);
            match point.contents() {
                Contents::Patched => point.was_unmapped = false,
                Contents::Original if can_run => {
                    let is_restored = point.write(thread);
                    point.was_unmapped = false;
                    match is_restored {
                        true => tell(point.tag, Finding::Restored),
                        false => tell(point.tag, Finding::Unwritable),
                    }
                    return is_restored;
                }
                Contents::Other if can_run && !point.all_have(PROT_WRITE) => {
                    if !point.was_unmapped {
                        tell(point.tag, Finding::Replaced);
                    }
                    return false;
                }
                _ => is_any_pending = true,
            }
            true
        });
        IS_ANY_PENDING.store(is_any_pending, Relaxed);
    }
}

/// Only dispatch comes with the handler that makes such a try safe.
fn is_writable(thread: &Thread, address: u64) -> bool {
    let rewrite = |byte: u8| memory::write(address, &byte);
    thread.is_interposed() && memory::read(address).and_then(rewrite).is_ok()
}

impl Placed {
    fn all_have(&self, right: i32) -> bool {
        self.bytes.iter().all(|byte| byte.protection & right != 0)
    }

    /// A patch that spans two pages may be gone from one of them.
    fn contents(&self) -> Contents {
        if !self.all_have(PROT_READ) {
            return Contents::Unreadable;
        }
        let mut contents = Contents::Patched;
        for byte in &self.bytes {
            match memory::read::<u8>(byte.address) {
                Ok(now) if now == byte.patched => {}
                Ok(now) if now == byte.original => contents = Contents::Original,
                Ok(_) => return Contents::Other,
                Err(_) => return Contents::Unreadable,
            }
        }
        contents
    }

    fn write(&self, thread: &Thread) -> bool {
        let is_one_run = |one: &Byte, next: &Byte| {
            next.address == one.address + 1 && next.protection == one.protection
        };
        self.bytes.chunk_by(is_one_run).all(|run| {
            let start = run[0].address;
            let patched = Vec::from_iter(run.iter().map(|byte| byte.patched));
            // SAFETY: writable meanwhile. A program that replaces code keeps its threads out of it.
            let store = || unsafe { patches::store(start, &patched) };
            let range = start..start + run.len() as u64;
            patches::unprotected(thread, range, run[0].protection, store).is_ok()
        })
    }
}
