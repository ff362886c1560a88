//! Signals, as the program sees them.
//!
//! The kernel knows one handler, [`entry`], and one alternate stack, the
//! thread's. The program's handlers, alternate stack, and its say over the
//! [`RESERVED`] signals exist only here.
//!
//! A handler of the program only ever interrupts the program. A signal that
//! finds the thread in the gate or a thunk has its context put back at the site
//! ([`place`]). One that finds it in Rust waits ([`pending`]) until it leaves.
//! The kernel blocks the reserved signals only around a call ([`sleep`]).

pub mod action;
pub mod altstack;
pub mod fatal;
pub mod frame;
pub mod lost_trap;
pub mod mask;
pub mod pending;
pub mod probe;
pub mod signalfd;
pub mod sleep;
pub mod wait;

mod entry;
mod exec;
mod keys;
mod nudge;
mod place;
mod trap;

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use syscomb_trampoline::SignalStack;

pub use self::action::Actions;
use self::action::{Action, PROCESS_ACTIONS};
use self::pending::Held;
use crate::policy::routes;
use crate::sys::memory::Plain;
use crate::thread::Thread;

/// Signal `n` is bit `n - 1` of a set.
pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Always handled, and never really blocked while the program runs: SIGSYS brings the syscalls, and the
/// two faults turn the program's bad pointers into `EFAULT`.
const RESERVED_SIGNALS: [i32; 3] = [libc::SIGSYS, libc::SIGSEGV, libc::SIGBUS];
pub const RESERVED: u64 = bit(libc::SIGSYS) | FAULTS;
const FAULTS: u64 = bit(libc::SIGSEGV) | bit(libc::SIGBUS);
const UNBLOCKABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP);
/// The kernel's `sigset_t`.
const SET_SIZE: u64 = 8;

/// The kernel's `siginfo_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Info {
    signal: i32,
    errno: i32,
    code: i32,
    padding: i32,
    /// Of a fault or a syscall. For other signals, other things.
    address: u64,
    number: u32,
    arch: u32,
    rest: [u64; 12],
}

const _: () = assert!(size_of::<Info>() == size_of::<libc::siginfo_t>());

// SAFETY: integers, with explicit padding.
unsafe impl Plain for Info {}

impl Info {
    const fn new(signal: i32, code: i32) -> Info {
        Info {
            signal,
            errno: 0,
            code,
            padding: 0,
            address: 0,
            number: 0,
            arch: 0,
            rest: [0; 12],
        }
    }

    fn is_reserved(&self) -> bool {
        bit(self.signal) & RESERVED != 0
    }

    fn is_single_step(&self) -> bool {
        self.signal == libc::SIGTRAP && self.code == libc::TRAP_TRACE
    }

    /// The pid and uid, for a signal that was sent.
    fn sender(&self) -> [u32; 2] {
        [self.address as u32, (self.address >> 32) as u32]
    }

    /// `si_value`, for a signal that was queued.
    fn value(&self) -> u64 {
        u64::from(self.arch) << 32 | u64::from(self.number)
    }

    fn with_value(self, value: u64) -> Info {
        Info {
            number: value as u32,
            arch: (value >> 32) as u32,
            ..self
        }
    }
}

/// A signal, and what was to be done with it when it arrived.
#[derive(Clone, Copy)]
struct Delivery {
    info: Info,
    action: Action,
}

pub struct Signals {
    /// The program's mask. The kernel's is this less [`RESERVED`].
    mask: AtomicU64,
    /// The mask of a `sigsuspend` or the like, until the signal that ends it is delivered.
    waiting_mask: Cell<Option<u64>>,
    /// The reserved signals that it waits for in `sigtimedwait`.
    awaited: AtomicU64,
    /// The library has blocked all signals, and has yet to undo that.
    is_sealed: Cell<bool>,
    /// An ordinary signal that arrived in Rust. All others are blocked meanwhile.
    deferred: Cell<Option<Delivery>>,
    held: Held,
    /// The nudges on their way here that look like any other signal.
    plain_nudges: AtomicU64,
    probe_step: probe::Step,
    /// The protection key rights that the kernel gives a handler.
    handlers_key_rights: Cell<u32>,
    /// A signal that the program would not have noticed has interrupted a syscall.
    needless_interruption: AtomicBool,
    /// The site that Rust last returned to.
    returned_to: Cell<u64>,
    altstack: Cell<SignalStack>,
    actions: Cell<&'static Actions>,
}

impl Signals {
    pub fn new() -> Signals {
        Signals {
            mask: AtomicU64::new(0),
            waiting_mask: Cell::new(None),
            awaited: AtomicU64::new(0),
            is_sealed: Cell::new(false),
            deferred: Cell::new(None),
            held: Held::new(),
            plain_nudges: AtomicU64::new(0),
            probe_step: probe::Step::new(),
            handlers_key_rights: Cell::new(0),
            needless_interruption: AtomicBool::new(false),
            returned_to: Cell::new(0),
            altstack: Cell::new(altstack::DISABLED),
            actions: Cell::new(&PROCESS_ACTIONS),
        }
    }

    pub fn mask(&self) -> u64 {
        self.mask.load(Relaxed)
    }

    pub fn set_mask(&self, mask: u64) {
        self.mask.store(mask & !UNBLOCKABLE, Relaxed);
    }

    fn effective_mask(&self) -> u64 {
        self.waiting_mask.get().unwrap_or(self.mask())
    }

    fn action(&self, signal: i32) -> Action {
        self.actions.get().get(signal)
    }

    pub fn take_needless_interruption(&self) -> bool {
        self.needless_interruption.load(Relaxed) && self.needless_interruption.swap(false, Relaxed)
    }
}

impl Thread {
    /// Whether a handler of the program is due, so that nothing new may start.
    pub fn signals_wait(&self) -> bool {
        self.core.attention.load(SeqCst)
    }
}

/// The last thing before the thread leaves Rust.
pub fn settle(thread: &Thread) {
    mask::unseal(thread);
    pending::ask_attention_if_due(thread);
    routes::follow_signals(thread);
}

/// Sets up a `child` that shares its parent's memory, and is not running yet.
pub fn inherit(child: &Thread, parent: &Thread, shares_handlers: bool, is_vfork: bool) {
    child.signals.set_mask(parent.signals.mask());
    if is_vfork {
        child.signals.altstack.set(parent.signals.altstack.get());
    }
    let mut actions = parent.signals.actions.get();
    if !shares_handlers {
        child.own_actions().unlock();
        child.own_actions().copy_from(actions);
        actions = child.own_actions();
    }
    child.signals.actions.set(actions);
}

/// In the child of a fork, whose handlers may be in a block that it is about to free.
pub fn keep_after_fork(thread: &Thread) {
    PROCESS_ACTIONS.unlock();
    let actions = thread.signals.actions.replace(&PROCESS_ACTIONS);
    if !std::ptr::eq(actions, &PROCESS_ACTIONS) {
        PROCESS_ACTIONS.copy_from(actions);
    }
    pending::forget(thread);
    thread.signals.plain_nudges.store(0, Relaxed);
    thread.signals.deferred.set(None);
}
