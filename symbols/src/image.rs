//! What exec would make of a file. This runs between a syscall site and the
//! kernel, so it neither allocates nor panics.

use core::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, ProgramHeader64};
use object::pod::{self, Pod};

use crate::elf::Header;

/// How much of a file the kernel reads to choose its format.
pub const HEAD_SIZE: usize = 256;
pub const GLIBC_LOADER: &str = "ld-linux-x86-64.so.2";

const LOADER_NAME_SIZE: usize = GLIBC_LOADER.len() + 1;

#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// `interpreter` is a range of the head.
    Script {
        interpreter: Range<usize>,
    },
    /// The kernel's own formats would answer ENOEXEC.
    Unknown,
}

/// `head` is the first [`HEAD_SIZE`] bytes of the file, or all of a shorter one.
/// `read_at(offset, buffer)` returns how many bytes it read.
pub fn classify(head: &[u8], read_at: impl FnMut(u64, &mut [u8]) -> usize) -> Image {
    let image = if head.starts_with(b"#!") {
        script_interpreter(head).map(|interpreter| Image::Script { interpreter })
    } else if head.starts_with(&elf::ELFMAG) {
        classify_elf(head, read_at)
    } else {
        None
    };
    image.unwrap_or(Image::Unknown)
}

/// The address space that the segments of an x86-64 program take.
pub(crate) fn loaded_size(head: &[u8], read_at: impl FnMut(u64, &mut [u8]) -> usize) -> u64 {
    let Ok((header, _)) = pod::from_bytes::<Header>(head) else {
        return 0;
    };
    let mut program = Program { header, read_at };
    let segments = (0..header.e_phnum.get(LE)).map_while(|index| program.segment(index));
    let loaded = segments.filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
    loaded.fold(0, |sum, segment| {
        sum.saturating_add(segment.p_memsz.get(LE))
    })
}

fn script_interpreter(head: &[u8]) -> Option<Range<usize>> {
    let mut bytes = head.iter().enumerate().take(HEAD_SIZE).skip(2).peekable();
    while bytes.next_if(|(_, byte)| b" \t".contains(byte)).is_some() {}
    let &(start, _) = bytes.peek()?;
    let end = match bytes.find(|(_, byte)| b" \t\n\0".contains(byte)) {
        Some((end, _)) => end,
        None if head.len() < HEAD_SIZE => head.len(),
        // The kernel refuses a name that may have been cut short.
        None => return None,
    };
    (start < end).then_some(start..end)
}

fn classify_elf(head: &[u8], read_at: impl FnMut(u64, &mut [u8]) -> usize) -> Option<Image> {
    let (header, _) = pod::from_bytes::<Header>(head).ok()?;
    if header.e_ident.class != elf::ELFCLASS64 || header.e_machine.get(LE) != elf::EM_X86_64 {
        return Some(Image::Foreign);
    }
    if !matches!(header.e_type.get(LE), elf::ET_EXEC | elf::ET_DYN) {
        return None;
    }
    let mut program = Program { header, read_at };
    // A file whose last header is missing is cut short, not static.
    program.segment(header.e_phnum.get(LE).checked_sub(1)?)?;
    Some(
        match program.find_segment(|segment| segment.p_type.get(LE) == elf::PT_INTERP) {
            Some(path) if program.is_path_of_glibc_loader(&path) => Image::Glibc,
            Some(_) => Image::OtherLoader,
            None if program
                .soname()
                .is_some_and(|at| program.names_glibc_loader(at)) =>
            {
                Image::GlibcLoader
            }
            None => Image::Static,
        },
    )
}

struct Program<'a, R> {
    header: &'a Header,
    read_at: R,
}

impl<R: FnMut(u64, &mut [u8]) -> usize> Program<'_, R> {
    /// Entry `index` of the array at the file offset `table`.
    fn entry<T: Pod>(&mut self, table: u64, index: u64) -> Option<T> {
        let offset = table.checked_add(index.checked_mul(size_of::<T>() as u64)?)?;
        let mut buffer = [0; size_of::<ProgramHeader64<LE>>()];
        let buffer = buffer.get_mut(..size_of::<T>())?;
        let length = (self.read_at)(offset, buffer);
        Some(*pod::from_bytes(buffer.get(..length)?).ok()?.0)
    }

    fn segment(&mut self, index: u16) -> Option<ProgramHeader64<LE>> {
        self.entry(self.header.e_phoff.get(LE), index.into())
    }

    fn find_segment(
        &mut self,
        wanted: impl Fn(&ProgramHeader64<LE>) -> bool,
    ) -> Option<ProgramHeader64<LE>> {
        (0..self.header.e_phnum.get(LE))
            .map_while(|index| self.segment(index))
            .find(wanted)
    }

    fn is_path_of_glibc_loader(&mut self, path: &ProgramHeader64<LE>) -> bool {
        let name = path.p_filesz.get(LE).checked_sub(LOADER_NAME_SIZE as u64);
        name.and_then(|name| name.checked_add(path.p_offset.get(LE)))
            .is_some_and(|offset| self.names_glibc_loader(offset))
    }

    fn names_glibc_loader(&mut self, offset: u64) -> bool {
        let mut name = [0; LOADER_NAME_SIZE];
        (self.read_at)(offset, &mut name) == name.len()
            && name.strip_suffix(b"\0") == Some(GLIBC_LOADER.as_bytes())
    }

    /// The file offset of the name that a shared object gives itself.
    fn soname(&mut self) -> Option<u64> {
        let dynamic = self.find_segment(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC)?;
        let name = self.dynamic_value(&dynamic, elf::DT_SONAME)?;
        let address = self
            .dynamic_value(&dynamic, elf::DT_STRTAB)?
            .checked_add(name)?;
        let offset_in = |segment: &ProgramHeader64<LE>| {
            let offset = address.checked_sub(segment.p_vaddr.get(LE))?;
            (segment.p_type.get(LE) == elf::PT_LOAD && offset < segment.p_filesz.get(LE))
                .then_some(offset)
        };
        let segment = self.find_segment(|segment| offset_in(segment).is_some())?;
        offset_in(&segment)?.checked_add(segment.p_offset.get(LE))
    }

    fn dynamic_value(&mut self, dynamic: &ProgramHeader64<LE>, tag: u32) -> Option<u64> {
        (0..dynamic.p_filesz.get(LE) / size_of::<Dyn64<LE>>() as u64)
            .map_while(|index| self.entry::<Dyn64<LE>>(dynamic.p_offset.get(LE), index))
            .take_while(|entry| entry.d_tag.get(LE) != u64::from(elf::DT_NULL))
            .find(|entry| entry.d_tag.get(LE) == u64::from(tag))
            .map(|entry| entry.d_val.get(LE))
    }
}
