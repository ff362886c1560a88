//! Signals that cannot be put off, and the default action that ends the process.

use syscomb_trampoline::{UserContext, breakpoint, fault, syscomb_trap};

use super::{action, frame, in_hook, mask};
use crate::events::report::notice;
use crate::events::stats;
use crate::state::Thread;
use crate::state::actions::Action;
use crate::state::run::{self, region};
use crate::state::signals::{Delivery, FAULTS, Info, SET_SIZE};
use crate::sys::{self, INT3, bit, call, memory};

const BREAKPOINT: u64 = 3;
const GENERAL_PROTECTION: u64 = 13;

/// Whether the program can take a signal that it has no way to put off.
pub fn is_handled(thread: &Thread, signal: i32) -> bool {
    thread.signals.action(signal).has_handler() && thread.signals.mask() & bit(signal) == 0
}

/// Runs the program's handler. If its frame finds no room, the kernel answers with SIGSEGV.
pub fn deliver(thread: &Thread, frame: &mut UserContext, delivery: Delivery) -> ! {
    let Err(_) = frame::enter_handler(thread, frame, delivery);
    if delivery.info.signal != libc::SIGSEGV && is_handled(thread, libc::SIGSEGV) {
        force(thread, frame, Info::new(libc::SIGSEGV, libc::SI_KERNEL));
    }
    die(thread, libc::SIGSEGV)
}

/// A signal that the interrupted instruction raised. If this returns, so must
/// the handler, and the process then dies.
pub fn force(thread: &Thread, frame: &mut UserContext, info: Info) {
    if in_hook::is_running(thread, &frame.registers) {
        // The program's handler would find the hook's registers, stack and thread pointer.
        let (signal, address) = (info.signal, frame.registers.rip);
        notice!(
            thread,
            "the hook has crashed: signal {signal} at {address:#x}"
        );
    } else if is_handled(thread, info.signal) {
        let action = action::take_for_delivery(thread, info.signal);
        deliver(thread, frame, Delivery { info, action });
    }
    by_default(thread, frame, info);
}

/// Arranges for the process to die as the handler returns, so that a core
/// file shows the program's own context.
pub fn by_default(thread: &Thread, frame: &mut UserContext, info: Info) {
    stats::finish(thread);
    let before = frame.registers.rip.wrapping_sub(1);
    let is_breakpoint = (info.signal, info.code, frame.trap_number)
        == (libc::SIGTRAP, libc::SI_KERNEL, BREAKPOINT)
        && memory::read(before) == Ok(INT3);
    mask::block_all(thread);
    if !thread.own_filters.allow(&call!(SYS_rt_sigreturn)) {
        die(thread, info.signal);
    }
    if send_again(thread, &info) {
        frame.mask = !bit(info.signal);
        return;
    }
    let recurs = bit(info.signal) & FAULTS != 0
        && info.code > 0
        && (info.code != libc::SI_KERNEL || frame.trap_number == GENERAL_PROTECTION);
    if is_breakpoint {
        frame.registers.rip = before;
    } else if !recurs {
        die(thread, info.signal);
    }
    // The kernel does not wait for a fault to be unblocked: it kills.
    frame.mask = !0;
}

/// Leaves the signal pending with the kernel's default action, if the state allows.
fn send_again(thread: &Thread, info: &Info) -> bool {
    let default = Action::default();
    let reset = call!(
        SYS_rt_sigaction,
        info.signal,
        &raw const default,
        0,
        SET_SIZE
    );
    // SAFETY: the kernel only reads `default` and `info`.
    unsafe {
        // Asked anew, since a task that could not ask goes by its parent's ids.
        let (Ok(pid @ 2..), Ok(tid)) = (
            thread.syscall(call!(SYS_getpid)),
            thread.syscall(call!(SYS_gettid)),
        ) else {
            return false;
        };
        let send = call!(
            SYS_rt_tgsigqueueinfo,
            pid,
            tid,
            info.signal,
            info as *const Info
        );
        thread.may_make(&send) && thread.syscall(reset).is_ok() && send.make().is_ok()
    }
}

/// Provokes `signal` while it is blocked.
pub fn die(thread: &Thread, signal: i32) -> ! {
    if mask::set_real(thread, !0) {
        if let (libc::SIGBUS, Some(region)) = (signal, region()) {
            let _ = memory::read::<u8>(run::past_the_end(region));
        }
        if signal == libc::SIGTRAP {
            breakpoint();
        }
        if signal != libc::SIGSYS {
            fault();
        }
        syscomb_trap();
    }
    // SAFETY: neither call touches memory.
    let _ = unsafe {
        thread
            .syscall(call!(SYS_getpid))
            .and_then(|pid| thread.syscall(call!(SYS_kill, pid, libc::SIGKILL)))
    };
    // A filter of the program's own has left nothing better.
    sys::exit_process(128 + signal)
}
