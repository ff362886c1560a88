//! The program's own changes to its mappings, where they touch code that the
//! library has rewritten or might.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use syscomb_trampoline::Context;

use super::{lock, objects, page_zero, sweep};
use crate::sys::{Answer, Call, number};
use crate::thread::{Thread, pool};

/// Calls that change a protection, now under way.
static PROTECTING: AtomicU32 = AtomicU32::new(0);
/// Generated code is being patched, under a protection that must not change.
static HOLDING_STILL: AtomicBool = AtomicBool::new(false);

pub fn range_of(call: &Call) -> Range<u64> {
    objects::pages_of(&(call.args[0]..call.args[0].saturating_add(call.args[1])))
}

fn touches_text(range: &Range<u64>) -> bool {
    objects::overlapping(range.clone()).next().is_some()
}

/// Makes `call`, after which the text in `range` is no longer as its file has it.
fn disturb(thread: &Thread, call: Call, range: Range<u64>, becomes_writable: bool) -> Answer {
    if !touches_text(&range) {
        return thread.perform(call);
    }
    let mut code = lock(thread);
    let answer = thread.perform(call);
    // Even a call that fails may have done a part.
    objects::overlapping(range.clone()).for_each(|object| object.is_disturbed.store(true, Relaxed));
    if becomes_writable && answer.is_ok() {
        // The program may edit an instruction that a thunk would go on replaying.
        code.patches.undo_sites(&range, pool::is_alone(thread));
    }
    answer
}

/// `mmap`, `munmap`, `mremap` and `mseal`.
pub fn change(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let [_, _, new_size, flags, new_address, _] = call.args;
    let mut range = range_of(&call);
    if call.number == number!(SYS_mmap) && flags as i32 & libc::MAP_FIXED == 0 {
        return thread.perform(call);
    }
    if call.number == number!(SYS_mremap)
        && flags as i32 & libc::MREMAP_FIXED != 0
        && !touches_text(&range)
    {
        range = new_address..new_address.saturating_add(new_size);
    }
    if call.number == number!(SYS_mseal) && touches_text(&range) {
        // The last chance to write to it.
        sweep(thread);
    }
    disturb(thread, call, range, false)
}

/// `mprotect` and `pkey_mprotect`.
pub fn protect(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let is_plain = call.number == number!(SYS_mprotect);
    let becomes_writable = is_plain && call.args[2] as i32 & libc::PROT_WRITE != 0;
    if !page_zero::is_mapped() {
        return disturb(thread, call, range_of(&call), becomes_writable);
    }
    PROTECTING.fetch_add(1, SeqCst);
    while HOLDING_STILL.load(SeqCst) {
        thread.pause();
    }
    let answer = disturb(thread, call, range_of(&call), becomes_writable);
    PROTECTING.fetch_sub(1, SeqCst);
    answer
}

/// `madvise`. Dropping pages of text changes nothing natively, but would drop
/// our patches, or half of one. So the advice goes only to what lies around.
pub fn advise(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let drops_pages = matches!(
        call.args[2] as i32,
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED
    );
    let mut rest = range_of(&call);
    if !drops_pages || rest.start != call.args[0] || !touches_text(&rest) {
        return thread.perform(call);
    }
    let code = lock(thread);
    while !rest.is_empty() {
        let patched = code
            .patches
            .first_in(&rest)
            .map_or(rest.end..rest.end, |patch| objects::pages_of(&patch));
        if rest.start < patched.start {
            thread.perform(call.with(0, rest.start).with(1, patched.start - rest.start))?;
        }
        rest.start = patched.end;
    }
    Ok(0)
}

/// Runs `body` while no thread changes a protection, or not at all if one is doing so.
pub fn holding_still<T>(body: impl FnOnce() -> T) -> Option<T> {
    HOLDING_STILL.store(true, SeqCst);
    let result = (PROTECTING.load(SeqCst) == 0).then(body);
    HOLDING_STILL.store(false, SeqCst);
    result
}

pub fn forget_other_threads() {
    PROTECTING.store(0, Relaxed);
}
