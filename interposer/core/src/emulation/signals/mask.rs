//! The calls that set or read a thread's mask, pending signals and alternate stack.

use syscomb_trampoline::{Context, SignalStack};

use crate::signals::{altstack, mask, pending, perform, wakeup};
use crate::state::signals::{RESERVED, SET_SIZE, UNBLOCKABLE};
use crate::state::{Thread, hook, pool};
use crate::sys::{Syscall, SyscallResult, failure, memory};

pub fn sigprocmask(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [how, set_address, old_address, size, ..] = call.args;
    if size != SET_SIZE {
        return Err(failure(libc::EINVAL));
    }
    let old = thread.signals.mask();
    if let Some(set) = memory::read_optional::<u64>(set_address)? {
        let set = match how as i32 {
            libc::SIG_UNBLOCK => set & !hook::kept_blocked(thread),
            _ => set | hook::kept_blocked(thread),
        };
        let new = match how as i32 {
            libc::SIG_BLOCK => old | set,
            libc::SIG_UNBLOCK => old & !set,
            libc::SIG_SETMASK => set,
            _ => return Err(failure(libc::EINVAL)),
        };
        let real = set & !RESERVED;
        if (new ^ old) & !(RESERVED | UNBLOCKABLE) != 0 && !mask::waits_for_hook(thread) {
            perform(thread, call.with(1, &raw const real as u64).with(2, 0))?;
        }
        thread.signals.set_mask(new);
    }
    memory::write_optional(old_address, &old)?;
    Ok(0)
}

pub fn sigpending(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let mut set = 0u64;
    perform(thread, call.with(0, &raw mut set as u64))?;
    set |= pending::held_set(thread) & thread.signals.mask();
    memory::copy(call.args[0], &raw const set as u64, call.args[1] as usize)?;
    Ok(0)
}

pub fn sigaltstack(thread: &Thread, call: Syscall, context: &mut Context) -> SyscallResult {
    let new = memory::read_optional::<SignalStack>(call.args[0])?;
    let old = thread.signals.altstack.get();
    if let Some(new) = new {
        altstack::change(thread, new, context.rsp)?;
    }
    let mode = match old.size {
        0 => libc::SS_DISABLE,
        _ if altstack::is_in_use(&old, context.rsp) => libc::SS_ONSTACK,
        _ => 0,
    };
    memory::write_optional(
        call.args[1],
        &SignalStack {
            flags: mode | old.flags & altstack::AUTODISARM,
            ..old
        },
    )?;
    Ok(0)
}

/// `signalfd` and `signalfd4`.
pub fn signalfd(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let set = memory::read::<u64>(call.args[1]).unwrap_or(0) & RESERVED;
    if wakeup::watch(set) {
        pool::close_siblings_routes(thread);
    }
    perform(thread, call)
}
