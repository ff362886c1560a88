//! The one handler that the kernel knows. It runs on the thread's signal stack.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use syscomb_trampoline::{Context, UserContext, label};

use super::trap;
use crate::events::{learning, report};
use crate::patching::{page_zero, thunks};
use crate::policy::transition;
use crate::signals::place::{self, Place};
use crate::signals::{action, fatal, in_hook, keys, lost_trap, mask, pending, probe, sleep};
use crate::state::Thread;
use crate::state::actions::IGNORE;
use crate::state::signals::{Delivery, FAULTS, Info, RESERVED};
use crate::sys::bit;

const SYS_SECCOMP: i32 = 1;
const SYS_USER_DISPATCH: i32 = 2;
const BUS_MCEERR_AO: i32 = 5;

/// For an action whose mask blocks the other signals.
pub fn blocking_handler() -> u64 {
    on_signal::<true> as *const () as u64
}

/// For an action that blocks nothing.
pub fn open_handler() -> u64 {
    on_signal::<false> as *const () as u64
}

/// Returns only to resume what was interrupted, as `frame` then describes it.
extern "C" fn on_signal<const BLOCKS_ALL: bool>(
    signal: i32,
    info: &mut Info,
    frame: &mut UserContext,
) {
    // SAFETY: the frame is on the signal stack, which is in the thread's block.
    let thread = unsafe { Thread::containing(&raw const *frame as u64) };
    keys::open_all(thread);
    transition::on_wakeup(thread);
    if signal == libc::SIGHUP {
        learning::record_hangup(thread);
    }
    let is_own_step = probe::end_step(thread, info, frame);
    in_hook::keep_from_kernel(thread, &mut frame.registers);
    let interrupted = frame.registers;
    let was_sent = info.code <= 0 || (signal == libc::SIGBUS && info.code == BUS_MCEERR_AO);
    // A crash handler may send itself a fault's very siginfo.
    let is_after_syscall =
        [label::gate_returned(), label::interruptible_returned()].contains(&interrupted.rip);
    let is_fault = bit(signal) & FAULTS != 0 && !was_sent && !is_after_syscall;
    if is_fault && (label::try_copy()..label::try_copy_stopped()).contains(&interrupted.rip) {
        frame.registers.rip = label::try_copy_stopped();
        return;
    }
    let is_trap =
        signal == libc::SIGSYS && info.code == SYS_USER_DISPATCH && info.address == interrupted.rip;
    if is_trap && probe::is_trampoline(info) {
        return probe::begin_step(thread, frame);
    }

    let place = place::restore(thread, &mut frame.registers);
    if is_own_step && (place == Place::Runtime || !thread.has_signal_pending()) {
        return;
    }
    if signal == libc::SIGTRAP && !is_own_step && !thread.signals.action(signal).has_handler() {
        return on_unhandled_trap(thread, *info, frame, place, interrupted);
    }
    if place == Place::Runtime {
        if is_fault || is_trap {
            let offset = interrupted.rip.wrapping_sub(label::gate()) as i64;
            report::abandon(format_args!(
                "internal error: signal {signal} at gate{offset:+}"
            ));
        }
        return postpone(thread, *info, frame);
    }
    in_hook::keep_mark(thread, &mut frame.registers);
    thread.signals.blocks_all.set(BLOCKS_ALL);
    let is_single_step = info.is_single_step();
    match place {
        _ if is_own_step || (is_trap && place::is_leaving(interrupted.rip)) => {
            _ = deliver_what_waits(thread, frame)
        }
        // The gate traps for a thread that has lost GS; the program's sites trap by themselves.
        Place::BeforeCall if is_trap => trap::call_at_site(thread, frame),
        _ if is_trap => {
            frame.registers = interrupted;
            trap::dispatched(thread, info, frame);
            deliver_what_waits(thread, frame);
        }
        // The gate found no stack, or would be stepped into for ever.
        Place::BeforeCall if is_fault || is_single_step => trap::call_at_site(thread, frame),
        Place::BeforePoint if is_single_step => frame.registers = interrupted,
        _ if is_fault => on_fault(thread, info, frame),
        _ if bit(signal) & RESERVED == 0 && in_hook::is_running(thread, &frame.registers) => {
            frame.registers = interrupted;
            defer(thread, *info, frame);
            thread.core.signal_pending_in_hook.store(true, SeqCst);
        }
        _ if bit(signal) & RESERVED == 0 => fatal::deliver(
            thread,
            frame,
            Delivery {
                info: *info,
                action: action::take_on_arrival(thread, signal),
            },
        ),
        Place::AfterCall if signal == libc::SIGSYS && info.code == SYS_SECCOMP => {
            info.address = frame.registers.rip;
            fatal::force(thread, frame, *info);
        }
        _ => {
            if signal == libc::SIGSYS && place == Place::Program {
                lost_trap::recover(thread, &mut frame.registers);
            }
            pending::hold(thread, *info);
            let goes_on = deliver_what_waits(thread, frame);
            if place != Place::AfterCall {
                lost_trap::erase_gates_word(&frame.registers, signal);
            }
            if let Some(number) = place::interrupted_call(&interrupted).filter(|_| goes_on) {
                trap::continue_call(thread, frame, number, place == Place::AfterCall);
            }
            sleep::follow_signals(thread);
        }
    }
    lost_trap::note_return(thread, &frame.registers);
    in_hook::note_resumption(thread, &frame.registers);
    thread.signals.blocks_all.set(false);
}

/// A SIGTRAP that the library has caught only because it might have ended a step.
fn on_unhandled_trap(
    thread: &Thread,
    info: Info,
    frame: &mut UserContext,
    place: Place,
    interrupted: Context,
) {
    let is_spared = thread.signals.action(info.signal).handler == IGNORE || thread.task().pid == 1;
    match place {
        _ if is_spared && info.code <= 0 => frame.registers = interrupted,
        Place::Runtime => fatal::die(thread, info.signal),
        _ => fatal::by_default(thread, frame, info),
    }
}

fn on_fault(thread: &Thread, info: &mut Info, frame: &mut UserContext) {
    if let Some(thunk) = thunks::of_trapping_point(frame.registers.rip) {
        frame.registers.rip = thunk;
        return;
    }
    if page_zero::is_mapped() && thread.signals.blocks_all.get() {
        // Telling a site from a wild jump means reading memory that may fault too.
        mask::set_real(thread, !FAULTS);
    }
    if page_zero::recover_call(&mut frame.registers) {
        trap::call_at_site(thread, frame);
    }
    if let Some((code, address)) = page_zero::as_native_fault(frame, info.address) {
        (info.code, info.address) = (code, address);
    }
    fatal::force(thread, frame, *info);
}

fn defer(thread: &Thread, info: Info, frame: &mut UserContext) {
    let action = action::take_on_arrival(thread, info.signal);
    thread.signals.deferred.set(Some(Delivery { info, action }));
    frame.mask |= !RESERVED;
}

/// Keeps a signal that found the thread in Rust, and makes the thread hurry out.
fn postpone(thread: &Thread, mut info: Info, frame: &mut UserContext) {
    let signals = &thread.signals;
    if bit(info.signal) & RESERVED == 0 {
        defer(thread, info, frame);
    } else if info.signal == libc::SIGSYS && info.code == SYS_SECCOMP {
        // SAFETY: only `rip` is read, which Rust leaves alone while it makes the call.
        info.address = unsafe { (&raw const (*thread.context()).rip).read_volatile() };
        if !fatal::is_handled(thread, info.signal) {
            fatal::die(thread, info.signal);
        }
        pending::hold(thread, info);
    } else {
        pending::hold(thread, info);
        let is_awaited = pending::held_set(thread) & signals.awaited.load(SeqCst) != 0;
        if !pending::is_due(thread) && !is_awaited {
            signals
                .needless_interruption
                .store(!thread.has_signal_pending(), Relaxed);
            return cancel_call(&mut frame.registers.rip);
        }
    }
    signals.needless_interruption.store(false, Relaxed);
    thread.core.signal_pending.store(true, SeqCst);

    let rip = &mut frame.registers.rip;
    cancel_call(rip);
    if (label::sigreturn_check()..label::sigreturn_cancelled()).contains(rip) {
        *rip = label::sigreturn_cancelled();
    }
}

/// A call that has not started, or is to restart, has passed its check in vain.
fn cancel_call(rip: &mut u64) {
    if (label::interruptible_check()..label::interruptible_returned()).contains(rip) {
        *rip = label::interruptible_cancelled();
    }
}

/// Returns if no handler is to run after all: false if the process dies as the library's returns.
fn deliver_what_waits(thread: &Thread, frame: &mut UserContext) -> bool {
    let signals = &thread.signals;
    if in_hook::is_running(thread, &frame.registers) {
        thread.core.signal_pending.store(false, SeqCst);
        thread.core.signal_pending_in_hook.store(true, SeqCst);
        return true;
    }
    if !signals.blocks_all.get() {
        mask::block_all(thread);
    }
    thread.core.signal_pending.store(false, SeqCst);
    if let Some(delivery) = signals.deferred.take() {
        fatal::deliver(thread, frame, delivery);
    }
    while let Some(info) = pending::take(thread, !signals.effective_mask()) {
        let action = action::take_for_delivery(thread, info.signal);
        if action.has_handler() {
            fatal::deliver(thread, frame, Delivery { info, action });
        }
        // The kernel spares the first process of a namespace what it does not handle.
        if action.handler != IGNORE && thread.task().pid != 1 {
            fatal::by_default(thread, frame, info);
            return false;
        }
    }
    signals.waiting_mask.set(None);
    true
}
