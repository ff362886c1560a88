//! The user's hook, and its memory in each thread, just below the thread's block:
//!
//! ```text
//! | unmapped | stack | the front end's, for the hook's libc |
//! ```

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use spin::Once;
use syscomb_config::syscalls::LIMIT;
use syscomb_trampoline::{BLOCK_SIZE, Context, Route};

use super::Thread;
use super::front_end::{HookThread, LoadedHook};
use super::routes::Routes;
use super::run::run;
use super::signals::RESERVED;
use crate::sys::{bit, call};

const STACK_SIZE: usize = 256 << 10;
/// Wide, as a function with large arrays would step over one page.
const STACK_GAP: usize = 128 << 10;

static MEMORY_SIZE: AtomicUsize = AtomicUsize::new(0);

pub struct Hook {
    pub loaded: LoadedHook,
    /// Its own code, and a span over that of the libraries that it needs. They can lie far apart.
    pub texts: [Range<u64>; 2],
}

/// What is sent to the process is for the program's threads. That leaves the hook's those of
/// a crash, and the two with which glibc cancels a thread or changes its ids.
const PROGRAMS_SIGNALS: u64 = !(RESERVED | bit(libc::SIGABRT) | bit(32) | bit(33));

pub static HOOK: Once<Hook> = Once::new();

pub fn hook() -> &'static Hook {
    HOOK.get().expect("nothing is hooked before then")
}

pub fn wants(number: u32) -> bool {
    HOOK.get().is_some_and(|hook| {
        let wanted = hook.loaded.wanted.as_ref();
        wanted.is_none_or(|wanted| wanted.get(number as usize) == Some(&true))
    })
}

/// Lets the gate decide on `number` from now on, by way of the hook if that wants it.
pub fn open_route(routes: Routes, number: u32) {
    if (number as usize) < LIMIT {
        let route = match run().route_when_allowed[number as usize] {
            // Only Rust knows which signals the hook must keep blocked.
            Route::PlainMask if run().config.hook.is_some() => Route::Rust,
            route if !wants(number) => route,
            Route::Kernel => Route::Hook,
            _ => Route::Rust,
        };
        routes.set(number, route);
    }
}

/// The signals that `thread` cannot unblock, though `pthread_create` would.
pub fn kept_blocked(thread: &Thread) -> u64 {
    match thread.hook.is_hooks_own.get() && thread.clone_info.get().is_thread {
        true => PROGRAMS_SIGNALS,
        false => 0,
    }
}

/// Sets up a `child` that shares its parent's memory, and is not running yet.
pub fn inherit(child: &Thread, parent: &Thread, is_thread: bool) {
    if parent.acts_for_hook() {
        child.hook.is_hooks_own.set(true);
        if is_thread {
            (child.signals).set_mask(child.signals.mask() | PROGRAMS_SIGNALS);
        }
    } else if HOOK.is_completed() {
        admit(child);
    }
}

/// Whose code a thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Program,
    InHook,
    /// In the hook, which is making the very call that it was shown.
    Forwarding,
    /// It is loading the hook, or the hook has started it.
    HooksOwn,
}

impl Thread {
    pub fn for_hook(&self) -> HookThread<'_> {
        HookThread {
            memory_end: self.block().start,
            tid: self.tid.load(Relaxed),
            known_as: &self.hook.known_as,
        }
    }

    pub fn stage(&self) -> Stage {
        let hook = &self.hook;
        match () {
            () if hook.is_hooks_own.get() => Stage::HooksOwn,
            () if hook.is_forwarding.get() => Stage::Forwarding,
            () if hook.is_admitted.get() && self.core.hook_stack.load(Relaxed) == 0 => {
                Stage::InHook
            }
            () => Stage::Program,
        }
    }

    /// Whether what the thread does is the hook's business, and so reaches no point.
    pub fn acts_for_hook(&self) -> bool {
        matches!(self.stage(), Stage::InHook | Stage::HooksOwn)
    }
}

/// From here on the thread's calls are hooked.
pub fn admit(thread: &Thread) {
    (thread.core.hook_stack).store(stack_top(thread), Relaxed);
    // A signal must not find the thread admitted and without a stack.
    compiler_fence(SeqCst);
    thread.hook.is_admitted.set(true);
    thread.hook.is_hooks_own.set(false);
}

/// The program's registers, from the start of one hook call until the next.
pub fn programs_context(thread: &Thread) -> *mut Context {
    (stack_top(thread) as usize - size_of::<Context>()) as *mut Context
}

/// Before any thread has a block.
pub fn reserve_memory(for_front_end: usize) {
    let size = STACK_GAP + STACK_SIZE + for_front_end;
    MEMORY_SIZE.store(size.next_multiple_of(BLOCK_SIZE), Relaxed);
}

/// Zero without a hook.
pub fn memory_size() -> usize {
    MEMORY_SIZE.load(Relaxed)
}

/// Keeps the stack below `block` from growing into the block before it.
pub fn end_stack(caller: &Thread, block: u64) {
    if memory_size() != 0 {
        let start = block - memory_size() as u64;
        // SAFETY: fresh memory of the pool's.
        let _ = unsafe { caller.syscall(call!(SYS_mprotect, start, STACK_GAP, libc::PROT_NONE)) };
    }
}

pub fn stack_top(thread: &Thread) -> u64 {
    thread.block().start - hook().loaded.thread_memory as u64
}

/// Both ends count, as the stack may be empty.
pub fn stack(thread: &Thread) -> Range<u64> {
    thread.block().start - memory_size() as u64 + 1..stack_top(thread) + 1
}
