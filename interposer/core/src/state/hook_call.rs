//! A thread's part in calling the user's hook.

use core::cell::Cell;
use core::sync::atomic::AtomicBool;

#[derive(Clone, Copy)]
pub enum Reply {
    Run([u64; 6]),
    Answer(u64),
    /// A signal came first. The hook sees the call again after the handler.
    Again,
}

/// What a thread has to do with the hook.
#[derive(Default)]
pub struct HookCall {
    /// Its calls go to the hook, unless it is there already.
    pub is_admitted: Cell<bool>,
    pub is_hooks_own: Cell<bool>,
    pub is_forwarding: Cell<bool>,
    pub has_forwarded: Cell<bool>,
    /// What becomes of the call if the hook has tried to make it too early.
    pub put_off: Cell<Option<Reply>>,
    /// The site and stack of a call that the hook has passed, and a signal then held up.
    pub seen: Cell<Option<(u64, u64)>>,
    /// The id that the hook's libc knows it by, once it has a thread pointer.
    pub known_as: Cell<Option<u32>>,
    /// It may hold a lock of the hook's libc.
    pub is_busy: AtomicBool,
}
