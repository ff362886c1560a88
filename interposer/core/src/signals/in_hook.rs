//! Signals that come while the hook runs, or between it and the kernel.
//!
//! A call that a signal holds up starts again at its site. If the hook has passed it
//! already, the context that the handler returns to says so in r11, which the call
//! overwrites anyway. So the hook counts it once, and even a slow hook makes headway.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use syscomb_trampoline::{Context, label};

use crate::state::Thread;
use crate::state::hook::{self, HOOK, Stage, programs_context, wants};
use crate::state::run::run;
use crate::sys::SITE_LENGTH;

const SEEN: u64 = u64::from_le_bytes(*b"was seen");

/// Whether a signal that has interrupted `context` must wait for the hook.
pub fn is_running(thread: &Thread, context: &Context) -> bool {
    let is_on_stack = || HOOK.is_completed() && hook::stack(thread).contains(&context.rsp);
    thread.stage() == Stage::InHook || is_on_stack()
}

/// On its way from the hook to the kernel, a thread may have looked for signals already.
pub fn keep_from_kernel(thread: &Thread, context: &mut Context) {
    if (label::from_hook()..label::from_hook_to_rust()).contains(&context.rip) {
        *context = Context {
            rip: label::from_hook_to_rust(),
            rsp: programs_context(thread) as u64,
            r12: thread as *const Thread as u64,
            ..Context::default()
        };
    }
}

/// Makes the signals that have waited for the hook due.
pub fn heed_signals(thread: &Thread) {
    if thread.core.signal_pending_in_hook.load(Relaxed) {
        thread.core.signal_pending_in_hook.store(false, Relaxed);
        thread.core.signal_pending.store(true, SeqCst);
    }
}

/// The r11 for a call that was all but made, and is put back at its site.
pub fn mark_if_seen(context: &Context) -> u64 {
    match wants(context.rax as u32) {
        true => SEEN,
        false => context.flags,
    }
}

/// Another signal may come before the thread is back at its call.
pub fn keep_mark(thread: &Thread, context: &mut Context) {
    let resume = context.rip.wrapping_add(SITE_LENGTH);
    if thread.hook.seen.get() == Some((resume, context.rsp)) {
        (context.rcx, context.r11) = (resume, SEEN);
    }
}

/// The program is about to resume with `context`.
pub fn note_resumption(thread: &Thread, context: &Context) {
    let is_seen = context.r11 == SEEN && context.rcx == context.rip.wrapping_add(SITE_LENGTH);
    let seen = (is_seen && HOOK.is_completed()).then_some((context.rcx, context.rsp));
    thread.hook.seen.set(seen);
    if seen.is_some() {
        // The next verdict opens them again.
        run().closed.give_to(thread);
    }
}

pub fn take_seen(thread: &Thread, context: &Context) -> bool {
    thread.hook.seen.take() == Some((context.rip, context.rsp))
}
