//! The reserved signals across an exec. The next program may have no library, and has none at
//! first, so the kernel is given their mask, pending state and dispositions to carry over.

use super::{action, mask, pending};
use crate::state::Thread;
use crate::state::signals::RESERVED;
use crate::sys::{Syscall, SyscallResult};

pub fn perform(thread: &Thread, call: Syscall) -> SyscallResult {
    let blocked = thread.signals.mask() & RESERVED;
    // Ignoring a signal would discard it.
    let ignored = action::ignored_reserved(thread) & !pending::held_set(thread);
    loop {
        let attempt = |is_blocked| {
            if is_blocked {
                pending::return_to_kernel(thread, blocked);
            }
            action::really_ignoring(thread, ignored, || thread.enter_kernel(call))
        };
        if let Some(answer) = mask::blocking_reserved(thread, blocked, attempt) {
            return answer;
        }
    }
}
