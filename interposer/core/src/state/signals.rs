//! A thread's signals, as the program knows them.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use syscomb_trampoline::{RESERVED_SET, SignalStack, UNBLOCKABLE_SET};

use super::actions::{Action, Actions, PROCESS_ACTIONS};
use crate::sys::bit;
use crate::sys::memory::Plain;

/// Always handled, and never really blocked while the program runs: SIGSYS brings the syscalls, and the
/// two faults turn the program's bad pointers into `EFAULT`.
pub const RESERVED_SIGNALS: [i32; 3] = [libc::SIGSYS, libc::SIGSEGV, libc::SIGBUS];
pub const RESERVED: u64 = RESERVED_SET;
pub const FAULTS: u64 = bit(libc::SIGSEGV) | bit(libc::SIGBUS);
pub const UNBLOCKABLE: u64 = UNBLOCKABLE_SET;
/// The kernel's `sigset_t`.
pub const SET_SIZE: u64 = 8;

pub const NO_ALTSTACK: SignalStack = SignalStack {
    base: 0,
    flags: libc::SS_DISABLE,
    padding: 0,
    size: 0,
};

/// The kernel's `siginfo_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Info {
    pub signal: i32,
    pub errno: i32,
    pub code: i32,
    padding: i32,
    /// Of a fault or a syscall. For other signals, other things.
    pub address: u64,
    pub number: u32,
    pub arch: u32,
    rest: [u64; 12],
}

const _: () = assert!(size_of::<Info>() == size_of::<libc::siginfo_t>());

// SAFETY: integers, with explicit padding.
unsafe impl Plain for Info {}

impl Info {
    pub const fn new(signal: i32, code: i32) -> Info {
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

    pub fn is_reserved(&self) -> bool {
        bit(self.signal) & RESERVED != 0
    }

    pub fn is_single_step(&self) -> bool {
        self.signal == libc::SIGTRAP && self.code == libc::TRAP_TRACE
    }

    /// The pid and uid, for a signal that was sent.
    pub fn sender(&self) -> [u32; 2] {
        [self.address as u32, (self.address >> 32) as u32]
    }

    /// `si_value`, for a signal that was queued.
    pub fn value(&self) -> u64 {
        u64::from(self.arch) << 32 | u64::from(self.number)
    }

    pub fn with_value(self, value: u64) -> Info {
        Info {
            number: value as u32,
            arch: (value >> 32) as u32,
            ..self
        }
    }
}

/// A signal, and what was to be done with it when it arrived.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub info: Info,
    pub action: Action,
}

#[repr(C)]
pub struct Signals {
    /// The program's mask. The kernel's is this less [`RESERVED`].
    pub(super) mask: AtomicU64,
    /// The site that Rust last returned to.
    pub returned_to: Cell<u64>,
    /// The mask of a `sigsuspend` or the like, until the signal that ends it is delivered.
    pub waiting_mask: Cell<Option<u64>>,
    /// The reserved signals that it waits for in `sigtimedwait`.
    pub awaited: AtomicU64,
    /// The whole set of its latest `sigtimedwait`.
    pub last_awaited: AtomicU64,
    /// The library has blocked all signals, and has yet to undo that.
    pub blocks_all: Cell<bool>,
    /// An ordinary signal that arrived in Rust. All others are blocked meanwhile.
    pub deferred: Cell<Option<Delivery>>,
    pub held: Held,
    /// The wakeups on their way here that look like any other signal.
    pub plain_wakeups: AtomicU64,
    pub probe_step: Step,
    /// The protection key rights that the kernel gives a handler.
    pub handlers_key_rights: Cell<u32>,
    /// A signal that the program would not have noticed has interrupted a syscall.
    pub needless_interruption: AtomicBool,
    pub altstack: Cell<SignalStack>,
    pub actions: Cell<&'static Actions>,
}

impl Signals {
    pub fn new() -> Signals {
        Signals {
            mask: AtomicU64::new(0),
            waiting_mask: Cell::new(None),
            awaited: AtomicU64::new(0),
            last_awaited: AtomicU64::new(0),
            blocks_all: Cell::new(false),
            deferred: Cell::new(None),
            held: Held::new(),
            plain_wakeups: AtomicU64::new(0),
            probe_step: Step {
                selector: AtomicU8::new(Step::BLOCK),
                replaced: Cell::new(None),
            },
            handlers_key_rights: Cell::new(0),
            needless_interruption: AtomicBool::new(false),
            returned_to: Cell::new(0),
            altstack: Cell::new(NO_ALTSTACK),
            actions: Cell::new(&PROCESS_ACTIONS),
        }
    }

    pub fn mask(&self) -> u64 {
        self.mask.load(Relaxed)
    }

    pub fn set_mask(&self, mask: u64) {
        self.mask.store(mask & !UNBLOCKABLE, Relaxed);
    }

    pub fn effective_mask(&self) -> u64 {
        self.waiting_mask.get().unwrap_or(self.mask())
    }

    pub fn action(&self, signal: i32) -> Action {
        self.actions.get().get(signal)
    }

    pub fn take_needless_interruption(&self) -> bool {
        self.needless_interruption.load(Relaxed) && self.needless_interruption.swap(false, Relaxed)
    }
}

/// A single step through a probe's trampoline.
pub struct Step {
    /// Syscall User Dispatch reads this at each call outside the exempt range.
    pub selector: AtomicU8,
    /// What the step has replaced: the kernel's mask, and the program's own trap flag.
    pub replaced: Cell<Option<(u64, u64)>>,
}

impl Step {
    pub const ALLOW: u8 = 0;
    pub const BLOCK: u8 = 1;
}

const EMPTY: u8 = 0;
const BUSY: u8 = 1;
const FULL: u8 = 2;

/// One place for each reserved signal; as in the kernel, a second is dropped.
pub struct Held([(AtomicU8, UnsafeCell<Info>); RESERVED_SIGNALS.len()]);

// SAFETY: an `Info` is touched only by whoever made its place `BUSY`.
unsafe impl Sync for Held {}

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

    pub fn put(&self, info: Info) {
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

    pub fn take(&self, set: u64) -> Option<Info> {
        self.places(set & self.set())
            .find_map(|(_, (state, place))| {
                state.compare_exchange(FULL, BUSY, Acquire, Relaxed).ok()?;
                // SAFETY: the place is ours while it is busy.
                let info = unsafe { place.get().read() };
                state.store(EMPTY, Release);
                Some(info)
            })
    }

    pub fn clear(&self) {
        (self.0.iter()).for_each(|(state, _)| state.store(EMPTY, Relaxed));
    }

    pub fn set(&self) -> u64 {
        let mut set = 0;
        for (signal, (state, _)) in RESERVED_SIGNALS.iter().zip(&self.0) {
            set |= u64::from(state.load(SeqCst) == FULL) * bit(*signal);
        }
        set
    }
}
