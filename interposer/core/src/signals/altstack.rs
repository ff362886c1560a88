//! The program's alternate signal stack, kept by the kernel's rules.

use syscomb_trampoline::SignalStack;

use crate::state::Thread;
use crate::state::signals::NO_ALTSTACK;
use crate::sys::{Errno, call};

pub const AUTODISARM: i32 = 1 << 31;
pub fn change(thread: &Thread, new: SignalStack, rsp: u64) -> Result<(), Errno> {
    if is_in_use(&thread.signals.altstack.get(), rsp) {
        return Err(Errno(libc::EPERM));
    }
    thread.signals.altstack.set(match new.flags & !AUTODISARM {
        libc::SS_DISABLE => SignalStack {
            flags: new.flags,
            ..NO_ALTSTACK
        },
        0 | libc::SS_ONSTACK if new.size < libc::MINSIGSTKSZ as u64 => {
            return Err(Errno(libc::ENOMEM));
        }
        0 | libc::SS_ONSTACK => SignalStack { padding: 0, ..new },
        _ => return Err(Errno(libc::EINVAL)),
    });
    Ok(())
}

pub fn contains(stack: &SignalStack, rsp: u64) -> bool {
    rsp > stack.base && rsp - stack.base <= stack.size
}

pub fn is_in_use(stack: &SignalStack, rsp: u64) -> bool {
    stack.flags & AUTODISARM == 0 && contains(stack, rsp)
}

/// Tells the kernel of the thread's own signal stack.
pub fn register(thread: &Thread) -> Result<u64, Errno> {
    let stack = thread.signal_stack();
    // SAFETY: the kernel reads `stack`, which names memory kept for this.
    unsafe { thread.syscall(call!(SYS_sigaltstack, &raw const stack)) }
}
