//! Go's code, which has no `.eh_frame`, but a table of its functions and frame pointers.

use libc::{Elf64_Phdr, PF_R, PF_W, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};
use spin::Once;
use syscomb_symbols::{GoFunction, GoTable, is_go_wrapper};

use super::frames::Function;
use crate::sys::{INT3, memory};

/// How many frames of Go's own packages to pass over.
const DEEPEST: usize = 32;

/// With what is to be added to its addresses.
static TABLE: Once<(GoTable<'static>, u64)> = Once::new();

/// Looks for the table in the program, none of whose code has run.
pub fn adopt(bias: u64, headers: &[Elf64_Phdr]) {
    let loaded = || {
        headers
            .iter()
            .filter(|it| it.p_type == PT_LOAD && it.p_flags & PF_R != 0)
    };
    let bytes_at = |address: u64| {
        let length = loaded().find_map(|it| {
            it.p_filesz
                .checked_sub(address.checked_sub(it.p_vaddr)?)
                .filter(|&it| it != 0)
        })?;
        // SAFETY: part of a readable segment of the program, which stays mapped.
        Some(unsafe {
            core::slice::from_raw_parts(bias.wrapping_add(address) as *const u8, length as usize)
        })
    };
    let has_note = |it: &Elf64_Phdr| {
        let notes = bytes_at(it.p_vaddr).and_then(|bytes| bytes.get(..it.p_filesz as usize));
        // Not by `memchr`, whose first use runs a dozen `cpuid`, each of which leaves a virtual machine.
        notes.is_some_and(|notes| notes.windows(8).any(|it| it == b"\x04\0\0\0Go\0\0"))
    };
    // The search reads all its data, which other programs are spared.
    if headers.iter().any(|it| it.p_type == PT_GNU_EH_FRAME)
        && !headers
            .iter()
            .filter(|it| it.p_type == PT_NOTE)
            .any(has_note)
    {
        return;
    }
    let data = loaded().rev().filter(|it| it.p_flags & PF_W != 0);
    let mut data = data.filter_map(|it| bytes_at(it.p_vaddr.next_multiple_of(8)));
    // A dynamic loader may have relocated it by now.
    let found = data.find_map(|data| {
        let relocated = GoTable::find(data, |address| bytes_at(address.wrapping_sub(bias)));
        relocated
            .map(|table| (table, 0))
            .or_else(|| Some((GoTable::find(data, bytes_at)?, bias)))
    });
    found.map(|found| TABLE.call_once(|| found));
}

fn function_at(address: u64) -> Option<GoFunction<'static>> {
    let &(table, bias) = TABLE.get()?;
    let GoFunction { name, code } = table.function_at(address.wrapping_sub(bias))?;
    Some(GoFunction {
        name,
        code: code.start.wrapping_add(bias)..code.end.wrapping_add(bias),
    })
}

pub fn function_around(address: u64) -> Option<Function> {
    let code = function_at(address)?.code;
    let padding = code
        .clone()
        .rev()
        .take_while(|&at| memory::read(at) == Ok(INT3));
    Some(Function {
        body: code.start..code.end - padding.count() as u64,
        next_start: Some(code.end),
    })
}

/// Where the packages with sites end, if `text` holds Go's code. The linker puts a package after
/// those that it uses, and what follows `os` may take many megabytes.
pub fn end_of_sites(text: &core::ops::Range<u64>) -> Option<u64> {
    let &(table, bias) = TABLE.get()?;
    let first = table.functions().find(|it| it.name.starts_with(b"os."))?;
    Some(first.code.start.wrapping_add(bias)).filter(|end| text.contains(end))
}

/// If `address` is in Go's code, the return addresses above it, from the first outside Go's own
/// packages if there is one.
pub fn callers(address: u64, frame_pointer: u64) -> Option<impl Iterator<Item = u64>> {
    function_at(address)?;
    let frames =
        core::iter::successors(memory::read(frame_pointer).ok(), |&[next, _]: &[u64; 2]| {
            memory::read(next).ok()
        });
    let all = frames.take(DEEPEST).map(|[_, resume]| resume);
    let is_own =
        |resume: u64| function_at(resume.wrapping_sub(1)).is_some_and(|it| !is_go_wrapper(it.name));
    let first = all.clone().position(is_own);
    Some(all.skip(first.unwrap_or(0)))
}
