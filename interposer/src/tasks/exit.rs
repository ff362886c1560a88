//! The end of a task.

use std::sync::atomic::AtomicBool;

use syscomb_events::Outcome;
use syscomb_trampoline::{Context, syscomb_release_and_exit};

use crate::run::run;
use crate::signals::{fatal, mask};
use crate::sys::{self, Answer, Call, Failure, number};
use crate::thread::{Thread, pool};
use crate::{report, stats, trace};

pub fn exit(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    // No signal may land on a stack that the next thread has claimed.
    mask::seal(thread);
    if thread.signals_wait() {
        return Err(Failure::Cancelled);
    }
    let birth = thread.birth.get();
    let is_group = call.number == number!(SYS_exit_group);
    let is_lodger = thread.is_lodger.get();
    trace::call(thread, &call, Outcome::NoReturn);
    if is_group || pool::is_alone(thread) || (is_lodger && !birth.is_thread) {
        say_farewell(thread);
    }
    static NO_CLAIM: AtomicBool = AtomicBool::new(false);
    let claim = thread
        .claim
        .get()
        .filter(|_| !birth.is_awaited)
        .unwrap_or(&NO_CLAIM);
    // SAFETY: nothing of the block is used after its claim is cleared.
    unsafe { syscomb_release_and_exit(call.args[0], call.number.into(), claim) }
}

/// The `kill` action: ends the whole process by SIGSYS, with no syscall to spare.
pub fn kill(thread: &Thread) -> ! {
    say_farewell(thread);
    if thread.is_interposed() {
        fatal::die(thread, libc::SIGSYS);
    }
    if run().plan.seccomp {
        // SAFETY: an x32 getpid, for which the kernel filter kills.
        let _ = unsafe { Call::new(0x4000_0000 | number!(SYS_getpid), &[]).make() };
    }
    sys::exit_process(128 + libc::SIGSYS)
}

pub fn say_farewell(thread: &Thread) {
    stats::post(thread, true);
    report::flush(thread);
}
