//! Reserved signals that were sent to the program, and that it cannot take yet.
//! The kernel would keep them pending, but it sees them blocked only around a call.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::wakeup;
use crate::events::report::notice;
use crate::state::actions::IGNORE;
use crate::state::signals::{Held, Info, RESERVED_SIGNALS};
use crate::state::{Thread, pool};
use crate::sys::{bit, call};

/// Whether the process has been sent a reserved signal that its receiver did not notice.
pub static HAS_BEEN_WOKEN: AtomicBool = AtomicBool::new(false);

static HELD_BY_PROCESS: Held = Held::new();
/// Those of which the previous program has handed over only the number.
static ADOPTED: AtomicU64 = AtomicU64::new(0);

/// A vfork child must not take what was sent to the process whose memory it runs in.
fn of_process(thread: &Thread) -> &Held {
    if thread.is_vfork_child.get() {
        &thread.signals.held
    } else {
        &HELD_BY_PROCESS
    }
}

/// Keeps a reserved signal that has just arrived, for whichever thread can take it.
pub fn hold(thread: &Thread, info: Info) {
    let is_blocked = thread.signals.effective_mask() & bit(info.signal) != 0;
    let is_dropped = !is_blocked && thread.signals.action(info.signal).handler == IGNORE;
    if wakeup::accept_info(thread, &info) {
        return;
    }
    if is_blocked || is_dropped {
        note_needless_signal(thread);
    }
    if is_dropped {
        return;
    }
    if ADOPTED.fetch_and(!bit(info.signal), Relaxed) & bit(info.signal) != 0 {
        // The kernel has carried the whole of it across the exec.
        of_process(thread).take(bit(info.signal));
    }
    let is_for_process = matches!(info.code, libc::SI_USER | libc::SI_QUEUE | libc::SI_TIMER);
    if is_for_process {
        learn_wakeups(thread);
    }
    if is_blocked && is_for_process {
        of_process(thread).put(info);
        wake_a_taker(thread, info.signal);
    } else {
        thread.signals.held.put(info);
    }
}

fn note_needless_signal(thread: &Thread) {
    if !HAS_BEEN_WOKEN.swap(true, SeqCst) {
        pool::close_siblings_routes(thread);
    }
}

/// A threaded program that is sent such signals needs the wakeup in some runs,
/// by the kernel's choice of thread, so its policy shows that call from any run.
pub fn learn_wakeups(thread: &Thread) {
    if pool::siblings(thread).next().is_some() {
        wakeup::learn(thread);
    }
}

fn wake_a_taker(thread: &Thread, signal: i32) {
    let would_take = |other: &&Thread| {
        (!other.signals.mask() | other.signals.awaited.load(SeqCst)) & bit(signal) != 0
    };
    match pool::siblings(thread).find(would_take) {
        Some(taker) if !wakeup::send(thread, taker, signal) => notice!(
            thread,
            "signal {signal} reached a thread that blocks it, and may be late in reaching one \
             that does not; allow rt_tgsigqueueinfo in this state"
        ),
        None if wakeup::watched() & bit(signal) != 0 => {
            pool::siblings(thread).for_each(|reader| wakeup::show(thread, reader, signal));
        }
        _ => {}
    }
}

/// Before an exec, leaves the signals of `blocked` pending in the kernel, if the state allows.
pub fn return_to_kernel(thread: &Thread, blocked: u64) {
    let task = thread.task();
    for held in [&thread.signals.held, of_process(thread)] {
        for signal in RESERVED_SIGNALS {
            let Some(info) = held.take(bit(signal) & blocked) else {
                continue;
            };
            let queue = wakeup::queue(thread, thread, &info);
            wakeup::learn(thread);
            // One of the kernel's own would come back as a fault. A task that could not ask
            // goes by its parent's ids.
            // SAFETY: the kernel only reads `info`.
            let is_returned = info.code <= 0
                && unsafe { thread.syscall(call!(SYS_getpid)) } == Ok(task.pid.into())
                && unsafe { thread.syscall(queue) }.is_ok();
            if !is_returned {
                held.put(info);
            }
        }
    }
}

/// At start-up, for the signals that the previous program left pending.
pub fn adopt(thread: &Thread, set: u64) {
    ADOPTED.store(set, Relaxed);
    for signal in RESERVED_SIGNALS
        .into_iter()
        .filter(|&it| bit(it) & set != 0)
    {
        of_process(thread).put(Info::new(signal, libc::SI_USER));
    }
}

pub fn held_set(thread: &Thread) -> u64 {
    thread.signals.held.set() | of_process(thread).set()
}

pub fn take(thread: &Thread, set: u64) -> Option<Info> {
    thread
        .signals
        .held
        .take(set)
        .or_else(|| of_process(thread).take(set))
}

pub fn discard(thread: &Thread, signal: i32) {
    while take(thread, bit(signal)).is_some() {}
}

/// The child of a fork starts with nothing pending.
pub fn forget(thread: &Thread) {
    thread.signals.held.clear();
    HELD_BY_PROCESS.clear();
}

pub fn is_due(thread: &Thread) -> bool {
    held_set(thread) & !thread.signals.effective_mask() != 0
}

pub fn mark_if_due(thread: &Thread) {
    if is_due(thread) {
        thread.core.signal_pending.store(true, SeqCst);
    }
}
