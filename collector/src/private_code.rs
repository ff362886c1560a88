//! Under bare `LD_PRELOAD` the collector's code is the library's file, and a write to a mapped file
//! shows in memory. If the program's user can write to it, the collector runs from a copy.

use std::ffi::{OsStr, c_void};
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use memmap2::MmapMut;
use nix::unistd::{AccessFlags, eaccess, geteuid};

/// A line of `/proc/self/maps`.
struct Mapping<'a> {
    range: Range<usize>,
    permissions: &'a [u8],
    path: &'a Path,
}

/// The process must have one thread.
pub(crate) fn copy_library() {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let mappings = Vec::from_iter(maps.split(|&byte| byte == b'\n').filter_map(parse));
    let here = copy_library as *const () as usize;
    let own = mappings.iter().find(|it| it.range.contains(&here));
    if let Some(library) = own.map(|own| own.path).filter(|path| can_change(path)) {
        (mappings.iter())
            .filter(|it| it.path == library && it.permissions.starts_with(b"r"))
            .for_each(replace_by_copy);
    }
}

/// The kernel lets nobody write to a running executable.
fn can_change(file: &Path) -> bool {
    let is_ours = fs::metadata(file).is_ok_and(|found| found.uid() == geteuid().as_raw());
    (is_ours || eaccess(file, AccessFlags::W_OK).is_ok())
        && !fs::read_link("/proc/self/exe").is_ok_and(|executable| executable == file)
}

fn parse(line: &[u8]) -> Option<Mapping<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let address = |text| usize::from_str_radix(text, 16).ok();
    Some(Mapping {
        range: address(start)?..address(end)?,
        permissions: fields.next()?,
        path: Path::new(OsStr::from_bytes(fields.nth(3)?.trim_ascii_start())),
    })
}

/// Touching each page would not do, as truncating the file drops private pages too.
/// Where new code is forbidden, as by `MemoryDenyWriteExecute=`, the file's code stays.
fn replace_by_copy(mapping: &Mapping<'_>) {
    let (original, length) = (mapping.range.start as *mut c_void, mapping.range.len());
    let Ok(mut copy) = MmapMut::map_anon(length) else {
        return;
    };
    let allows = |letter| i32::from(mapping.permissions.contains(&letter));
    let protection =
        libc::PROT_READ | (allows(b'w') * libc::PROT_WRITE) | (allows(b'x') * libc::PROT_EXEC);
    let (address, flags) = (
        copy.as_mut_ptr().cast::<c_void>(),
        libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
    );
    // SAFETY: the original is readable, and nothing writes to it before the same bytes take its place.
    let has_moved = unsafe {
        address.copy_from_nonoverlapping(original, length);
        libc::mprotect(address, length, protection) == 0
            && libc::mremap(address, length, length, flags, original) == original
    };
    if has_moved {
        std::mem::forget(copy);
    }
}
