//! `kill(getpid(), signal)`, with which runtimes raise a signal again. No filter can tell it from a
//! signal to another process, so where a state of version 2 lacks `kill`, it goes by `tgkill`.

use syscomb_config::{Purpose, Verdict};

use crate::state::run::run;
use crate::state::{Thread, pool};
use crate::sys::{Syscall, bit, call, number};

/// The call to check and make in place of `call`.
pub fn substitute(thread: &Thread, call: Syscall) -> Syscall {
    let (config, [pid, signal, ..]) = (&run().config, call.args.map(|argument| argument as i32));
    if call.number != number!(SYS_kill) || !matches!(config.purpose, Purpose::Apply(_)) {
        return call;
    }
    let table = &config.states[thread.state()].table;
    let allows = |call: &Syscall| table.verdict(call.number, &call.args) == Verdict::Allow;
    if !table.is_version_2
        || allows(&call)
        || pid as u32 != thread.task().pid
        || !(0..=64).contains(&signal)
    {
        return call;
    }
    // A signal that every thread blocks must wait for whichever takes it first.
    let takes = |other: &&Thread| signal == 0 || other.signals.mask() & bit(signal) == 0;
    let is_alone = || pool::siblings(thread).next().is_none();
    let taker = Some(thread)
        .filter(|own| takes(own) || is_alone())
        .or_else(|| pool::siblings(thread).find(|it| takes(it)));
    let direct = taker.map(|taker| call!(SYS_tgkill, pid, taker.task().tid, signal));
    direct
        .filter(|direct| allows(direct) && thread.own_filters.allow(direct))
        .unwrap_or(call)
}
