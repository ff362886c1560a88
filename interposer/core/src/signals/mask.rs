//! The program's signal mask, and the kernel's.

use core::sync::atomic::AtomicBool;

use syscomb_trampoline::{UserContext, register, syscomb_pretend_sigreturn};

use super::altstack;
use crate::events::report::give_up;
use crate::state::own_filters::OwnFilters;
use crate::state::run::run;
use crate::state::signals::{RESERVED, SET_SIZE};
use crate::state::{Thread, pool};
use crate::sys::{Errno, Syscall, call};

/// Whether a signal waits for the hook to return, so that all others must stay blocked.
pub fn waits_for_hook(thread: &Thread) -> bool {
    thread.signals.deferred.get().is_some() && !thread.has_signal_pending()
}

/// At start-up, with the mask that the previous program has handed over, if any.
pub fn adopt(thread: &Thread, handed_over: Option<u64>) -> Result<(), Errno> {
    let mut mask = handed_over.unwrap_or(0);
    if handed_over.is_none() {
        // SAFETY: the kernel writes `mask`.
        unsafe {
            thread.syscall(call!(
                SYS_rt_sigprocmask,
                libc::SIG_BLOCK,
                0,
                &raw mut mask,
                SET_SIZE
            ))
        }?;
    }
    thread.signals.set_mask(mask);
    block_all(thread);
    Ok(())
}

/// Blocks the ordinary signals until [`unblock`].
pub fn block_ordinary(thread: &Thread) {
    if set_real(thread, !RESERVED) {
        thread.signals.blocks_all.set(true);
    }
}

/// Blocks every signal until [`unblock`]. A bad pointer is fatal meanwhile.
pub fn block_all(thread: &Thread) {
    if set_real(thread, !0) {
        thread.signals.blocks_all.set(true);
    }
}

/// Like [`block_all`], before a clone. A parent may wait long in `vfork`, and a signal without a
/// handler does no harm, unless a task besides these two may give it one.
pub fn block_for_clone(thread: &Thread, is_awaited: bool) {
    let handled = match is_awaited && pool::threads().nth(2).is_none() {
        true => thread.signals.actions.get().handled(),
        false => !0,
    };
    if set_real(thread, thread.signals.mask() | RESERVED | handled) {
        thread.signals.blocks_all.set(true);
    }
}

/// Runs `body` while the kernel blocks the reserved signals in `set`, and tells it whether that
/// has worked. A bad pointer is fatal meanwhile.
pub fn blocking_reserved<T>(thread: &Thread, set: u64, body: impl FnOnce(bool) -> T) -> T {
    let change = |how: i32| call!(SYS_rt_sigprocmask, how, &raw const set, 0, SET_SIZE);
    let (block, unblock) = (change(libc::SIG_BLOCK), change(libc::SIG_UNBLOCK));
    // A signal that comes meanwhile must leave the others blocked, so it cancels this.
    let set_with = |reserved: u64| {
        let ordinary = match thread.signals.blocks_all.get() {
            true => !RESERVED,
            false => unblocked(thread),
        };
        try_sigreturn(thread, ordinary | reserved, &thread.core.signal_pending)
    };
    // SAFETY: the kernel only reads `set`.
    let make = |call| unsafe { thread.syscall(call) }.is_ok();
    let is_blocked = set != 0 && (thread.may_make(&unblock) && make(block) || set_with(set));
    let result = body(is_blocked);
    if is_blocked && !make(unblock) && !set_with(0) {
        block_ordinary(thread);
    }
    result
}

/// Puts the mask back when it is dropped.
pub struct HeldOff<'a>(&'a Thread, u64);

/// With dispatch off, the program's handlers do not wait for Rust, and one that wanted a lock which
/// its thread holds would spin for ever. This blocks them, if the state allows.
pub fn hold_off_handlers(thread: &Thread) -> Option<HeldOff<'_>> {
    let (all, mut before) = (!0u64, 0u64);
    let (all, old) = (&raw const all, &raw mut before);
    let block = call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, all, old, SET_SIZE);
    // SAFETY: the kernel reads one local and writes the other.
    let is_blocked = !thread.is_interposed() && unsafe { thread.syscall(block) }.is_ok();
    is_blocked.then(|| HeldOff(thread, before))
}

impl Drop for HeldOff<'_> {
    fn drop(&mut self) {
        let before = &raw const self.1;
        let restore = call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, before, 0, SET_SIZE);
        // SAFETY: the kernel only reads the mask.
        let _ = unsafe { self.0.syscall(restore) };
    }
}

pub fn unblock(thread: &Thread) {
    if thread.signals.blocks_all.replace(false) {
        set_real(thread, unblocked(thread));
    }
}

fn unblocked(thread: &Thread) -> u64 {
    let has_deferred = thread.signals.deferred.get().is_some();
    !RESERVED
        & if has_deferred {
            !0
        } else {
            thread.signals.mask()
        }
}

/// Gives a new thread its signal stack and its mask.
pub fn unblock_on_own_stack(thread: &Thread) {
    thread.signals.blocks_all.set(false);
    // Two plain calls are quicker than a `sigreturn`.
    match altstack::register(thread) {
        Ok(_) => _ = set_real(thread, unblocked(thread)),
        Err(_) if pretend_sigreturn(thread, unblocked(thread)) => {}
        // Without a stack, a signal could not find its thread.
        Err(errno) => give_up!(thread, "cannot give a thread its signal stack: {errno}"),
    }
}

fn set_mask_call(mask: &u64) -> Syscall {
    call!(
        SYS_rt_sigprocmask,
        libc::SIG_SETMASK,
        mask as *const u64,
        0,
        SET_SIZE
    )
}

pub fn can_change_under(filters: &OwnFilters) -> bool {
    filters.allow(&set_mask_call(&0)) || filters.allow(&call!(SYS_rt_sigreturn))
}

/// Fails only under a filter of the program's own.
pub fn set_real(thread: &Thread, mask: u64) -> bool {
    // SAFETY: the kernel only reads `mask`.
    unsafe { thread.syscall(set_mask_call(&mask)) }.is_ok() || pretend_sigreturn(thread, mask)
}

/// Sets the mask and the signal stack with the one call that every state allows.
fn pretend_sigreturn(thread: &Thread, mask: u64) -> bool {
    while thread.own_filters.allow(&call!(SYS_rt_sigreturn)) {
        // A signal may cancel an attempt, but the caller needs it done.
        if try_sigreturn(thread, mask, &false.into()) {
            return true;
        }
    }
    false
}

fn try_sigreturn(thread: &Thread, mask: u64, signal_pending: &AtomicBool) -> bool {
    const USER_CODE: u16 = 0x33;
    const USER_DATA: u16 = 0x2b;
    if !thread.own_filters.allow(&call!(SYS_rt_sigreturn)) {
        return false;
    }
    let mut context = UserContext {
        stack: thread.signal_stack(),
        segments: [USER_CODE, 0, 0, USER_DATA],
        mask,
        ..UserContext::default()
    };
    // SAFETY: to Rust this is a call that keeps what the C convention keeps.
    // The program's key rights are kept here.
    unsafe {
        let rights = run().has_protection_keys.then(|| register::key_rights());
        let is_done = syscomb_pretend_sigreturn(&mut context, signal_pending);
        if let Some(rights) = rights {
            register::set_key_rights(rights);
        }
        is_done
    }
}
