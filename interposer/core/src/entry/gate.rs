//! From the gate into Rust.

use syscomb_trampoline::{Context, label};

use super::hook;
use super::syscall::{answer, conclude};
use crate::emulation::{exit, filter_sync};
use crate::events::report;
use crate::policy::{boundary, transition};
use crate::signals::{self, lost_trap};
use crate::state::Thread;
use crate::state::run::run;
use crate::sys::{Failure, Syscall};

#[unsafe(no_mangle)]
extern "C" fn syscomb_on_call(found: &Thread, context: &mut Context) {
    if found.is_interposed() {
        handle(found, context);
        lost_trap::note_return(found, context);
    } else {
        handle_without_dispatch(found.state(), context);
    }
}

#[inline(never)]
fn handle_without_dispatch(state: usize, context: &mut Context) {
    let temporary = Thread::new();
    temporary.set_state(state);
    handle(&temporary, context);
}

#[unsafe(no_mangle)]
extern "C" fn syscomb_on_lost_thread() -> ! {
    report::abandon(format_args!(
        "the program has taken the GS register, where the seccomp layer keeps a thread's state; \
         add the interposer layer"
    ))
}

/// `context` is the program's, with `rip` just past the site.
#[inline(always)]
pub fn handle(thread: &Thread, context: &mut Context) {
    context.rcx = context.rip;
    context.r11 = context.flags;
    filter_sync::catch_up(thread);
    if context.rip == label::point_resume() {
        at_point(thread, context);
    } else if thread.has_signal_pending() {
        conclude(context, Err(Failure::Cancelled));
    } else if run().config.hook.is_some() {
        hook::call::handle(thread, context);
    } else {
        let answer = answer(thread, Syscall::of(context), context);
        conclude(context, answer);
    }
    signals::settle(thread);
}

#[inline(never)]
fn at_point(thread: &Thread, context: &mut Context) {
    match transition::at_point(thread, context) {
        Ok(true) => boundary::at_program_start(thread, true),
        Ok(false) => {}
        Err(denial) => _ = exit::carry_out(thread, denial),
    }
}
