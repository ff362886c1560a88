//! What the library knows of each task.

use core::cell::Cell;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use syscomb_config::handover::FILE_COUNT;
use syscomb_trampoline::{
    BLOCK_SIZE, CORE_OFFSET, Context, Core, GS_SKEW, GS_TAG, SIGNAL_STACK_SIZE, SignalStack,
    THREAD_MASK, THREAD_OWN_FILTERS, THREAD_RETURNED_TO, XSAVE_SIZE, register,
};

use super::actions::Actions;
use super::hook_call::HookCall;
use super::own_filters::{OwnFilters, SYNCED_COUNT};
use super::process::{PROCESS, Process};
use super::signals::Signals;

/// Lives at [`CORE_OFFSET`] in its block. Other threads read only its atomics.
#[repr(C)]
pub struct Thread {
    pub core: Core,
    pub own_filters: OwnFilters,
    pub signals: Signals,
    pub pid: AtomicU32,
    pub tid: AtomicU32,
    /// Created, and yet to turn dispatch on and find its ids.
    pub is_unarmed: AtomicBool,
    /// How many filters meant for all threads it has.
    pub filters_synced: Cell<usize>,
    pub has_left_start: Cell<bool>,
    /// What another thread is waiting for it to do, or zero.
    pub owes: AtomicU64,
    /// Whether it has done that since a call of its own was last interrupted.
    pub was_woken: Cell<bool>,
    /// While learning, a bit for each state that it has entered in its present company. Some share one.
    pub entered: Cell<u64>,
    /// In place of [`PROCESS`], for a vfork child.
    pub own_process: Process,
    pub hook: HookCall,
    /// Runs in another process's memory, as the child of `vfork` does.
    pub is_vfork_child: Cell<bool>,
    /// Its hold on its block. `None` keeps the block for good.
    pub claim: Cell<Option<&'static AtomicBool>>,
    /// Memory that a successful exec leaves behind in a `vfork` parent.
    pub exec_scratch: Cell<Option<(u64, usize)>>,
    pub exec_was_cancelled: Cell<bool>,
    /// Where a vfork child has moved the run's descriptors to, in its own table.
    pub own_descriptors: Cell<Option<[i32; FILE_COUNT]>>,
    /// Between checking a call of the library's and making it.
    pub is_in_own_syscall: AtomicBool,
    pub clone_info: Cell<CloneInfo>,
    /// See [`Thread::across_exec`].
    pub is_exempt: Cell<bool>,
}

/// What a parent leaves for its child to know.
#[derive(Clone, Copy, Default)]
pub struct CloneInfo {
    pub shares_memory: bool,
    pub is_thread: bool,
    /// Its parent waits in `vfork`, and takes the block back afterwards.
    pub is_awaited: bool,
    pub has_stack: bool,
    pub clears_handlers: bool,
    pub tid_address: Option<u64>,
}

/// Where a block keeps the handlers of a vfork child, which has its own.
const ACTIONS_OFFSET: usize = BLOCK_SIZE - size_of::<Actions>();
const _: () = assert!(CORE_OFFSET + size_of::<Thread>() <= ACTIONS_OFFSET & !0xfff);
const _: () = {
    assert!(offset_of!(Thread, own_filters) == THREAD_OWN_FILTERS);
    assert!(offset_of!(Thread, signals.mask) == THREAD_MASK);
    assert!(offset_of!(Thread, signals.returned_to) == THREAD_RETURNED_TO);
};

impl Thread {
    /// A thread that runs on its caller's stack, in no state yet.
    pub fn new() -> Thread {
        Thread {
            core: Core {
                routes: AtomicU64::new(0),
                stack: 0,
                state: AtomicU32::new(0),
                signal_pending: AtomicBool::new(false),
                signal_pending_in_hook: AtomicBool::new(false),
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
            owes: AtomicU64::new(0),
            was_woken: Cell::new(false),
            entered: Cell::new(0),
            own_process: Process::new(),
            hook: HookCall::default(),
            is_vfork_child: Cell::new(false),
            claim: Cell::new(None),
            exec_scratch: Cell::new(None),
            exec_was_cancelled: Cell::new(false),
            own_descriptors: Cell::new(None),
            is_in_own_syscall: AtomicBool::new(false),
            clone_info: Cell::default(),
            is_exempt: Cell::new(false),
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
    /// layer alone it does not, and a `Thread` lasts for one entry into Rust.
    pub fn is_interposed(&self) -> bool {
        self.core.stack != 0
    }

    pub fn process(&self) -> &Process {
        match self.is_vfork_child.get() {
            true => &self.own_process,
            false => &PROCESS,
        }
    }

    pub fn state(&self) -> usize {
        self.core.state.load(SeqCst) as usize
    }

    pub fn set_state(&self, state: usize) {
        self.core.state.store(state as u32, SeqCst);
    }

    /// Whether a handler of the program is due, so that nothing new may start.
    pub fn has_signal_pending(&self) -> bool {
        self.core.signal_pending.load(SeqCst)
    }

    /// Whether it has yet to install a filter that the program meant for all its threads.
    pub fn lacks_synced_filter(&self) -> bool {
        self.filters_synced.get() < SYNCED_COUNT.load(SeqCst) && !self.is_vfork_child.get()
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
