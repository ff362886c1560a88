//! Turning Syscall User Dispatch on.

use syscomb_trampoline::label;

use super::Thread;
use crate::sys::{Errno, Syscall, call};

pub const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
const DISPATCH_ON: u64 = 1;

/// The offset and length of the code whose syscalls are not dispatched.
pub fn exempt_range() -> (u64, u64) {
    (label::exempt(), label::exempt_end() - label::exempt())
}

/// The kernel reads the selector only for a call from outside the exempt range.
pub fn dispatch_on(thread: &Thread) -> Syscall {
    let (offset, length) = exempt_range();
    call!(
        SYS_prctl,
        PR_SET_SYSCALL_USER_DISPATCH,
        DISPATCH_ON,
        offset,
        length,
        thread.signals.probe_step.selector.as_ptr()
    )
}

pub fn arm_dispatch(thread: &Thread) -> Result<u64, Errno> {
    // SAFETY: touches no memory; the runtime list allows it.
    unsafe { dispatch_on(thread).make() }
}
