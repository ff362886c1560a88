//! `rt_sigreturn`.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_events::Outcome;
use syscomb_trampoline::{Context, UserContext, label, syscomb_sigreturn};

use crate::events::trace;
use crate::signals::{altstack, fatal, in_hook, lost_trap, mask, pending, sleep};
use crate::state::Thread;
use crate::state::signals::RESERVED;
use crate::sys::{Failure, Syscall, SyscallResult, memory};

pub fn sigreturn(thread: &Thread, call: Syscall, context: &mut Context) -> SyscallResult {
    let signals = &thread.signals;
    let Ok(saved) = memory::read::<UserContext>(context.rsp) else {
        fatal::die(thread, libc::SIGSEGV);
    };
    trace::call(thread, &call, Outcome::NoReturn);
    let before = (signals.mask(), signals.altstack.get(), *context);
    signals.set_mask(saved.mask);
    // The kernel, too, ignores a stack that it would not accept.
    let _ = altstack::change(thread, saved.stack, saved.registers.rsp);
    let mut real = UserContext {
        stack: thread.signal_stack(),
        mask: saved.mask & !RESERVED,
        ..saved
    };
    let never = false.into();
    let mut signal_pending = &thread.core.signal_pending;

    if pending::is_due(thread) {
        // A held signal is let in. The kernel restores the vector state, and
        // the delivery trap then finds the rest in `context`.
        mask::block_all(thread);
        if signals.deferred.get().is_none() {
            signals.blocks_all.set(false);
            thread.core.signal_pending.store(true, SeqCst);
            // SAFETY: `context` itself. Volatile, as only the signal handler reads it.
            unsafe { core::ptr::write_volatile(context, saved.registers) };
            real.registers = Context {
                rip: label::delivery(),
                rsp: thread.context() as u64,
                ..Context::default()
            };
            signal_pending = &never;
        }
    }
    sleep::follow_signals(thread);
    lost_trap::note_return(thread, &saved.registers);
    in_hook::note_resumption(thread, &saved.registers);
    // SAFETY: the program's frame, with our stack and without our signals.
    unsafe { syscomb_sigreturn(&real, signal_pending) };

    signals.set_mask(before.0);
    signals.altstack.set(before.1);
    *context = before.2;
    Err(Failure::Cancelled)
}
