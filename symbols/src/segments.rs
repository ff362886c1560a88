//! Between ELF virtual addresses and the file offsets by which the kernel names code.

use object::LittleEndian as LE;
use object::elf::{PT_LOAD, SHF_EXECINSTR};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use crate::elf::Header;

/// The address, file offset and size of each loaded segment.
fn segments(elf: &[u8]) -> impl Iterator<Item = (u64, u64, u64)> {
    let headers = Header::parse(elf).and_then(|header| header.program_headers(LE, elf));
    let loaded =
        (headers.unwrap_or_default().iter()).filter(|segment| segment.p_type(LE) == PT_LOAD);
    loaded.map(|segment| {
        (
            segment.p_vaddr(LE),
            segment.p_offset(LE),
            segment.p_filesz(LE),
        )
    })
}

fn translate(place: u64, from: u64, to: u64, size: u64) -> Option<u64> {
    to.checked_add(
        place
            .checked_sub(from)
            .filter(|&distance| distance < size)?,
    )
}

pub fn file_offset(elf: &[u8], address: u64) -> Option<u64> {
    segments(elf).find_map(|(start, offset, size)| translate(address, start, offset, size))
}

pub fn address_at(elf: &[u8], file_offset: u64) -> Option<u64> {
    segments(elf).find_map(|(start, offset, size)| translate(file_offset, offset, start, size))
}

/// The bytes of the segment that holds `address`, and its place among them.
pub fn segment_around(elf: &[u8], address: u64) -> Option<(&[u8], usize)> {
    segments(elf).find_map(|(start, offset, size)| {
        let place = translate(address, start, 0, size)?;
        let bytes = elf.get(offset as usize..)?.get(..size as usize)?;
        Some((bytes, place as usize))
    })
}

pub fn entry_point(elf: &[u8]) -> Option<u64> {
    Some(Header::parse(elf).ok()?.e_entry(LE))
}

/// Where the section that holds `address` begins, or without sections its segment.
pub fn section_start(elf: &[u8], address: u64) -> Option<u64> {
    let sections = Header::parse(elf)
        .ok()?
        .section_headers(LE, elf)
        .unwrap_or_default()
        .iter();
    let code = sections.filter(|section| section.sh_flags(LE) & u64::from(SHF_EXECINSTR) != 0);
    let sections = code.map(|section| (section.sh_addr(LE), section.sh_size(LE)));
    let mut spans = sections.chain(segments(elf).map(|(start, _, size)| (start, size)));
    let (start, _) = spans.find(|&(start, size)| translate(address, start, 0, size).is_some())?;
    Some(start)
}
