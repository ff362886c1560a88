//! The parts of an x86-64 ELF file that the rest of the crate reads.

use alloc::format;
use alloc::string::String;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};

use crate::SymbolError;
use crate::go::GoTable;

pub(crate) type Header = FileHeader64<LE>;

pub(crate) struct Elf<'a> {
    pub bytes: &'a [u8],
    header: &'a Header,
    segments: &'a [ProgramHeader64<LE>],
    sections: SectionTable<'a, Header>,
}

pub(crate) struct SymbolTable<'a> {
    pub symbols: &'a [Sym64<LE>],
    pub strings: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Elf<'a>, SymbolError> {
        let header = Header::parse(bytes)
            .ok()
            .filter(|header| header.e_machine(LE) == elf::EM_X86_64)
            .ok_or(SymbolError::NotElf)?;
        let damaged = SymbolError::Damaged;
        Ok(Elf {
            bytes,
            header,
            segments: header.program_headers(LE, bytes).map_err(damaged)?,
            sections: header.sections(LE, bytes).map_err(damaged)?,
        })
    }

    /// `.symtab` and `.dynsym`, where they exist.
    pub fn symbol_tables(&self) -> impl Iterator<Item = Result<SymbolTable<'a>, SymbolError>> {
        self.sections
            .iter()
            .filter(|section| matches!(section.sh_type(LE), elf::SHT_SYMTAB | elf::SHT_DYNSYM))
            .map(|section| self.symbol_table(section).map_err(SymbolError::Damaged))
    }

    fn symbol_table(&self, section: &SectionHeader64<LE>) -> object::Result<SymbolTable<'a>> {
        let strings = self.sections.section(section.link(LE))?;
        Ok(SymbolTable {
            symbols: section.data_as_array(LE, self.bytes)?,
            strings: strings.data(LE, self.bytes)?,
        })
    }

    pub fn is_code(&self, address: u64) -> bool {
        let holds = |start: u64, size: u64| address.checked_sub(start).is_some_and(|at| at < size);
        let in_segment = self.segments.iter().any(|segment| {
            segment.p_type(LE) == elf::PT_LOAD
                && segment.p_flags(LE) & elf::PF_X != 0
                && holds(segment.p_vaddr(LE), segment.p_filesz(LE))
        });
        // Some linkers put constants in the executable segment too.
        let in_section = self.sections.iter().any(|section| {
            section.sh_flags(LE) & u64::from(elf::SHF_EXECINSTR) != 0
                && holds(section.sh_addr(LE), section.sh_size(LE))
        });
        in_segment && (in_section || self.sections.is_empty())
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        let sections = self.sections.iter();
        let in_sections = sections.filter_map(|section| section.notes(LE, self.bytes).ok()?);
        // A file may have been stripped of its section table too.
        let segments = self.segments.iter();
        in_sections
            .chain(segments.filter_map(|segment| segment.notes(LE, self.bytes).ok()?))
            .flat_map(|notes| notes.map_while(Result::ok))
            .find(|note| {
                note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID
            })
            .map(|note| note.desc())
    }

    pub fn go_table(&self) -> Option<GoTable<'a>> {
        let loaded = || {
            self.segments
                .iter()
                .filter(|it| it.p_type(LE) == elf::PT_LOAD)
        };
        let bytes_at = |address: u64| {
            loaded().find_map(|it| {
                let offset = address.checked_sub(it.p_vaddr(LE))? as usize;
                it.data(LE, self.bytes)
                    .ok()?
                    .get(offset..)
                    .filter(|rest| !rest.is_empty())
            })
        };
        let mut writable = loaded().rev().filter(|it| it.p_flags(LE) & elf::PF_W != 0);
        writable.find_map(|it| {
            GoTable::find(
                bytes_at(it.p_vaddr(LE).checked_next_multiple_of(8)?)?,
                bytes_at,
            )
        })
    }

    /// The name and the CRC-32 of the separate debug file.
    pub fn debug_link(&self) -> Option<(&'a [u8], u32)> {
        let (_, section) = self.sections.section_by_name(LE, b".gnu_debuglink")?;
        let (name, crc) = section.data(LE, self.bytes).ok()?.split_last_chunk()?;
        Some((until_nul(name), u32::from_le_bytes(*crc)))
    }

    fn dynamic(&self) -> Option<&'a [Dyn64<LE>]> {
        let mut segments = self.segments.iter();
        segments.find_map(|segment| segment.dynamic(LE, self.bytes).ok().flatten())
    }
}

impl<'a> SymbolTable<'a> {
    /// The name without any `@VERSION`.
    pub fn name(&self, symbol: &Sym64<LE>) -> &'a [u8] {
        let rest = self.strings.get(symbol.st_name.get(LE) as usize..);
        let rest = rest.unwrap_or_default();
        &rest[..memchr::memchr2(0, b'@', rest).unwrap_or(rest.len())]
    }
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The GNU build-id in lower-case hexadecimal, as `readelf -n` prints it.
pub fn build_id(elf: &[u8]) -> Option<String> {
    let id = Elf::parse(elf).ok()?.build_id()?;
    (!id.is_empty()).then(|| hexadecimal(id))
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether the ELF virtual address lies among the file's instructions.
pub fn is_code(elf: &[u8], address: u64) -> bool {
    Elf::parse(elf).is_ok_and(|elf| elf.is_code(address))
}

/// The ELF virtual address and the bytes of the section `name`.
pub fn section<'a>(elf: &'a [u8], name: &str) -> Option<(u64, &'a [u8])> {
    let (_, section) = Elf::parse(elf)
        .ok()?
        .sections
        .section_by_name(LE, name.as_bytes())?;
    Some((section.sh_addr(LE), section.data(LE, elf).ok()?))
}

/// Of the executable segments, which stripping leaves as they are.
pub fn code_size(elf: &[u8]) -> u64 {
    let segments = Elf::parse(elf).map_or(&[][..], |elf| elf.segments).iter();
    let code =
        segments.filter(|it| it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE) & elf::PF_X != 0);
    code.map(|it| it.p_filesz(LE)).fold(0, u64::saturating_add)
}

/// Whether this is a whole x86-64 shared library, as `LD_PRELOAD` needs.
pub fn is_shared_library(elf: &[u8]) -> bool {
    let marks_a_program = |entry: &Dyn64<LE>| {
        entry.d_tag.get(LE) == u64::from(elf::DT_FLAGS_1)
            && entry.d_val.get(LE) & u64::from(elf::DF_1_PIE) != 0
    };
    Elf::parse(elf).is_ok_and(|elf| {
        let mut segments = elf.segments.iter();
        elf.header.e_type(LE) == elf::ET_DYN
            && segments.all(|segment| segment.data(LE, elf.bytes).is_ok())
            && elf
                .dynamic()
                .is_some_and(|entries| !entries.iter().any(marks_a_program))
    })
}
