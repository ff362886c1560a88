//! The executable segments of loaded ELF files. Readers take no lock.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use libc::{Elf64_Phdr, PF_R, PF_W, PF_X, PT_GNU_EH_FRAME, PT_LOAD};
use spin::Once;

use super::frames::{Frames, Function};
use super::go;
use crate::sys::PAGE;

const CAPACITY: usize = 4096;

static OBJECTS: [AtomicPtr<Object>; CAPACITY] = [const { AtomicPtr::new(null_mut()) }; CAPACITY];

/// The text of the object with [`Role::Loader`], which many calls ask for.
static LOADER: Once<Range<u64>> = Once::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    /// Its sites are never rewritten under dispatch, so that Rust sees each `dlopen`.
    Loader,
    /// Another dynamic loader than glibc's, such as musl's.
    LoaderAndLibc,
    /// Has no file, and takes a new protection only as a whole.
    Vdso,
    Ourselves,
    /// The hook, or a library of its namespace.
    Hook,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Layout {
    pub path: Vec<u8>,
    pub role: Role,
    /// What to add to an ELF virtual address.
    pub bias: u64,
    pub text: Range<u64>,
    pub protection: i32,
    /// Another segment lies in its first or last page, and has decided that page's protection.
    pub shares_page: bool,
    pub frames: Option<Frames>,
}

pub struct Object {
    pub layout: Layout,
    is_loaded: AtomicBool,
    /// The program has changed its protection or mapping, and perhaps its bytes.
    pub is_disturbed: AtomicBool,
    pub is_swept: AtomicBool,
    pub is_patched: AtomicBool,
    pub has_trapped: AtomicBool,
}

impl core::ops::Deref for Object {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        &self.layout
    }
}

impl Object {
    pub fn pages(&self) -> Range<u64> {
        pages_of(&self.text)
    }

    pub fn is_rewritable(&self) -> bool {
        self.role != Role::Ourselves
            && self.protection == libc::PROT_READ | libc::PROT_EXEC
            && !self.is_disturbed.load(Relaxed)
    }

    /// The last function that starts at or before `address`. It may end before it too.
    pub fn function_before(&self, address: u64) -> Option<Function> {
        go::function_around(address).or_else(|| self.frames.as_ref()?.function_before(address))
    }

    /// Under the lock.
    pub fn unload(&self) {
        self.is_loaded.store(false, Release);
    }
}

pub fn pages_of(range: &Range<u64>) -> Range<u64> {
    range.start & !(PAGE - 1)..range.end.saturating_add(PAGE - 1) & !(PAGE - 1)
}

pub fn protection_of(segment: &Elf64_Phdr) -> i32 {
    let rights = [
        (PF_R, libc::PROT_READ),
        (PF_W, libc::PROT_WRITE),
        (PF_X, libc::PROT_EXEC),
    ];
    let given = rights
        .iter()
        .filter(|(flag, _)| segment.p_flags & flag != 0);
    given.map(|(_, right)| right).sum()
}

fn ever_loaded() -> impl Iterator<Item = &'static Object> {
    // SAFETY: null, or leaked by `register`.
    OBJECTS
        .iter()
        .map_while(|slot| unsafe { slot.load(Acquire).as_ref() })
}

pub fn all() -> impl Iterator<Item = &'static Object> {
    ever_loaded().filter(|object| object.is_loaded.load(Acquire))
}

pub fn containing(address: u64) -> Option<&'static Object> {
    all().find(|object| object.text.contains(&address))
}

/// Whether a file that is still loaded has code there.
pub fn is_code(address: u64) -> bool {
    containing(address).is_some()
}

pub fn is_loader(address: u64) -> bool {
    LOADER.get().is_some_and(|text| text.contains(&address))
}

pub fn overlapping(range: Range<u64>) -> impl Iterator<Item = &'static Object> {
    all().filter(move |object| object.pages().start < range.end && range.start < object.pages().end)
}

/// Records the executable segments of one file, all of whose segments are mapped. `eh_frame` is
/// for a file that has no index of that section. Under the lock.
pub fn register(
    path: &[u8],
    role: Role,
    bias: u64,
    headers: &[Elf64_Phdr],
    eh_frame: Option<Range<u64>>,
) {
    let span = |header: &Elf64_Phdr| {
        let start = bias.wrapping_add(header.p_vaddr);
        start..start.wrapping_add(header.p_memsz)
    };
    let segments = || headers.iter().filter(|header| header.p_type == PT_LOAD);
    let frames = headers
        .iter()
        .find(|header| header.p_type == PT_GNU_EH_FRAME)
        .and_then(|index| {
            let readable = segments().filter(|header| header.p_flags & PF_R != 0);
            Frames::new(span(index), readable.map(span))
        })
        .or_else(|| eh_frame.map(Frames::of_section));
    for header in segments().filter(|header| header.p_flags & PF_X != 0) {
        if role == Role::Loader {
            LOADER.call_once(|| span(header));
        }
        let pages = pages_of(&span(header));
        let is_in_pages = |it: &Range<u64>| it.start < pages.end && pages.start < it.end;
        insert(Layout {
            shares_page: segments().map(span).filter(is_in_pages).count() > 1,
            path: path.to_vec(),
            role,
            bias,
            text: span(header),
            protection: protection_of(header),
            frames: frames.clone(),
        });
    }
}

/// A reader may still hold an unloaded object, so none is freed. One that comes
/// back to the same place is used again.
fn insert(layout: Layout) {
    let is_gone = |object: &Object| !object.is_loaded.load(Relaxed);
    if let Some(object) = ever_loaded().find(|object| is_gone(object) && object.layout == layout) {
        for flag in [
            &object.is_disturbed,
            &object.is_swept,
            &object.is_patched,
            &object.has_trapped,
        ] {
            flag.store(false, Relaxed);
        }
        return object.is_loaded.store(true, Release);
    }
    let count = ever_loaded().count();
    // With no slot left, the object is treated as generated code.
    let slot = if count < CAPACITY {
        Some(count)
    } else {
        ever_loaded().position(is_gone)
    };
    if let Some(slot) = slot {
        let object = Object {
            layout,
            is_loaded: true.into(),
            is_disturbed: false.into(),
            is_swept: false.into(),
            is_patched: false.into(),
            has_trapped: false.into(),
        };
        OBJECTS[slot].store(Box::into_raw(Box::new(object)), Release);
    }
}
