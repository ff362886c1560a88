//! Keeps the run's descriptors open, and out of the program's sight.

use core::iter::once;

use libc::*;
use syscomb_config::handover::{Descriptor, Descriptors, PROGRAM_FILE};
use syscomb_trampoline::Context;

use crate::events::learning;
use crate::signals::perform;
use crate::state::Thread;
use crate::state::descriptors::{NONE, index_of, intact, set_number};
use crate::state::file::status_at;
use crate::state::run::run;
use crate::sys::{Syscall, SyscallResult, call, failure, memory};

/// In `linux_dirent64`.
const LENGTH_OFFSET: u64 = 16;
const NAME_OFFSET: u64 = 19;

/// The calls with which programs close descriptors, or look for those that are open.
#[expect(non_upper_case_globals)]
pub fn hides_from(number: u32) -> bool {
    matches!(
        number.into(),
        SYS_close | SYS_dup | SYS_fcntl | SYS_ioctl | SYS_fstat | SYS_newfstatat | SYS_statx
    )
}

/// Whether the call is to fail with `EBADF`.
pub fn is_hidden(thread: &Thread, call: &Syscall) -> bool {
    hides_from(call.number) && index_of(thread, call.args[0]).is_some()
}

/// `dup2` and `dup3`. A descriptor of ours moves out of the way.
pub fn replace(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [from, to, ..] = call.args;
    if index_of(thread, from).is_some() {
        return Err(failure(EBADF));
    }
    let Some(index) = index_of(thread, to) else {
        return perform(thread, call);
    };
    learning::record_call(thread, &call!(SYS_fcntl, to, F_DUPFD));
    let above = |lowest: i32| call!(SYS_fcntl, to, F_DUPFD, lowest);
    let ways = [
        above(to as i32),
        above(to as i32 / 2),
        above(3),
        call!(SYS_dup, to),
    ];
    // SAFETY: none touches memory.
    let make = |call| unsafe { thread.syscall(call) }.ok();
    let moved = ways.into_iter().find_map(make);
    set_number(thread, index, moved.map_or(NONE, |number| number as i32));
    perform(thread, call).inspect_err(|_| {
        set_number(thread, index, to as i32);
        moved.and_then(|copy| make(call!(SYS_close, copy)));
    })
}

/// Closes what lies around ours, unless a condition allows only the range that the program named.
pub fn close_range(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let (first, last) = (
        u64::from(call.args[0] as u32),
        u64::from(call.args[1] as u32),
    );
    let inside =
        |it: Option<Descriptor>| Some(it?.number as u64).filter(|it| (first..=last).contains(it));
    let ours = intact(thread).map(inside);
    if ours.iter().all(Option::is_none) {
        return perform(thread, call);
    }
    let mut sorted = ours;
    sorted.sort_unstable();
    let starts = once(first).chain(sorted.into_iter().flatten().map(|it| it + 1));
    let ends = sorted.into_iter().flatten().chain([last + 1]);
    let parts = starts.zip(ends).filter(|(start, end)| start < end);
    let parts = parts.map(|(start, end)| call.with(0, start).with(1, end - 1));
    if parts.clone().all(|part| thread.may_make(&part)) {
        return parts.clone().try_fold(0, |_, part| perform(thread, part));
    }
    perform(thread, call).inspect(|_| {
        let closed = (0..ours.len()).filter(|&index| ours[index].is_some());
        closed.for_each(|index| set_number(thread, index, NONE));
    })
}

/// `getdents64`, less our entries in `/proc/PID/fd`.
pub fn list(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [directory, buffer, ..] = call.args;
    loop {
        let read = perform(thread, call)?;
        let (mut offset, mut length) = (0, read);
        while offset < length {
            let entry = buffer + offset;
            let [low, high, kind] = memory::read::<[u8; 3]>(entry + LENGTH_OFFSET)?;
            // Another thread may be writing to the buffer.
            let size = u64::from(u16::from_le_bytes([low, high])).clamp(1, length - offset);
            if kind == DT_LNK && leads_to_ours(thread, directory, entry + NAME_OFFSET) {
                length -= size;
                memory::copy(entry, entry + size, (length - offset) as usize)?;
            } else {
                offset += size;
            }
        }
        if length != 0 || read == 0 {
            return Ok(length);
        }
    }
}

fn leads_to_ours(thread: &Thread, directory: u64, name: u64) -> bool {
    let find = || {
        let mut text = [0; 11];
        let text = str::from_utf8(memory::read_string(name, &mut text).ok()?).ok()?;
        let ours = run().descriptors[index_of(thread, text.parse::<u32>().ok()?.into())?]?;
        let found = status_at(thread, directory as i32, name, 0).ok()?;
        Some((found.st_dev, found.st_ino) == ours.file)
    };
    find() == Some(true)
}

/// Decides whether the next exec passes them on. Returns whether the state allows that.
pub fn pass_on(thread: &Thread, descriptors: &Descriptors, is_passed: bool) -> bool {
    let flags = if is_passed { 0 } else { FD_CLOEXEC };
    // SAFETY: touches no memory.
    let set =
        |it: &Descriptor| unsafe { thread.syscall(call!(SYS_fcntl, it.number, F_SETFD, flags)) };
    descriptors[..PROGRAM_FILE]
        .iter()
        .flatten()
        .all(|it| set(it).is_ok())
}
