//! Reserved signals that were sent to the program, and that it cannot take yet.
//! The kernel would keep them pending, but it sees them blocked only around a call.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::action::IGNORE;
use super::{Info, RESERVED_SIGNALS, bit, nudge, signalfd, sleep};
use crate::sys::call;
use crate::thread::{Thread, pool};

const EMPTY: u8 = 0;
const BUSY: u8 = 1;
const FULL: u8 = 2;

/// One place for each reserved signal; as in the kernel, a second is dropped.
pub struct Held([(AtomicU8, UnsafeCell<Info>); RESERVED_SIGNALS.len()]);

// SAFETY: an `Info` is touched only by whoever made its place `BUSY`.
unsafe impl Sync for Held {}

static HELD_BY_PROCESS: Held = Held::new();
/// Those of which the previous program has handed over only the number.
static ADOPTED: AtomicU64 = AtomicU64::new(0);

impl Held {
    pub const fn new() -> Held {
        Held([const { (AtomicU8::new(EMPTY), UnsafeCell::new(Info::new(0, 0))) }; 3])
    }

    fn places(&self, set: u64) -> impl Iterator<Item = (i32, &(AtomicU8, UnsafeCell<Info>))> {
        RESERVED_SIGNALS
            .into_iter()
            .zip(&self.0)
            .filter(move |(signal, _)| bit(*signal) & set != 0)
    }

    fn put(&self, info: Info) {
        for (_, (state, place)) in self.places(bit(info.signal)) {
            if state
                .compare_exchange(EMPTY, BUSY, Acquire, Relaxed)
                .is_ok()
            {
                // SAFETY: the place is ours while it is busy.
                unsafe { place.get().write(info) };
                state.store(FULL, SeqCst);
            }
        }
    }

    fn take(&self, set: u64) -> Option<Info> {
        self.places(set & self.set())
            .find_map(|(_, (state, place))| {
                state.compare_exchange(FULL, BUSY, Acquire, Relaxed).ok()?;
                // SAFETY: the place is ours while it is busy.
                let info = unsafe { place.get().read() };
                state.store(EMPTY, Release);
                Some(info)
            })
    }

    fn set(&self) -> u64 {
        let full = self
            .places(!0)
            .filter(|(_, (state, _))| state.load(SeqCst) == FULL);
        full.map(|(signal, _)| bit(signal)).sum()
    }
}

/// A lodger must not take what was sent to the process that it lodges in.
fn of_process(thread: &Thread) -> &Held {
    if thread.is_lodger.get() {
        &thread.signals.held
    } else {
        &HELD_BY_PROCESS
    }
}

/// Keeps a reserved signal that has just arrived, for whichever thread can take it.
pub(super) fn hold(thread: &Thread, info: Info) {
    let is_blocked = thread.signals.effective_mask() & bit(info.signal) != 0;
    let is_dropped = !is_blocked && thread.signals.action(info.signal).handler == IGNORE;
    if nudge::accept_info(thread, &info) {
        return;
    }
    if is_blocked || is_dropped {
        sleep::note_needless_wakeup(thread);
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
        learn_nudging(thread);
    }
    if is_blocked && is_for_process {
        of_process(thread).put(info);
        nudge_a_taker(thread, info.signal);
    } else {
        thread.signals.held.put(info);
    }
}

/// A threaded program that is sent such signals needs the nudge in some runs,
/// by the kernel's choice of thread, so its policy shows that call from any run.
pub(super) fn learn_nudging(thread: &Thread) {
    if pool::siblings(thread).next().is_some() {
        nudge::learn(thread);
    }
}

fn nudge_a_taker(thread: &Thread, signal: i32) {
    let would_take = |other: &&Thread| {
        (!other.signals.mask() | other.signals.awaited.load(SeqCst)) & bit(signal) != 0
    };
    match pool::siblings(thread).find(would_take) {
        Some(taker) if !nudge::send(thread, taker, signal) => notice!(
            thread,
            "signal {signal} reached a thread that blocks it, and may be late in reaching one \
             that does not; allow rt_tgsigqueueinfo in this state"
        ),
        None if signalfd::watched() & bit(signal) != 0 => {
            pool::siblings(thread).for_each(|reader| signalfd::show(thread, reader, signal));
        }
        _ => {}
    }
}

/// Before an exec, leaves the signals of `blocked` pending in the kernel, if the state allows.
pub(super) fn return_to_kernel(thread: &Thread, blocked: u64) {
    let task = thread.task();
    for held in [&thread.signals.held, of_process(thread)] {
        for signal in RESERVED_SIGNALS {
            let Some(info) = held.take(bit(signal) & blocked) else {
                continue;
            };
            let queue = call!(
                SYS_rt_tgsigqueueinfo,
                task.pid,
                task.tid,
                signal,
                &raw const info
            );
            nudge::learn(thread);
            // One of the kernel's own would come back as a fault. A task that could not ask
            // goes by its parent's ids.
            // SAFETY: the kernel only reads `info`.
            let is_returned = info.code <= 0
                && unsafe { thread.spend(call!(SYS_getpid)) } == Ok(task.pid.into())
                && unsafe { thread.spend(queue) }.is_ok();
            if !is_returned {
                held.put(info);
            }
        }
    }
}

/// At start-up, for the signals that the previous program left pending.
pub fn adopt(thread: &Thread, set: u64) {
    ADOPTED.store(set, Relaxed);
    for (signal, _) in HELD_BY_PROCESS.places(set) {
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
    for (state, _) in thread.signals.held.0.iter().chain(&HELD_BY_PROCESS.0) {
        state.store(EMPTY, Relaxed);
    }
}

pub fn is_due(thread: &Thread) -> bool {
    held_set(thread) & !thread.signals.effective_mask() != 0
}

pub fn ask_attention_if_due(thread: &Thread) {
    if is_due(thread) {
        thread.core.attention.store(true, SeqCst);
    }
}
