//! A thread has room for one pending SIGSYS. If one that was sent to it is
//! pending as a site traps, the kernel drops the trap's and skips the call.
//!
//! The thread then stands past the site with rcx and r11 as `syscall` sets them,
//! exactly as if the call had just returned. So real returns are told apart: the
//! gate and Rust leave word of where they returned to, and a site that still traps, and so may
//! well be lost next time round, gets r11 back without its one constant bit.

use syscomb_trampoline::{Context, GATE_RESUME_DEPTH};

use crate::patching::sites;
use crate::state::Thread;
use crate::state::actions::DEFAULT;
use crate::state::signals::FAULTS;
use crate::sys::{SITE_LENGTH, SYSCALL, bit, memory};

const CONSTANT_FLAG: u64 = 1 << 1;

fn is_as_after_syscall(context: &Context) -> bool {
    context.rcx == context.rip && context.r11 == context.flags
}

/// The program is about to resume with `context`.
pub fn note_return(thread: &Thread, context: &Context) {
    thread
        .signals
        .returned_to
        .set(if is_as_after_syscall(context) {
            context.rip
        } else {
            0
        });
}

/// Like [`note_return`], after a call that trapped.
pub fn note_slow_return(thread: &Thread, context: &mut Context) {
    let signals = &thread.signals;
    // Otherwise any SIGSYS that is sent ends the process, and r11 can stay exact.
    if signals.action(libc::SIGSYS).handler != DEFAULT || signals.mask() & bit(libc::SIGSYS) != 0 {
        context.r11 &= !CONSTANT_FLAG;
    }
    note_return(thread, context);
}

/// A signal has interrupted `context`, which may go on at a replayed site's own
/// `syscall`. The gate's word of an earlier return there must not outlast that.
pub fn erase_gates_word(context: &Context, signal: i32) {
    // After a fault the stack may be gone, and faults blocked.
    if bit(signal) & FAULTS == 0 {
        let _ = memory::write(context.rsp.wrapping_sub(GATE_RESUME_DEPTH), &0u64);
    }
}

/// Puts `context`, which a sent SIGSYS has interrupted, back before a call that was skipped.
pub fn recover(thread: &Thread, context: &mut Context) {
    let site = context.rip.wrapping_sub(SITE_LENGTH);
    let is_site = || {
        memory::read(site) == Ok(SYSCALL)
            || sites::get(site).is_some_and(|site| site.is_rewritten())
    };
    let has_returned = || {
        thread.signals.returned_to.get() == context.rip
            || memory::read(context.rsp.wrapping_sub(GATE_RESUME_DEPTH)) == Ok(context.rip)
    };
    if is_as_after_syscall(context) && !has_returned() && is_site() {
        context.rip = site;
    }
}
