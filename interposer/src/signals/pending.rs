//! Reserved signals that were sent to the program, and that it cannot take yet.
//! The kernel would keep them pending, but it never sees them blocked.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

use syscomb_trampoline::Context;

use super::action::IGNORE;
use super::{Info, RESERVED_SIGNALS, bit};
use crate::policy::judge;
use crate::sys::{Answer, Call, Errno, call, memory, number};
use crate::thread::{Thread, pool};

/// The `si_code` of a signal that only says: look at what the process holds.
pub(super) const NUDGE: i32 = -0x5343;

const EMPTY: u8 = 0;
const BUSY: u8 = 1;
const FULL: u8 = 2;

/// One place for each reserved signal; as in the kernel, a second is dropped.
pub struct Held([(AtomicU8, UnsafeCell<Info>); RESERVED_SIGNALS.len()]);

// SAFETY: an `Info` is touched only by whoever made its place `BUSY`.
unsafe impl Sync for Held {}

static HELD_BY_PROCESS: Held = Held::new();
/// The signals that a `signalfd` has been made for.
static WATCHED: AtomicU64 = AtomicU64::new(0);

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
    if info.code == NUDGE || (!is_blocked && thread.signals.action(info.signal).handler == IGNORE) {
        return;
    }
    if is_blocked && WATCHED.load(Relaxed) & bit(info.signal) != 0 {
        notice!(
            thread,
            "signal {} is pending, but under the interposer a signalfd cannot read it",
            info.signal
        );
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
        judge::learn(thread, number!(SYS_rt_tgsigqueueinfo));
    }
}

fn nudge_a_taker(thread: &Thread, signal: i32) {
    let would_take = |other: &&Thread| {
        (!other.signals.mask() | other.signals.awaited.load(SeqCst)) & bit(signal) != 0
    };
    let Some(taker) = pool::siblings(thread).find(would_take) else {
        return;
    };
    let (task, nudge) = (taker.task(), Info::new(signal, NUDGE));
    let send = call!(
        SYS_rt_tgsigqueueinfo,
        task.pid,
        task.tid,
        signal,
        &raw const nudge
    );
    // SAFETY: the kernel only reads `nudge`.
    if unsafe { thread.spend(send) } == Err(Errno(libc::EPERM)) {
        notice!(
            thread,
            "signal {signal} reached a thread that blocks it, and may be late in reaching one \
             that does not; allow rt_tgsigqueueinfo in this state"
        );
    }
}

/// `signalfd` and `signalfd4`, which read only what the kernel holds.
pub fn signalfd(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    WATCHED.fetch_or(memory::read(call.args[1]).unwrap_or(0), Relaxed);
    thread.perform(call)
}

/// At start-up, for the signals that the previous program left pending.
pub fn adopt(thread: &Thread, set: u64) {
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
