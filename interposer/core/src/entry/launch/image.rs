//! Mapping a program or its dynamic loader, as an exec does.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use libc::{
    Elf64_Phdr, MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PF_R, PF_W, PROT_NONE,
    PROT_READ, PT_GNU_EH_FRAME, PT_GNU_RELRO, PT_LOAD,
};
use syscomb_symbols::{Headers, Layout, section};

use crate::entry::start::MappedFile;
use crate::patching::objects::{Role, pages_of, protection_of};
use crate::state::file::File;
use crate::sys::{Errno, PAGE, call};

pub struct Mapped {
    pub layout: Layout,
    pub bias: u64,
    pub headers: &'static [Elf64_Phdr],
}

impl Mapped {
    /// A file that may lie anywhere goes to `hint`, if that is free. The error continues a sentence.
    pub fn new(file: &File, hint: u64) -> Result<Mapped, String> {
        let unmappable = |errno| format!("it cannot be mapped: {errno}");
        // The exec check has seen all this, but the file may have changed since.
        let headers = Headers::read(file.reader()).ok_or("it is no x86-64 program")?;
        let size = file.status().map_err(unmappable)?.st_size as u64;
        let layout = headers
            .layout(size)
            .map_err(|damage| format!("it {damage}"))?;
        let mapped = Mapped {
            bias: reserve(&layout, hint).map_err(unmappable)?,
            headers: Vec::from_iter(headers.segments()).leak(),
            layout,
        };
        mapped.map_segments(file).map_err(unmappable)?;
        Ok(mapped)
    }

    pub fn address_of(&self, virtual_address: u64) -> u64 {
        self.bias.wrapping_add(virtual_address)
    }

    pub fn entry_point(&self) -> u64 {
        self.address_of(self.layout.entry)
    }

    pub fn segments(&self) -> impl Iterator<Item = &'static Elf64_Phdr> + Clone + use<> {
        (self.headers.iter()).filter(|it| it.p_type == PT_LOAD && it.p_memsz != 0)
    }

    /// The first `length` bytes of `segment`.
    pub fn span(&self, segment: &Elf64_Phdr, length: u64) -> Range<u64> {
        self.address_of(segment.p_vaddr)..self.address_of(segment.p_vaddr.wrapping_add(length))
    }

    fn map_segments(&self, file: &File) -> Result<(), Errno> {
        let mut used = Vec::new();
        for segment in self.segments() {
            let pages = pages_of(&self.span(segment, segment.p_memsz));
            // Its headers are read a second time, and only the first have been checked.
            let whole =
                self.address_of(self.layout.pages.start)..self.address_of(self.layout.pages.end);
            if pages.start < whole.start
                || pages.end > whole.end
                || segment.p_filesz > segment.p_memsz
            {
                return Err(Errno(libc::ETXTBSY));
            }
            self.map_segment(file, segment, pages.clone())?;
            used.push(pages);
        }
        used.sort_unstable_by_key(|pages| pages.start);
        let mut end = self.address_of(self.layout.pages.start);
        for pages in used {
            unmap(end..pages.start);
            end = end.max(pages.end);
        }
        Ok(())
    }

    fn map_segment(
        &self,
        file: &File,
        segment: &Elf64_Phdr,
        pages: Range<u64>,
    ) -> Result<(), Errno> {
        let stored = self.span(segment, segment.p_filesz);
        let zeros = if stored.is_empty() {
            pages.start
        } else {
            pages_of(&stored).end
        }..pages.end;
        let map = |range: Range<u64>, flags: i32, offset: u64| {
            let (size, flags) = (range.end - range.start, flags | MAP_PRIVATE | MAP_FIXED);
            let map = call!(
                SYS_mmap,
                range.start,
                size,
                protection_of(segment),
                flags,
                file.descriptor,
                offset
            );
            // SAFETY: within what is reserved for this file.
            let make = || unsafe { map.make() };
            if size == 0 { Ok(0) } else { make() }
        };
        map(pages.start..zeros.start, 0, segment.p_offset & !(PAGE - 1))?;
        if !stored.is_empty() && segment.p_memsz > segment.p_filesz && segment.p_flags & PF_W != 0 {
            // SAFETY: the rest of a page that was just mapped for writing, and that the file reaches.
            unsafe { (stored.end as *mut u8).write_bytes(0, (zeros.start - stored.end) as usize) };
        }
        map(zeros, MAP_ANONYMOUS, 0).map(drop)
    }

    pub fn describe(&self, file: &File, path: Vec<u8>, role: Role) -> MappedFile {
        let has_index = self.headers.iter().any(|it| it.p_type == PT_GNU_EH_FRAME);
        MappedFile {
            path,
            bias: self.bias,
            role,
            headers: self.headers,
            eh_frame: if has_index {
                None
            } else {
                self.section(file, ".eh_frame")
            },
        }
    }

    /// Where the section is, if all of it can be read there.
    fn section(&self, file: &File, name: &str) -> Option<Range<u64>> {
        let contents = file.map().ok()?;
        let (address, bytes) = section(&contents, name)?;
        let start = self.address_of(address);
        let end = start.checked_add(bytes.len() as u64)?;
        let readable = self.segments().filter(|it| it.p_flags & PF_R != 0);
        let mut spans = readable.map(|it| self.span(it, it.p_filesz));
        spans
            .any(|span| span.start <= start && end <= span.end)
            .then_some(start..end)
    }
}

/// Takes the address space for all segments, and returns the bias.
fn reserve(layout: &Layout, hint: u64) -> Result<u64, Errno> {
    let size = layout.pages.end - layout.pages.start;
    let (address, slack, flags) = match layout.is_fixed {
        true => (layout.pages.start, 0, MAP_FIXED_NOREPLACE),
        false => (hint, layout.alignment - PAGE, 0),
    };
    let flags = flags | MAP_PRIVATE | MAP_ANONYMOUS;
    // SAFETY: replaces no mapping.
    let found =
        unsafe { call!(SYS_mmap, address, size + slack, PROT_NONE, flags, u64::MAX).make() }?;
    let bias = found.wrapping_sub(layout.pages.start).wrapping_add(slack) & !(slack | (PAGE - 1));
    let start = bias.wrapping_add(layout.pages.start);
    unmap(found..start);
    unmap(start + size..found + size + slack);
    Ok(bias)
}

fn unmap(unused: Range<u64>) {
    if !unused.is_empty() {
        // SAFETY: a part of what `reserve` has taken, in which no segment lies.
        let _ = unsafe { call!(SYS_munmap, unused.start, unused.end - unused.start).make() };
    }
}

pub fn loader_path(program: &File) -> Option<Vec<u8>> {
    let mut path = [0; libc::PATH_MAX as usize];
    let path = Headers::read(program.reader())?.loader(&mut path).ok()??;
    Some(path.to_bytes().to_vec())
}

/// Makes read-only what the launcher has relocated, as a dynamic loader would.
pub fn protect_relocated(library: &MappedFile) {
    for segment in library
        .headers
        .iter()
        .filter(|it| it.p_type == PT_GNU_RELRO)
    {
        let start = library.bias + segment.p_vaddr;
        let (start, end) = (start & !(PAGE - 1), (start + segment.p_memsz) & !(PAGE - 1));
        // SAFETY: nothing writes there again.
        let _ = unsafe { call!(SYS_mprotect, start, end - start, PROT_READ).make() };
    }
}
