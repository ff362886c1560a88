//! Where an exec would put a program's segments, and whether it could. Like [`Headers`], this
//! neither allocates nor panics.

use core::ffi::CStr;
use core::ops::Range;

use object::LittleEndian as LE;
use object::elf::{ET_EXEC, PF_X, PT_GNU_STACK, PT_INTERP, PT_LOAD};
use thiserror::Error;

use crate::headers::{Headers, ReadAt};

const PAGE: u64 = 4096;
/// The kernel maps nothing from here up unless it is asked to.
const ADDRESS_LIMIT: u64 = (1 << 47) - PAGE;

/// Each continues a sentence about the file.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Damage {
    #[error("is cut short: a segment lies past its end")]
    Truncated,
    #[error("is damaged: a segment cannot be mapped as its header says")]
    Segment,
    #[error("is damaged: its entry point is not in its code")]
    Entry,
    #[error("is damaged: the name of its dynamic loader cannot be read")]
    LoaderName,
}

/// In ELF virtual addresses, all below 2^47.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Whether those are its real addresses.
    pub is_fixed: bool,
    /// From the first segment to the last.
    pub pages: Range<u64>,
    /// A power of two, and at least a page.
    pub alignment: u64,
    /// The address space that the segments take.
    pub size: u64,
    pub entry: u64,
    /// Where the program headers are, or zero.
    pub headers: u64,
    pub has_executable_stack: bool,
}

impl<R: ReadAt> Headers<R> {
    /// The kernel finds most of this damage only when it is too late to fail the exec.
    pub fn layout(self, file_size: u64) -> Result<Layout, Damage> {
        let mut layout = Layout {
            is_fixed: self.file.e_type.get(LE) == ET_EXEC,
            pages: Range {
                start: ADDRESS_LIMIT,
                end: 0,
            },
            alignment: PAGE,
            size: 0,
            entry: self.file.e_entry.get(LE),
            headers: 0,
            has_executable_stack: false,
        };
        let mut has_entry = false;
        for segment in self.segments() {
            let is_code = segment.p_flags & PF_X != 0;
            if segment.p_type == PT_GNU_STACK {
                layout.has_executable_stack = is_code;
            }
            if segment.p_type != PT_LOAD {
                continue;
            }
            let (start, offset, stored) = (segment.p_vaddr, segment.p_offset, segment.p_filesz);
            let end = start.saturating_add(segment.p_memsz);
            let is_skewed = stored != 0 && start % PAGE != offset % PAGE;
            if end > ADDRESS_LIMIT || stored > segment.p_memsz || is_skewed {
                return Err(Damage::Segment);
            } else if stored != 0
                && offset.saturating_add(stored) > file_size.next_multiple_of(PAGE)
            {
                return Err(Damage::Truncated);
            }
            layout.pages.start = layout.pages.start.min(start & !(PAGE - 1));
            layout.pages.end = layout.pages.end.max(end.next_multiple_of(PAGE));
            layout.size += segment.p_memsz;
            if segment.p_align.is_power_of_two() && segment.p_align < ADDRESS_LIMIT {
                layout.alignment = layout.alignment.max(segment.p_align);
            }
            let inside = self.file.e_phoff.get(LE).checked_sub(offset);
            if let Some(inside) = inside.filter(|&inside| inside < stored) {
                layout.headers = start + inside;
            }
            has_entry |= is_code && (start..end).contains(&layout.entry);
        }
        has_entry.then_some(layout).ok_or(Damage::Entry)
    }

    /// The path of the program's dynamic loader, if it has one.
    pub fn loader(self, buffer: &mut [u8]) -> Result<Option<&CStr>, Damage> {
        let Some(segment) = self.find(PT_INTERP) else {
            return Ok(None);
        };
        let path = buffer.get_mut(..segment.p_filesz as usize);
        let path = path.ok_or(Damage::LoaderName)?;
        if (self.read_at)(segment.p_offset, path) != path.len() || !matches!(path, [_, .., 0]) {
            return Err(Damage::LoaderName);
        }
        Ok(CStr::from_bytes_until_nul(path).ok())
    }
}
