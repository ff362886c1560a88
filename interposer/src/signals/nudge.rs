//! A nudge is a reserved signal that only says: look at what the library holds. It is sent by
//! whichever call the state has.

use std::sync::atomic::Ordering::SeqCst;

use super::{Info, bit};
use crate::policy::judge;
use crate::sys::{Errno, call, number};
use crate::thread::{Thread, pool};

/// The `si_code` of a nudge that has a siginfo of its own.
const CODE: i32 = -0x5343;

/// Its `si_value`, which no data that the program reads from elsewhere will have by chance.
fn value() -> u64 {
    static ANCHOR: u8 = 0;
    &raw const ANCHOR as u64
}

/// Returns whether the state has a way.
pub(super) fn send(thread: &Thread, to: &Thread, signal: i32) -> bool {
    let task = to.task();
    let info = Info::new(signal, CODE).with_value(value());
    let queue = call!(
        SYS_rt_tgsigqueueinfo,
        task.pid,
        task.tid,
        signal,
        &raw const info
    );
    // SAFETY: the kernel only reads `info`.
    if unsafe { thread.spend(queue) } != Err(Errno(libc::EPERM)) {
        return true;
    }
    let is_only_thread = pool::siblings(to).next().is_none();
    let ways = [
        Some(call!(SYS_tgkill, task.pid, task.tid, signal)),
        is_only_thread.then(|| call!(SYS_kill, task.pid, signal)),
    ];
    let Some(way) = ways.into_iter().flatten().find(|way| thread.may(way)) else {
        return false;
    };
    // A task that could not ask goes by its parent's ids, to which this would be a real signal.
    // SAFETY: touches no memory.
    if unsafe { thread.spend(call!(SYS_getpid)) } != Ok(task.pid.into()) {
        return false;
    }
    to.signals.plain_nudges.fetch_or(bit(signal), SeqCst);
    // SAFETY: as above.
    let is_sent = unsafe { thread.spend(way) }.is_ok();
    if !is_sent {
        to.signals.plain_nudges.fetch_and(!bit(signal), SeqCst);
    }
    is_sent
}

/// Whether a reserved signal that `thread` has just received is a nudge. Ask once for each.
pub(super) fn accept(thread: &Thread, signal: i32, code: i32, pid: u32, si_value: u64) -> bool {
    match code {
        CODE => si_value == value(),
        libc::SI_USER | libc::SI_TKILL if pid == thread.task().pid => {
            thread.signals.plain_nudges.fetch_and(!bit(signal), SeqCst) & bit(signal) != 0
        }
        _ => false,
    }
}

pub(super) fn accept_info(thread: &Thread, info: &Info) -> bool {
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
pub(super) fn learn(thread: &Thread) {
    judge::learn(thread, number!(SYS_rt_tgsigqueueinfo));
}
