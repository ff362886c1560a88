//! The end of a task.

use core::sync::atomic::AtomicBool;

use syscomb_events::Outcome;
use syscomb_trampoline::{Context, syscomb_release_and_exit};

use crate::events::{stats, status, trace};
use crate::policy::violation::Denial;
use crate::signals::{fatal, mask};
use crate::state::run::run;
use crate::state::{Thread, pool};
use crate::sys::{self, Errno, Failure, Syscall, SyscallResult, number};

pub fn exit(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    // No signal may land on a stack that the next thread has claimed.
    mask::block_all(thread);
    if thread.has_signal_pending() {
        return Err(Failure::Cancelled);
    }
    let info = thread.clone_info.get();
    let is_group = call.number == number!(SYS_exit_group);
    let is_vfork_child = thread.is_vfork_child.get();
    trace::call(thread, &call, Outcome::NoReturn);
    let ends_process = is_group || pool::is_alone(thread) || (is_vfork_child && !info.is_thread);
    status::withdraw(thread, ends_process);
    if ends_process {
        stats::finish(thread);
    }
    static NO_CLAIM: AtomicBool = AtomicBool::new(false);
    let claim = thread
        .claim
        .get()
        .filter(|_| !info.is_awaited)
        .unwrap_or(&NO_CLAIM);
    // SAFETY: nothing of the block is used after its claim is cleared.
    unsafe { syscomb_release_and_exit(call.args[0], call.number.into(), claim) }
}

/// The `kill` action: ends the whole process by SIGSYS, with no syscall to spare.
pub fn kill(thread: &Thread) -> ! {
    stats::finish(thread);
    if thread.is_interposed() {
        fatal::die(thread, libc::SIGSYS);
    }
    if run().config.has_seccomp {
        // SAFETY: an x32 getpid, for which the kernel filter kills.
        let _ = unsafe { Syscall::new(0x4000_0000 | number!(SYS_getpid), &[]).make() };
    }
    sys::exit_process(128 + libc::SIGSYS)
}

/// Returns what the program is to be told, if it is to go on.
pub fn carry_out(thread: &Thread, denial: Denial) -> Errno {
    match denial {
        Denial::Errno(errno) => errno,
        Denial::Kill => kill(thread),
    }
}
