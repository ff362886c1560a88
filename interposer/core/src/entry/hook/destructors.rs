//! The hook's destructors. The dynamic loader would run them first of all in `exit`, and
//! the hook would then be shown the program's last calls with its objects destroyed.
//! So they run in place of the `exit_group`, once the hook has let that pass.

use core::ffi::c_int;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{Context, RED_ZONE};

use crate::emulation::hook_lock;
use crate::state::Thread;
use crate::state::hook::{self, HOOK, Stage};
use crate::state::run::run;
use crate::sys::{Syscall, number};

/// The program has called `exit`, and not just `_exit`.
static IS_DUE: AtomicBool = AtomicBool::new(false);

/// For the front end to call when libc runs destructors.
pub extern "C" fn note_exit() {
    IS_DUE.store(HOOK.is_completed(), Relaxed);
}

/// Whether the thread is to leave Rust for the destructors, instead of making `call`.
pub fn begins(thread: &Thread, call: Syscall, context: &mut Context) -> bool {
    let is_last = call.number == number!(SYS_exit_group) && !thread.is_vfork_child.get();
    if !is_last || !IS_DUE.swap(false, Relaxed) {
        return false;
    }
    // For good, so that no other thread meets what has been destroyed.
    core::mem::forget(hook_lock::hold_others(thread));
    let top = match thread.stage() {
        Stage::InHook => (context.rsp - RED_ZONE) & !15,
        _ => hook::stack_top(thread),
    };
    thread.hook.is_hooks_own.set(true);
    thread.core.hook_stack.store(0, Relaxed);
    *context = Context {
        rip: finish as *const () as u64,
        rsp: top - size_of::<u64>() as u64,
        rdi: thread as *const Thread as u64,
        rsi: call.args[0],
        ..Context::default()
    };
    true
}

/// Runs as the hook does, on its stack.
extern "C" fn finish(thread: &Thread, status: c_int) -> ! {
    (run().front_end.finish_hook)(thread.for_hook(), status)
}
