//! What exec would make of a file. This runs between a syscall site and the
//! kernel, so it neither allocates nor panics.

use object::elf;

use crate::headers::{Headers, ReadAt};
use crate::script::{LINE_SIZE, Script};

pub const GLIBC_LOADER: &str = "ld-linux-x86-64.so.2";

const LOADER_NAME_SIZE: usize = GLIBC_LOADER.len() + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    /// An x86-64 program that glibc's dynamic loader starts.
    Glibc,
    /// That loader itself.
    GlibcLoader,
    /// One that another loader starts, such as musl's.
    OtherLoader,
    Static,
    /// 32-bit, or for another machine.
    Foreign,
    Script,
    /// It begins as an ELF file does, but the kernel would answer ENOEXEC.
    OtherElf,
    /// The kernel's own formats would answer ENOEXEC.
    Unknown,
}

pub fn classify(read_at: impl ReadAt) -> Image {
    let mut head = [0; LINE_SIZE];
    let length = read_at(0, &mut head);
    if Script::parse(head).is_some() {
        return Image::Script;
    } else if !head.starts_with(&elf::ELFMAG) {
        return Image::Unknown;
    }
    let (class, machine) = (head[4], u16::from_le_bytes([head[18], head[19]]));
    if length >= 20 && (class != elf::ELFCLASS64 || machine != elf::EM_X86_64) {
        return Image::Foreign;
    }
    let Some(headers) = Headers::read(read_at) else {
        return Image::OtherElf;
    };
    let names_glibc_loader = |offset: u64| {
        let mut name = [0; LOADER_NAME_SIZE];
        read_at(offset, &mut name) == name.len()
            && name.strip_suffix(b"\0") == Some(GLIBC_LOADER.as_bytes())
    };
    let soname = || {
        let name = headers.dynamic_value(elf::DT_SONAME)?;
        headers.dynamic_strings()?.start.checked_add(name)
    };
    let last_part = |path: libc::Elf64_Phdr| {
        let start = path.p_filesz.checked_sub(LOADER_NAME_SIZE as u64)?;
        start.checked_add(path.p_offset)
    };
    match headers.find(elf::PT_INTERP) {
        Some(path) if last_part(path).is_some_and(names_glibc_loader) => Image::Glibc,
        Some(_) => Image::OtherLoader,
        None if soname().is_some_and(names_glibc_loader) => Image::GlibcLoader,
        None => Image::Static,
    }
}
