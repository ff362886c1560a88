//! `kill(getpid(), signal)`, with which runtimes raise a signal again. No filter can tell it from a
//! signal to another process, so where a state of version 2 lacks `kill`, it goes by `tgkill`.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::{Purpose, Verdict};

use crate::state::run::run;
use crate::state::{Thread, pool};
use crate::sys::{Syscall, bit, call, number};

/// The call to check and make in place of `call`.
#[inline(always)]
pub fn substitute(thread: &Thread, call: Syscall) -> Syscall {
    match call.number == number!(SYS_kill) && matches!(run().config.purpose, Purpose::Apply(_)) {
        true => by_tgkill(thread, call),
        false => call,
    }
}

#[cold]
fn by_tgkill(thread: &Thread, call: Syscall) -> Syscall {
    let (config, [pid, signal, ..]) = (&run().config, call.args.map(|argument| argument as i32));
    let table = &config.states[thread.state()].table;
    let allows = |call: &Syscall| table.verdict(call.number, &call.args) == Verdict::Allow;
    if !table.is_version_2
        || allows(&call)
        || pid as u32 != thread.task().pid
        || !(0..=64).contains(&signal)
    {
        return call;
    }
    // As the kernel chooses: the first thread if that takes it, and otherwise any that does.
    let takes = |it: &Thread| {
        signal == 0
            || (!it.signals.mask() | it.signals.last_awaited.load(SeqCst)) & bit(signal) != 0
    };
    let mut taker = thread;
    for other in pool::siblings(thread) {
        let rank = |it: &Thread| (takes(it), it.task().tid == pid as u32);
        if rank(other) > rank(taker) {
            taker = other;
        }
    }
    let direct = call!(SYS_tgkill, pid, taker.task().tid, signal);
    if allows(&direct) && thread.own_filters.allow(&direct) {
        direct
    } else {
        call
    }
}
