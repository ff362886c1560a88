//! The syscalls of the kernel's own probe trampolines, `uretprobe` and `uprobe`.
//!
//! The kernel takes them only from the trampoline, so the gate cannot make them. The thread
//! goes back there with dispatch off, to be stopped again by a single step. Meanwhile all
//! other signals are blocked, so nothing else can run unseen. No policy judges these two calls,
//! as seccomp does not: they do nothing anywhere else.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::UserContext;

use super::{Info, action, bit};
use crate::code::objects;
use crate::dispatch::SITE_LENGTH;
use crate::sys::{call, memory};
use crate::thread::Thread;

const URETPROBE: u32 = 335;
const UPROBE: u32 = 336;
const SELECTOR_ALLOW: u8 = 0;
const SELECTOR_BLOCK: u8 = 1;
const TRAP_FLAG: u64 = 1 << 8;

pub struct Step {
    /// Syscall User Dispatch reads this at each call outside the exempt range.
    selector: AtomicU8,
    /// What the step has replaced: the kernel's mask, and the program's own trap flag.
    replaced: Cell<Option<(u64, u64)>>,
}

impl Step {
    pub(super) fn new() -> Step {
        Step {
            selector: AtomicU8::new(SELECTOR_BLOCK),
            replaced: Cell::new(None),
        }
    }
}

pub fn selector_address(thread: &Thread) -> u64 {
    thread.signals.probe_step.selector.as_ptr() as u64
}

/// Whether a trampoline has made the call that `trap` reports.
pub(super) fn is_trampoline(trap: &Info) -> bool {
    // The step ends one instruction after the call, so that one must be harmless.
    let pops = || {
        matches!(
            memory::read::<[u8; 2]>(trap.address),
            Ok([0x58..=0x5f, _] | [0x41, 0x58..=0x5f])
        )
    };
    trap.arch == syscomb_policy::seccomp::ARCH_X86_64
        && [URETPROBE, UPROBE].contains(&trap.number)
        && objects::containing(trap.address).is_none()
        && pops()
}

/// Has the call made again, by the kernel, as the handler returns.
pub(super) fn begin_step(thread: &Thread, frame: &mut UserContext) {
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
    step.selector.store(SELECTOR_ALLOW, Relaxed);
}

/// Any signal ends the step. Returns whether this one came of nothing else.
pub(super) fn end_step(thread: &Thread, info: &Info, frame: &mut UserContext) -> bool {
    let step = &thread.signals.probe_step;
    // Without the flag, this signal has interrupted the handler that begins the step.
    let is_stepping = frame.registers.flags & TRAP_FLAG != 0;
    let Some((mask, trap_flag)) = step.replaced.get().filter(|_| is_stepping) else {
        return false;
    };
    step.replaced.set(None);
    step.selector.store(SELECTOR_BLOCK, Relaxed);
    frame.mask = mask;
    frame.registers.flags = frame.registers.flags & !TRAP_FLAG | trap_flag;
    info.is_single_step() && trap_flag == 0
}
