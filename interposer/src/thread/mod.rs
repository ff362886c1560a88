//! What the library knows of each task.

mod budget;
pub mod pool;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use syscomb_events::Task;
use syscomb_trampoline::{
    BLOCK_SIZE, CORE_OFFSET, Context, Core, GS_SKEW, GS_TAG, SIGNAL_STACK_SIZE, SignalStack,
    XSAVE_SIZE, register,
};

use crate::hook::Visit;
use crate::own_filter::OwnFilters;
use crate::policy::explore::Explorer;
use crate::signals::{Actions, Signals};

/// Lives at [`CORE_OFFSET`] in its block. Other threads read only its atomics.
#[repr(C)]
pub struct Thread {
    pub core: Core,
    pub pid: AtomicU32,
    pub tid: AtomicU32,
    /// Created, and yet to turn dispatch on.
    pub is_unarmed: AtomicBool,
    pub signals: Signals,
    pub own_filters: OwnFilters,
    /// How many filters meant for all threads it has.
    pub filters_synced: Cell<usize>,
    pub has_left_start: Cell<bool>,
    pub explorer: Explorer,
    pub visit: Visit,
    /// Runs in another process's memory, as the child of `vfork` does.
    pub is_lodger: Cell<bool>,
    /// Its hold on its block. `None` keeps the block for good.
    pub claim: Cell<Option<&'static AtomicBool>>,
    /// Memory that a successful exec leaves behind in a `vfork` parent.
    pub exec_scratch: Cell<Option<(u64, usize)>>,
    pub exec_was_cancelled: Cell<bool>,
    /// Between checking a call of the library's and making it.
    pub is_spending: AtomicBool,
    pub birth: Cell<Birth>,
    overdraft: Cell<bool>,
}

/// What a parent leaves for its child to know.
#[derive(Clone, Copy, Default)]
pub struct Birth {
    pub shares_memory: bool,
    pub is_thread: bool,
    /// Its parent waits in `vfork`, and takes the block back afterwards.
    pub is_awaited: bool,
    pub has_stack: bool,
    pub clears_handlers: bool,
    pub tid_address: Option<u64>,
}

/// Where a block keeps the handlers of a lodger, which has its own.
const ACTIONS_OFFSET: usize = BLOCK_SIZE - size_of::<Actions>();
const _: () = assert!(CORE_OFFSET + size_of::<Thread>() <= ACTIONS_OFFSET);

impl Thread {
    /// A thread that runs on its caller's stack, in no state yet.
    pub fn new() -> Thread {
        Thread {
            core: Core {
                routes: AtomicU64::new(0),
                stack: 0,
                state: AtomicU32::new(0),
                attention: AtomicBool::new(false),
                hook_attention: AtomicBool::new(false),
                hook_needs_rust: AtomicBool::new(false),
                hook_stack: AtomicU64::new(0),
            },
            pid: AtomicU32::new(0),
            tid: AtomicU32::new(0),
            is_unarmed: AtomicBool::new(false),
            signals: Signals::new(),
            own_filters: OwnFilters::default(),
            filters_synced: Cell::new(0),
            has_left_start: Cell::new(false),
            explorer: Explorer::default(),
            visit: Visit::default(),
            is_lodger: Cell::new(false),
            claim: Cell::new(None),
            exec_scratch: Cell::new(None),
            exec_was_cancelled: Cell::new(false),
            is_spending: AtomicBool::new(false),
            birth: Cell::default(),
            overdraft: Cell::new(false),
        }
    }

    /// # Safety
    /// `address` lies in the block of a live thread.
    pub unsafe fn containing(address: u64) -> &'static Thread {
        let block = address as usize & !(BLOCK_SIZE - 1);
        // SAFETY: the caller's promise; blocks are never unmapped.
        unsafe { &*((block + CORE_OFFSET) as *const Thread) }
    }

    /// Whether the library sees its syscalls and signals. Under the `seccomp`
    /// layer alone it does not, and a `Thread` lasts for one visit.
    pub fn is_interposed(&self) -> bool {
        self.core.stack != 0
    }

    pub fn state(&self) -> usize {
        self.core.state.load(Relaxed) as usize
    }

    pub fn set_state(&self, state: usize) {
        self.core.state.store(state as u32, Relaxed);
    }

    pub fn task(&self) -> Task {
        if !self.is_interposed() {
            return self.ask_task();
        }
        Task {
            pid: self.pid.load(Relaxed),
            tid: self.tid.load(Relaxed),
        }
    }

    pub fn block(&self) -> Range<u64> {
        let start = self as *const Thread as u64 - CORE_OFFSET as u64;
        start..start + BLOCK_SIZE as u64
    }

    /// The alternate stack that the kernel knows of.
    pub fn signal_stack(&self) -> SignalStack {
        let size = SIGNAL_STACK_SIZE as u64;
        SignalStack {
            base: self.block().start,
            size,
            ..SignalStack::default()
        }
    }

    /// The program's registers, while the thread is in Rust.
    pub fn context(&self) -> *mut Context {
        (self.core.stack as usize - size_of::<Context>()) as *mut Context
    }

    /// Gives `child`, which is not running yet, the program's registers.
    pub fn copy_registers_to(&self, child: &Thread) {
        let length = (size_of::<Context>() + XSAVE_SIZE).next_multiple_of(64);
        let start = |thread: &Thread| (thread.core.stack as usize - length) as *mut u8;
        // SAFETY: both ranges are the tops of distinct runtime stacks.
        unsafe { start(child).copy_from_nonoverlapping(start(self), length) };
    }

    pub fn own_actions(&self) -> &'static Actions {
        // SAFETY: in the block, used for nothing else, and made of atomics.
        unsafe { &*((self.block().start as usize + ACTIONS_OFFSET) as *const Actions) }
    }

    /// Points GS here, so that the gate finds this thread.
    pub fn take_gs(&'static self) {
        // SAFETY: start-up has checked for FSGSBASE, and `self` lives for good.
        unsafe { register::set_gs_base((self as *const Thread as usize + GS_SKEW) as u64) };
    }
}

/// The GS base as the program knows it: zero, unless it has set one.
pub fn programs_gs_base() -> u64 {
    // SAFETY: start-up has checked for FSGSBASE.
    let base = unsafe { register::gs_base() };
    if base & 0xffff == GS_TAG as u64 {
        0
    } else {
        base
    }
}
