//! The hook's destructors. The dynamic loader would run them first of all in `exit`, and
//! the hook would then be shown the program's last calls with its objects destroyed.
//! So they run in place of the `exit_group`, once the hook has let that pass.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{Context, RED_ZONE};

use super::visit::Stage;
use super::{HOOK, forks, hook, room};
use crate::code::objects;
use crate::sys::{Call, number};
use crate::thread::Thread;

/// The program has called `exit`, and not just `_exit`.
static IS_DUE: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = note_exit;

extern "C" fn note_exit() {
    IS_DUE.store(HOOK.is_completed(), Relaxed);
}

/// Whether the thread is to leave Rust for the destructors, instead of making `call`.
pub(super) fn begins(thread: &Thread, call: Call, context: &mut Context) -> bool {
    let is_last = call.number == number!(SYS_exit_group) && !thread.is_lodger.get();
    if !is_last || !IS_DUE.swap(false, Relaxed) {
        return false;
    }
    // For good, so that no other thread meets what has been destroyed.
    std::mem::forget(forks::hold_others(thread));
    let top = match thread.stage() {
        Stage::InHook => (context.rsp - RED_ZONE) & !15,
        _ => room::stack_top(thread),
    };
    thread.visit.is_hooks_own.set(true);
    thread.core.hook_stack.store(0, Relaxed);
    *context = Context {
        rip: take_leave as *const () as u64,
        rsp: top - size_of::<u64>() as u64,
        rdi: thread as *const Thread as u64,
        rsi: call.args[0],
        ..Context::default()
    };
    true
}

/// Runs as the hook does, on its stack.
extern "C" fn take_leave(thread: &Thread, status: c_int) -> ! {
    let hook = hook();
    let finish = || {
        for &destructor in &hook.destructors {
            // An earlier one may have closed its library.
            if objects::containing(destructor as usize as u64).is_some() {
                // SAFETY: the loader would have called it so.
                unsafe { destructor() };
            }
        }
        if let Some(flush) = hook.flush {
            // SAFETY: `fflush` of every stream.
            unsafe { flush(std::ptr::null_mut()) };
        }
    };
    match &hook.thread_image {
        Some(image) => image.with_thread_pointer(thread, finish),
        None => finish(),
    }
    // SAFETY: only the syscall, which comes through the gate.
    unsafe { libc::_exit(status) }
}
