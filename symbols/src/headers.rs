//! The program headers of an x86-64 ELF file, read a piece at a time. This runs between a syscall
//! site and the kernel, so it neither allocates nor panics.

use core::ops::Range;

use libc::Elf64_Phdr;
use object::LittleEndian as LE;
use object::elf::{self, Dyn64, ProgramHeader64};
use object::pod::{self, Pod};

use crate::elf::Header;

/// Fills a buffer from an offset in a file, and returns how many bytes it read.
pub trait ReadAt: Fn(u64, &mut [u8]) -> usize + Copy {}

impl<T: Fn(u64, &mut [u8]) -> usize + Copy> ReadAt for T {}

/// Reads a file that is in memory.
pub fn reader_of(bytes: &[u8]) -> impl ReadAt {
    move |offset, buffer: &mut [u8]| {
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        length
    }
}

#[derive(Clone, Copy)]
pub struct Headers<R> {
    pub(crate) file: Header,
    pub(crate) read_at: R,
}

/// Entry `index` of the array at the file offset `table`.
fn entry<T: Pod>(read_at: impl ReadAt, table: u64, index: u64) -> Option<T> {
    let offset = table.checked_add(index.checked_mul(size_of::<T>() as u64)?)?;
    let mut buffer = [0; size_of::<Header>()];
    let buffer = buffer.get_mut(..size_of::<T>())?;
    let length = read_at(offset, buffer);
    Some(*pod::from_bytes(buffer.get(..length)?).ok()?.0)
}

impl<R: ReadAt> Headers<R> {
    /// `None` unless it is an x86-64 program or library that has all its program headers.
    pub fn read(read_at: R) -> Option<Headers<R>> {
        /// The kernel reads no more.
        const MOST: u16 = (65536 / size_of::<Elf64_Phdr>()) as u16;
        let file: Header = entry(read_at, 0, 0)?;
        let headers = Headers { file, read_at };
        let last = file.e_phnum.get(LE).checked_sub(1)?;
        let is_program = file.e_ident.magic == elf::ELFMAG
            && file.e_machine.get(LE) == elf::EM_X86_64
            && matches!(file.e_type.get(LE), elf::ET_EXEC | elf::ET_DYN)
            && usize::from(file.e_phentsize.get(LE)) == size_of::<Elf64_Phdr>()
            && last < MOST;
        (is_program && headers.segment(last).is_some()).then_some(headers)
    }

    fn segment(&self, index: u16) -> Option<Elf64_Phdr> {
        let it: ProgramHeader64<LE> = entry(self.read_at, self.file.e_phoff.get(LE), index.into())?;
        Some(Elf64_Phdr {
            p_type: it.p_type.get(LE),
            p_flags: it.p_flags.get(LE),
            p_offset: it.p_offset.get(LE),
            p_vaddr: it.p_vaddr.get(LE),
            p_paddr: it.p_paddr.get(LE),
            p_filesz: it.p_filesz.get(LE),
            p_memsz: it.p_memsz.get(LE),
            p_align: it.p_align.get(LE),
        })
    }

    pub fn segments(self) -> impl Iterator<Item = Elf64_Phdr> {
        (0..self.file.e_phnum.get(LE)).map_while(move |index| self.segment(index))
    }

    pub(crate) fn find(self, kind: u32) -> Option<Elf64_Phdr> {
        self.segments().find(|segment| segment.p_type == kind)
    }

    pub(crate) fn dynamic_value(self, tag: u32) -> Option<u64> {
        let dynamic = self.find(elf::PT_DYNAMIC)?;
        (0..dynamic.p_filesz / size_of::<Dyn64<LE>>() as u64)
            .map_while(|index| entry::<Dyn64<LE>>(self.read_at, dynamic.p_offset, index))
            .take_while(|entry| entry.d_tag.get(LE) != u64::from(elf::DT_NULL))
            .find(|entry| entry.d_tag.get(LE) == u64::from(tag))
            .map(|entry| entry.d_val.get(LE))
    }

    /// Where the file has the names that the dynamic loader reads.
    pub(crate) fn dynamic_strings(self) -> Option<Range<u64>> {
        let address = self.dynamic_value(elf::DT_STRTAB)?;
        let start = self.segments().find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr)?;
            let is_inside = segment.p_type == elf::PT_LOAD && offset < segment.p_filesz;
            offset.checked_add(segment.p_offset).filter(|_| is_inside)
        })?;
        Some(start..start.checked_add(self.dynamic_value(elf::DT_STRSZ)?)?)
    }

    /// The highest `N` of the versions `GLIBC_2.N` that the file defines or needs.
    pub fn newest_glibc(self) -> Option<u32> {
        const NAME: &[u8] = b"GLIBC_2.";
        const CHUNK: usize = 2048;
        /// A name that one chunk cuts is whole in the next.
        const STEP: usize = CHUNK - 16;
        let strings = self.dynamic_strings()?;
        let (mut chunk, mut newest) = ([0; CHUNK], None);
        for offset in strings.clone().step_by(STEP) {
            let wanted = (strings.end - offset).min(CHUNK as u64) as usize;
            let length = (self.read_at)(offset, &mut chunk[..wanted]);
            let text = chunk.get(..length).filter(|text| !text.is_empty())?;
            for start in memchr::memmem::find_iter(text, NAME) {
                let mut parts = text[start + NAME.len()..].split(|byte| !byte.is_ascii_digit());
                let number = parts
                    .next()
                    .and_then(|it| str::from_utf8(it).ok()?.parse().ok());
                newest = newest.max(number);
            }
        }
        newest
    }
}
