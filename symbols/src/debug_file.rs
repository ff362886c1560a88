//! Separate debug files, in the places where gdb looks for them.

use alloc::format;
use alloc::vec::Vec;

use crate::Files;
use crate::elf::{Elf, hexadecimal};

static CRC: crc::Crc<u32, crc::Table<16>> =
    crc::Crc::<u32, crc::Table<16>>::new(&crc::CRC_32_ISO_HDLC);

const DEBUG_ROOT: &[u8] = b"/usr/lib/debug";

/// The first answer that `ask` gets from a debug file that belongs to `object`.
pub(crate) fn search<T>(
    files: &impl Files,
    path: &[u8],
    object: &Elf<'_>,
    ask: impl Fn(&Elf<'_>) -> Option<T>,
) -> Option<T> {
    candidates(path, object).iter().find_map(|candidate| {
        let bytes = files.map(candidate)?;
        let debug = Elf::parse(&bytes).ok()?;
        // Asking comes first because a CRC reads the whole file.
        ask(&debug).filter(|_| belongs_to(&debug, object))
    })
}

fn candidates(path: &[u8], object: &Elf<'_>) -> Vec<Vec<u8>> {
    let mut paths = Vec::new();
    if let Some([first, rest @ ..]) = object.build_id() {
        let name = format!("/.build-id/{first:02x}/{}.debug", hexadecimal(rest));
        paths.push([DEBUG_ROOT, name.as_bytes()].concat());
    }
    if let Some((name, _)) = object.debug_link() {
        let directory = &path[..memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)];
        paths.push([directory, name].concat());
        paths.push([directory, b".debug/", name].concat());
        paths.push([DEBUG_ROOT, directory, name].concat());
    }
    paths
}

/// A file from another build would put points in the middle of instructions.
fn belongs_to(debug: &Elf<'_>, object: &Elf<'_>) -> bool {
    match (debug.build_id(), object.build_id()) {
        (Some(theirs), Some(ours)) => theirs == ours,
        _ => object
            .debug_link()
            .is_some_and(|(_, crc)| crc == CRC.checksum(debug.bytes)),
    }
}
