//! The syscalls of the kernel's own probe trampolines, `uretprobe` and `uprobe`.
//!
//! The kernel takes them only from the trampoline, so the gate cannot make them. The thread
//! goes back there with dispatch off, to be stopped again by a single step. Meanwhile all
//! other signals are blocked, so nothing else can run unseen. No policy covers these two calls,
//! as seccomp does not: they do nothing anywhere else.

use core::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::UserContext;

use super::action;
use crate::events::report::give_up;
use crate::patching::objects;
use crate::state::Thread;
use crate::state::signals::{Info, Step};
use crate::sys::{SITE_LENGTH, bit, call, memory};

const URETPROBE: u32 = 335;
const UPROBE: u32 = 336;
const TRAP_FLAG: u64 = 1 << 8;

/// Whether a trampoline has made the call that `trap` reports.
pub fn is_trampoline(trap: &Info) -> bool {
    // The step ends one instruction after the call, so that one must be harmless.
    let pops = || {
        matches!(
            memory::read::<[u8; 2]>(trap.address),
            Ok([0x58..=0x5f, _] | [0x41, 0x58..=0x5f])
        )
    };
    trap.arch == syscomb_config::seccomp::bpf::ARCH_X86_64
        && [URETPROBE, UPROBE].contains(&trap.number)
        && objects::containing(trap.address).is_none()
        && pops()
}

/// Has the call made again, by the kernel, as the handler returns.
pub fn begin_step(thread: &Thread, frame: &mut UserContext) {
    if !thread.own_filters.allow(&call!(SYS_rt_sigreturn)) {
        give_up!(
            thread,
            "a probe has fired, and the program's own seccomp filter forbids the rt_sigreturn \
             that leads back to its trampoline"
        );
    }
    if action::catch_single_steps(thread).is_err() {
        give_up!(
            thread,
            "a probe has fired in a program that ignores SIGTRAP; allow rt_sigaction in this state"
        );
    }
    let step = &thread.signals.probe_step;
    let registers = &mut frame.registers;
    step.replaced
        .set(Some((frame.mask, registers.flags & TRAP_FLAG)));
    registers.rip -= SITE_LENGTH;
    registers.flags |= TRAP_FLAG;
    frame.mask = !bit(libc::SIGTRAP);
    step.selector.store(Step::ALLOW, Relaxed);
}

/// Any signal ends the step. Returns whether this one came of nothing else.
pub fn end_step(thread: &Thread, info: &Info, frame: &mut UserContext) -> bool {
    let step = &thread.signals.probe_step;
    // Without the flag, this signal has interrupted the handler that begins the step.
    let is_stepping = frame.registers.flags & TRAP_FLAG != 0;
    let Some((mask, trap_flag)) = step.replaced.get().filter(|_| is_stepping) else {
        return false;
    };
    step.replaced.set(None);
    step.selector.store(Step::BLOCK, Relaxed);
    frame.mask = mask;
    frame.registers.flags = frame.registers.flags & !TRAP_FLAG | trap_flag;
    info.is_single_step() && trap_flag == 0
}
