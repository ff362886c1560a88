//! The program's signal mask, and the kernel's.

use std::sync::atomic::AtomicBool;

use syscomb_trampoline::{Context, UserContext, register, syscomb_pretend_sigreturn};

use super::{RESERVED, SET_SIZE, altstack, pending};
use crate::hook;
use crate::own_filter::OwnFilters;
use crate::run::run;
use crate::sys::{Answer, Call, Errno, call, failure, memory};
use crate::thread::{Thread, pool};

pub fn sigprocmask(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let [how, set_address, old_address, size, ..] = call.args;
    if size != SET_SIZE {
        return Err(failure(libc::EINVAL));
    }
    let old = thread.signals.mask();
    if let Some(set) = memory::read_optional::<u64>(set_address)? {
        let set = match how as i32 {
            libc::SIG_UNBLOCK => set & !hook::kept_blocked(thread),
            _ => set | hook::kept_blocked(thread),
        };
        let new = match how as i32 {
            libc::SIG_BLOCK => old | set,
            libc::SIG_UNBLOCK => old & !set,
            libc::SIG_SETMASK => set,
            _ => return Err(failure(libc::EINVAL)),
        };
        let real = set & !RESERVED;
        if (new ^ old) & !(RESERVED | super::UNBLOCKABLE) != 0 && !waits_for_hook(thread) {
            thread.perform(call.with(1, &raw const real as u64).with(2, 0))?;
        }
        thread.signals.set_mask(new);
    }
    memory::write_optional(old_address, &old)?;
    Ok(0)
}

/// Whether a signal waits for the hook to return, so that all others must stay blocked.
pub(super) fn waits_for_hook(thread: &Thread) -> bool {
    thread.signals.deferred.get().is_some() && !thread.signals_wait()
}

pub fn sigpending(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let mut set = 0u64;
    thread.perform(call.with(0, &raw mut set as u64))?;
    set |= pending::held_set(thread) & thread.signals.mask();
    memory::copy(call.args[0], &raw const set as u64, call.args[1] as usize)?;
    Ok(0)
}

/// At start-up, with the mask that the previous program has handed over, if any.
pub fn adopt(thread: &Thread, handed_over: Option<u64>) -> Result<(), Errno> {
    let mut mask = handed_over.unwrap_or(0);
    if handed_over.is_none() {
        // SAFETY: the kernel writes `mask`.
        unsafe {
            thread.spend(call!(
                SYS_rt_sigprocmask,
                libc::SIG_BLOCK,
                0,
                &raw mut mask,
                SET_SIZE
            ))
        }?;
    }
    thread.signals.set_mask(mask);
    seal(thread);
    Ok(())
}

/// Blocks the ordinary signals until [`unseal`].
pub fn seal_ordinary(thread: &Thread) {
    if set_real(thread, !RESERVED) {
        thread.signals.is_sealed.set(true);
    }
}

/// Blocks every signal until [`unseal`]. A bad pointer is fatal meanwhile.
pub fn seal(thread: &Thread) {
    if set_real(thread, !0) {
        thread.signals.is_sealed.set(true);
    }
}

/// Like [`seal`], before a clone. A parent may wait long in `vfork`, and a signal without a
/// handler does no harm, unless a task besides these two may give it one.
pub fn seal_for_clone(thread: &Thread, is_awaited: bool) {
    let handled = match is_awaited && pool::threads().nth(2).is_none() {
        true => thread.signals.actions.get().handled(),
        false => !0,
    };
    if set_real(thread, thread.signals.mask() | RESERVED | handled) {
        thread.signals.is_sealed.set(true);
    }
}

/// Runs `body` while the kernel blocks the reserved signals in `set`, and tells it whether that
/// has worked. A bad pointer is fatal meanwhile.
pub(super) fn blocking_reserved<T>(thread: &Thread, set: u64, body: impl FnOnce(bool) -> T) -> T {
    let change = |how: i32| call!(SYS_rt_sigprocmask, how, &raw const set, 0, SET_SIZE);
    let (block, unblock) = (change(libc::SIG_BLOCK), change(libc::SIG_UNBLOCK));
    // A signal that comes meanwhile must leave the others blocked, so it cancels this.
    let set_with = |reserved: u64| {
        let ordinary = match thread.signals.is_sealed.get() {
            true => !RESERVED,
            false => unsealed(thread),
        };
        try_sigreturn(thread, ordinary | reserved, &thread.core.attention)
    };
    // SAFETY: the kernel only reads `set`.
    let spend = |call| unsafe { thread.spend(call) }.is_ok();
    let is_blocked = set != 0 && (thread.may(&unblock) && spend(block) || set_with(set));
    let result = body(is_blocked);
    if is_blocked && !spend(unblock) && !set_with(0) {
        seal_ordinary(thread);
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
    let is_blocked = !thread.is_interposed() && unsafe { thread.spend(block) }.is_ok();
    is_blocked.then(|| HeldOff(thread, before))
}

impl Drop for HeldOff<'_> {
    fn drop(&mut self) {
        let before = &raw const self.1;
        let restore = call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, before, 0, SET_SIZE);
        // SAFETY: the kernel only reads the mask.
        let _ = unsafe { self.0.spend(restore) };
    }
}

pub fn unseal(thread: &Thread) {
    if thread.signals.is_sealed.replace(false) {
        set_real(thread, unsealed(thread));
    }
}

fn unsealed(thread: &Thread) -> u64 {
    let has_deferred = thread.signals.deferred.get().is_some();
    !RESERVED
        & if has_deferred {
            !0
        } else {
            thread.signals.mask()
        }
}

/// Gives a new thread its signal stack and its mask.
pub fn unseal_on_own_stack(thread: &Thread) {
    thread.signals.is_sealed.set(false);
    if !pretend_sigreturn(thread, unsealed(thread)) {
        // Without a stack, a signal could not find its thread.
        if let Err(errno) = altstack::register(thread) {
            give_up!(thread, "cannot give a thread its signal stack: {errno}");
        }
        set_real(thread, unsealed(thread));
    }
}

fn set_mask_call(mask: &u64) -> Call {
    call!(
        SYS_rt_sigprocmask,
        libc::SIG_SETMASK,
        mask as *const u64,
        0,
        SET_SIZE
    )
}

pub(super) fn can_change_under(filters: &OwnFilters) -> bool {
    filters.allow(&set_mask_call(&0)) || filters.allow(&call!(SYS_rt_sigreturn))
}

/// Fails only under a filter of the program's own.
pub(super) fn set_real(thread: &Thread, mask: u64) -> bool {
    // SAFETY: the kernel only reads `mask`.
    unsafe { thread.spend(set_mask_call(&mask)) }.is_ok() || pretend_sigreturn(thread, mask)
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

fn try_sigreturn(thread: &Thread, mask: u64, attention: &AtomicBool) -> bool {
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
        let is_done = syscomb_pretend_sigreturn(&mut context, attention);
        if let Some(rights) = rights {
            register::set_key_rights(rights);
        }
        is_done
    }
}
