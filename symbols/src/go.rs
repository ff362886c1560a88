//! The functions of a Go program, from the table that its runtime keeps for tracebacks. That is the
//! section `.gopclntab`, which stripping leaves. This reads the form of Go 1.18 and later, in a file
//! or in memory, and neither allocates nor panics.

use core::ops::Range;

/// Of Go 1.18 and of Go 1.20, each with the sizes of an instruction and a pointer.
const MAGIC: [&[u8]; 2] = [
    b"\xf0\xff\xff\xff\0\0\x01\x08",
    b"\xf1\xff\xff\xff\0\0\x01\x08",
];
/// Words of the table's header.
const COUNT: usize = 1;
const NAMES: usize = 4;
const FUNCTIONS: usize = 8;
/// How far past the header the names may begin.
const NAMES_DISTANCE: Range<u64> = 72..129;
/// The word of the runtime's `moduledata` that says where Go's code begins.
const MODULE_TEXT: usize = 22;
/// A frame in one of these says how a call was made, but not who wanted it.
const WRAPPERS: [&str; 8] = [
    "runtime.",
    "runtime/",
    "internal/",
    "syscall.",
    "os.",
    "os/",
    "net.",
    "golang.org/x/sys/",
];

#[derive(Clone, Copy)]
pub struct GoTable<'a> {
    text: u64,
    names: &'a [u8],
    /// The offsets of each function's code and of its record, and then of the code's end.
    index: &'a [[u8; 8]],
    records: &'a [u8],
}

pub struct GoFunction<'a> {
    pub name: &'a [u8],
    /// Up to the next, and so with the padding.
    pub code: Range<u64>,
}

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.as_chunks().0.get(index)?))
}

fn half(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?))
}

pub fn is_go_wrapper(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"vendor/").unwrap_or(name);
    WRAPPERS
        .iter()
        .any(|package| name.starts_with(package.as_bytes()))
}

impl<'a> GoTable<'a> {
    /// A linker may merge the section with others, and a program may embed another. So this goes by
    /// the runtime's own pointers, in `data`. `bytes_at` gives what a segment has from an address on.
    pub fn find(data: &[u8], bytes_at: impl Fn(u64) -> Option<&'a [u8]>) -> Option<GoTable<'a>> {
        (0..data.len() / 8).find_map(|at| {
            let header = word(data, at)?;
            let distance = word(data, at + 1)?.wrapping_sub(header);
            NAMES_DISTANCE.contains(&distance).then_some(())?;
            let table = bytes_at(header).filter(|table| word(table, NAMES) == Some(distance))?;
            GoTable::parse(table, word(data, at + MODULE_TEXT)?)
        })
    }

    fn parse(table: &'a [u8], text: u64) -> Option<GoTable<'a>> {
        MAGIC.iter().find(|magic| table.starts_with(magic))?;
        let part = |index| table.get(usize::try_from(word(table, index)?).ok()?..);
        let records = part(FUNCTIONS)?;
        let index = records.as_chunks().0.get(..=word(table, COUNT)? as usize)?;
        Some(GoTable {
            text,
            names: part(NAMES)?,
            index,
            records,
        })
    }

    fn start_of(&self, entry: &[u8; 8]) -> u64 {
        self.text.saturating_add(half(entry, 0).unwrap_or(0).into())
    }

    fn function(&self, position: usize) -> Option<GoFunction<'a>> {
        let [entry, next] = self.index.get(position..)?.first_chunk()?;
        let record = self.records.get(half(entry, 1)? as usize..)?;
        let name = self.names.get(half(record, 1)? as usize..)?;
        Some(GoFunction {
            name: &name[..memchr::memchr(0, name)?],
            code: self.start_of(entry)..self.start_of(next),
        })
    }

    /// In the order of their addresses.
    pub fn functions(self) -> impl Iterator<Item = GoFunction<'a>> {
        (0..self.index.len()).map_while(move |position| self.function(position))
    }

    pub fn function_at(&self, address: u64) -> Option<GoFunction<'a>> {
        let next = self
            .index
            .partition_point(|entry| self.start_of(entry) <= address);
        self.function(next.checked_sub(1)?)
            .filter(|it| it.code.contains(&address))
    }
}
