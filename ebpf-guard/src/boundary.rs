//! Whether an address is where an instruction begins.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions};
use syscomb_symbols::{HostFiles, file_offset, function_at, section_start};

/// Where the instruction begins that `address` is in the middle of, if it is.
///
/// Decodes from the function's start, or in a stripped file from the section's.
pub fn split_instruction(path: &Path, elf: &[u8], address: u64) -> Option<u64> {
    let function = function_at(&HostFiles, path.as_os_str().as_bytes(), elf, address);
    let start = function
        .map(|(_, offset)| address - offset)
        .or_else(|| section_start(elf, address))?;
    let code = elf.get(file_offset(elf, start)? as usize..)?;
    let mut decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    let holder = decoder
        .iter()
        .find(|instruction| instruction.next_ip() > address)?;
    (holder.ip() != address).then_some(holder.ip())
}
