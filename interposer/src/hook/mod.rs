//! The user's hook, which sees a call before the policy does.
//!
//! It is no part of the library's runtime. It runs as the program's code does, and its
//! own calls come through the gate, but it has a stack and a thread pointer to itself
//! ([`room`]). The program's handlers wait until it has returned, so it is never
//! re-entered, and never skipped by a `longjmp`.
//!
//! ```text
//! gate ──► syscomb_to_hook ──► the hook ──► gate ──► own_calls
//!  │            ▲       │ passed as it was
//!  ▼            │       ├─────────────────────► kernel
//! Rust: handle ─┘       └─► visit::syscomb_after_hook ──► verdict
//! ```

pub mod forks;
pub mod room;

mod farewell;
mod interruption;
mod own_calls;
mod visit;

use std::ffi::{c_int, c_long};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use spin::Once;
use syscomb_policy::syscalls::LIMIT;
use syscomb_trampoline::{Context, HOOK_SHORTCUT};

pub use self::interruption::{
    is_running, keep_from_kernel, keep_mark, mark_if_seen, note_resumption,
};
use self::visit::Stage;
pub use self::visit::Visit;
use crate::dispatch;
use crate::run::run;
use crate::signals::{RESERVED, bit};
use crate::sys::Call;
use crate::thread::Thread;

pub type Function = unsafe extern "C" fn(c_long, *mut [u64; 6], *mut c_long) -> c_int;
pub type Destructor = unsafe extern "C" fn();

pub struct Hook {
    pub function: Function,
    /// `None` for every call.
    pub wanted: Option<Box<[bool; LIMIT]>>,
    /// Its own code, and a span over that of the libraries that it needs. They can lie far apart.
    pub texts: [Range<u64>; 2],
    /// `None` for a hook that is proven to use only the general registers.
    pub thread_image: Option<room::ThreadImage>,
    pub destructors: Vec<Destructor>,
    /// `fflush` of the hook's libc, which never sees an `exit`.
    pub flush: Option<unsafe extern "C" fn(*mut libc::FILE) -> c_int>,
}

/// What is sent to the process is for the program's threads. That leaves the hook's those of
/// a crash, and the two with which glibc cancels a thread or changes its ids.
const PROGRAMS_SIGNALS: u64 = !(RESERVED | bit(libc::SIGABRT) | bit(32) | bit(33));

static HOOK: Once<Hook> = Once::new();

/// From here on `thread`, and all that it starts, are hooked.
pub fn install(thread: &Thread, hook: Hook) {
    for ([start, length], text) in HOOK_SHORTCUT.spans.iter().zip(&hook.texts) {
        start.store(text.start, Relaxed);
        length.store(text.end - text.start, Relaxed);
    }
    if hook.thread_image.is_none() {
        (HOOK_SHORTCUT.function).store(hook.function as usize as u64, Relaxed);
    }
    HOOK.call_once(|| hook);
    let routes = run().states.iter().map(|state| state.routes);
    routes
        .chain([run().without_policy])
        .for_each(|routes| routes.reopen());
    visit::admit(thread);
}

/// Until [`install`], all that `thread` does is the hook's.
pub fn begin_loading(thread: &Thread) {
    thread.visit.is_hooks_own.set(true);
}

fn hook() -> &'static Hook {
    HOOK.get().expect("nothing is hooked before then")
}

pub fn wants(number: u32) -> bool {
    HOOK.get().is_some_and(|hook| {
        let wanted = hook.wanted.as_ref();
        wanted.is_none_or(|wanted| wanted.get(number as usize) == Some(&true))
    })
}

/// A call that has reached Rust in a run that has a hook.
pub fn handle(thread: &Thread, context: &mut Context) {
    let call = Call::of(context);
    let is_seen = interruption::take_seen(thread, context);
    let answer = match thread.stage() {
        Stage::Program if is_seen => return visit::pass(thread, context),
        Stage::Program if wants(call.number) => return visit::begin(thread, context),
        _ if farewell::begins(thread, call, context) => return,
        Stage::InHook => own_calls::answer(thread, call, context),
        _ => dispatch::answer(thread, call, context),
    };
    dispatch::conclude(context, answer);
}

/// The signals that `thread` cannot unblock, though `pthread_create` would.
pub fn kept_blocked(thread: &Thread) -> u64 {
    match thread.visit.is_hooks_own.get() && thread.birth.get().is_thread {
        true => PROGRAMS_SIGNALS,
        false => 0,
    }
}

/// Sets up a `child` that shares its parent's memory, and is not running yet.
pub fn inherit(child: &Thread, parent: &Thread, is_thread: bool) {
    if parent.acts_for_hook() {
        child.visit.is_hooks_own.set(true);
        if is_thread {
            (child.signals).set_mask(child.signals.mask() | PROGRAMS_SIGNALS);
        }
    } else if HOOK.is_completed() {
        visit::admit(child);
    }
}
