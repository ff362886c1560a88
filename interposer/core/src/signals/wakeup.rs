//! A wakeup is a reserved signal that only says: look at what the library holds. It is sent by
//! whichever call the state has.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::events::learning;
use crate::events::report::notice;
use crate::state::run::run;
use crate::state::signals::Info;
use crate::state::{Thread, pool};
use crate::sys::{Errno, Syscall, bit, call};

/// The `si_code` of a wakeup that has a siginfo of its own.
const CODE: i32 = -0x5343;

/// Its `si_value`, which no data that the program reads from elsewhere will have by chance.
fn value() -> u64 {
    static ANCHOR: u8 = 0;
    &raw const ANCHOR as u64
}

pub fn info(signal: i32) -> Info {
    Info::new(signal, CODE).with_value(value())
}

/// The call that sends `info` to a thread. It is valid while `info` is. A vfork child passes for a
/// sibling until it knows its ids, and would die of this in its exec, so the pid is the sender's.
pub fn queue(from: &Thread, to: &Thread, info: &Info) -> Syscall {
    let (pid, tid) = (from.task().pid, to.task().tid);
    call!(
        SYS_rt_tgsigqueueinfo,
        pid,
        tid,
        info.signal,
        &raw const *info
    )
}

/// Returns whether the state has a way.
pub fn send(thread: &Thread, to: &Thread, signal: i32) -> bool {
    let (task, info) = (to.task(), info(signal));
    // SAFETY: the kernel only reads `info`.
    if unsafe { thread.syscall(queue(thread, to, &info)) } != Err(Errno(libc::EPERM)) {
        return true;
    }
    let is_only_thread = pool::siblings(to).next().is_none();
    let ways = [
        Some(call!(SYS_tgkill, task.pid, task.tid, signal)),
        is_only_thread.then(|| call!(SYS_kill, task.pid, signal)),
    ];
    let Some(way) = ways.into_iter().flatten().find(|way| thread.may_make(way)) else {
        return false;
    };
    // A task that could not ask goes by its parent's ids, to which this would be a real signal.
    // SAFETY: touches no memory.
    if unsafe { thread.syscall(call!(SYS_getpid)) } != Ok(task.pid.into()) {
        return false;
    }
    to.signals.plain_wakeups.fetch_or(bit(signal), SeqCst);
    // SAFETY: as above.
    let is_sent = unsafe { thread.syscall(way) }.is_ok();
    if !is_sent {
        to.signals.plain_wakeups.fetch_and(!bit(signal), SeqCst);
    }
    is_sent
}

/// Whether a reserved signal that `thread` has just received is a wakeup. Ask once for each.
pub fn accept(thread: &Thread, signal: i32, code: i32, pid: u32, si_value: u64) -> bool {
    (run().on_wakeup)(thread);
    match code {
        CODE => si_value == value(),
        libc::SI_USER | libc::SI_TKILL if pid == thread.task().pid => {
            thread.signals.plain_wakeups.fetch_and(!bit(signal), SeqCst) & bit(signal) != 0
        }
        _ => false,
    }
}

pub fn accept_info(thread: &Thread, info: &Info) -> bool {
    info.is_reserved()
        && accept(
            thread,
            info.signal,
            info.code,
            info.sender()[0],
            info.value(),
        )
}

/// Adds the call that sends one to the policy, if this run is learning.
pub fn learn(thread: &Thread) {
    learning::record_call(thread, &call!(SYS_rt_tgsigqueueinfo));
}

/// The reserved signals that a `signalfd` has been made for.
static WATCHED: AtomicU64 = AtomicU64::new(0);

/// Those of them that a notice has called unreadable.
static REPORTED: AtomicU64 = AtomicU64::new(0);

pub fn watched() -> u64 {
    WATCHED.load(SeqCst)
}

/// Makes a held `signal` show in the signalfds that `reader` waits for.
pub fn show(thread: &Thread, reader: &Thread, signal: i32) {
    let is_news = || watched() & !REPORTED.fetch_or(bit(signal), Relaxed) & bit(signal) != 0;
    if !send(thread, reader, signal) && is_news() {
        notice!(
            thread,
            "signal {signal} is pending, but a signalfd cannot read it; allow rt_tgsigqueueinfo \
             in this state"
        );
    }
}

/// Returns whether any signal of `set` is new.
pub fn watch(set: u64) -> bool {
    set & !WATCHED.fetch_or(set, SeqCst) != 0
}
