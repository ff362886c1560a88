//! The program's own changes to its mappings, where they touch code that the
//! library has rewritten or might.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::Context;

use crate::patching::placed_points::{self, Change};
use crate::patching::{lock, objects, page_zero, protection, sweep};
use crate::policy::points;
use crate::signals::{mask, perform};
use crate::state::{Thread, pool};
use crate::sys::{Syscall, SyscallResult, number};

pub fn range_of(call: &Syscall) -> Range<u64> {
    objects::pages_of(&(call.args[0]..call.args[0].saturating_add(call.args[1])))
}

fn touches_text(range: &Range<u64>) -> bool {
    objects::overlapping(range.clone()).next().is_some()
}

/// The ranges that `call` changes if it returns `result`, and how.
fn effects(call: &Syscall, result: u64) -> [(Range<u64>, Change); 2] {
    let [address, size, third, flags, ..] = call.args;
    let pages = |start: u64, size| objects::pages_of(&(start..start.saturating_add(size)));
    let none = (0..0, Change::Unmapped);
    let protected = Change::Protected(third as i32);
    match call.number.into() {
        libc::SYS_mmap => [(pages(result, size), protected), none],
        libc::SYS_munmap => [(pages(address, size), Change::Unmapped), none],
        libc::SYS_mremap => {
            let keeps_source = flags as i32 & libc::MREMAP_DONTUNMAP != 0;
            let source = pages(address, if keeps_source { 0 } else { size });
            [
                (source, Change::Unmapped),
                (pages(result, third), Change::MovedIn),
            ]
        }
        libc::SYS_mseal => [none.clone(), none],
        _ => [(pages(address, size), protected), none],
    }
}

/// Makes `call`, after which the text in `ranges` is no longer as its file has it.
fn disturb(
    thread: &Thread,
    call: Syscall,
    ranges: &[Range<u64>],
    becomes_writable: bool,
) -> SyscallResult {
    if !ranges.iter().any(touches_text) && !placed_points::is_any_pending() {
        return perform(thread, call);
    }
    let _handlers = mask::hold_off_handlers(thread);
    let mut code = lock(thread);
    // Code that is writable now may be read into, and be unreadable after the call.
    points::restore(thread, &mut code);
    let answer = perform(thread, call);
    for range in ranges {
        // Even a call that fails may have done a part.
        objects::overlapping(range.clone())
            .for_each(|object| object.is_disturbed.store(true, Relaxed));
        // Without dispatch, a site that is put back would never be seen again.
        if becomes_writable && answer.is_ok() && thread.is_interposed() {
            // The program may edit an instruction that a thunk would go on replaying.
            code.patches.undo_sites(range, pool::is_alone(thread));
        }
    }
    if let Ok(result) = answer {
        for (range, change) in effects(&call, result) {
            code.placed_points.note(thread, &range, change);
        }
        points::restore(thread, &mut code);
    }
    answer
}

/// `mmap`, `munmap`, `mremap` and `mseal`.
pub fn change(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [_, _, new_size, flags, new_address, _] = call.args;
    let has = |flag| flags as i32 & flag != 0;
    let mut ranges = [range_of(&call), 0..0];
    match call.number.into() {
        libc::SYS_mmap if !has(libc::MAP_FIXED) => return disturb(thread, call, &[], false),
        libc::SYS_mremap if has(libc::MREMAP_FIXED) => {
            ranges[1] = new_address..new_address.saturating_add(new_size);
        }
        // The last chance to write to it.
        libc::SYS_mseal if touches_text(&ranges[0]) => sweep(thread),
        _ => {}
    }
    disturb(thread, call, &ranges, false)
}

/// `mprotect` and `pkey_mprotect`.
pub fn protect(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let is_plain = call.number == number!(SYS_mprotect);
    let becomes_writable = is_plain && call.args[2] as i32 & libc::PROT_WRITE != 0;
    let ranges = [range_of(&call)];
    if !page_zero::is_mapped() {
        return disturb(thread, call, &ranges, becomes_writable);
    }
    protection::changing(thread, || disturb(thread, call, &ranges, becomes_writable))
}

/// `madvise`. Dropping pages of text changes nothing natively, but would drop
/// our patches, or half of one. So the advice goes only to what lies around.
pub fn advise(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let drops_pages = matches!(
        call.args[2] as i32,
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED
    );
    let mut rest = range_of(&call);
    if !drops_pages || rest.start != call.args[0] || !touches_text(&rest) {
        return perform(thread, call);
    }
    let code = lock(thread);
    while !rest.is_empty() {
        let patched = code
            .patches
            .first_in(&rest)
            .map_or(rest.end..rest.end, |patch| objects::pages_of(&patch));
        if rest.start < patched.start {
            perform(
                thread,
                call.with(0, rest.start).with(1, patched.start - rest.start),
            )?;
        }
        rest.start = patched.end;
    }
    Ok(0)
}
