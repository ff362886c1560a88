//! An object's `.eh_frame`, which says where its functions start and end.

use alloc::vec::Vec;
use core::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameOffset, EndianSlice, FrameDescriptionEntry,
    LittleEndian, UnwindSection,
};

use crate::sys::memory;

pub type Bytes = EndianSlice<'static, LittleEndian>;

/// The version and encodings of `.eh_frame_hdr` as every linker writes it.
const SORTED_TABLE: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const HEADER_SIZE: u64 = 12;

#[derive(Clone, PartialEq, Eq)]
pub struct Frames {
    /// What the table's offsets count from.
    index: u64,
    table: u64,
    count: usize,
    section: Range<u64>,
}

#[derive(Clone)]
pub struct Function {
    pub body: Range<u64>,
    pub next_start: Option<u64>,
}

impl Frames {
    pub fn new(
        index: Range<u64>,
        mut readable: impl Iterator<Item = Range<u64>>,
    ) -> Option<Frames> {
        let [encodings, section, count] = memory::read::<[u32; 3]>(index.start).ok()?;
        let fits = HEADER_SIZE + 8 * u64::from(count) <= index.end - index.start;
        if encodings.to_le_bytes() != SORTED_TABLE || !fits || !index.start.is_multiple_of(4) {
            return None;
        }
        let start = (index.start + 4).wrapping_add_signed((section as i32).into());
        let end = readable.find(|segment| segment.contains(&start))?.end;
        Some(Frames {
            index: index.start,
            table: index.start + HEADER_SIZE,
            count: count as usize,
            section: start..end,
        })
    }

    /// Makes the index, which `gcc -static` leaves out. The section is mapped and readable. Allocates.
    pub fn of_section(section: Range<u64>) -> Frames {
        let mut frames = Frames {
            index: section.start,
            table: 0,
            count: 0,
            section,
        };
        let (section, bases) = frames.section();
        let (mut entries, mut table) = (section.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(EhFrame::cie_from_offset)
                && let Ok(start) =
                    i32::try_from(entry.initial_address().wrapping_sub(frames.index) as i64)
            {
                table.push([start, entry.offset() as i32]);
            }
        }
        table.sort_unstable();
        frames.count = table.len();
        frames.table = table.leak().as_ptr() as u64;
        frames
    }

    /// Each function's start and its entry, relative to the index.
    fn table(&self) -> &[[i32; 2]] {
        // SAFETY: within the index, which is mapped as long as its object's code is, or leaked.
        unsafe { core::slice::from_raw_parts(self.table as _, self.count) }
    }

    fn absolute(&self, offset: i32) -> u64 {
        self.index.wrapping_add_signed(offset.into())
    }

    pub fn section(&self) -> (EhFrame<Bytes>, BaseAddresses) {
        let Range { start, end } = self.section;
        // SAFETY: within a readable segment, mapped as long as its object's code is.
        let bytes =
            unsafe { core::slice::from_raw_parts(start as *const u8, (end - start) as usize) };
        (
            EhFrame::new(bytes, LittleEndian),
            BaseAddresses::default().set_eh_frame(start),
        )
    }

    /// The last entry that starts at or before `address`, and the start of the next.
    pub fn entry_before(
        &self,
        address: u64,
    ) -> Option<(FrameDescriptionEntry<Bytes>, Option<u64>)> {
        let next = self
            .table()
            .partition_point(|&[start, _]| self.absolute(start) <= address);
        let [_, entry] = self.table()[next.checked_sub(1)?];
        let offset = EhFrameOffset(self.absolute(entry).checked_sub(self.section.start)? as usize);
        let (section, bases) = self.section();
        let entry = section
            .fde_from_offset(&bases, offset, EhFrame::cie_from_offset)
            .ok()?;
        Some((
            entry,
            self.table()
                .get(next)
                .map(|&[start, _]| self.absolute(start)),
        ))
    }

    /// The last function that starts at or before `address`. It may end before it too.
    pub fn function_before(&self, address: u64) -> Option<Function> {
        let (entry, next_start) = self.entry_before(address)?;
        // The entry of a signal trampoline starts a byte early, inside padding.
        let early = u64::from(entry.is_signal_trampoline() && entry.initial_address() % 2 == 1);
        Some(Function {
            body: entry.initial_address() + early..entry.end_address(),
            next_start,
        })
    }
}
