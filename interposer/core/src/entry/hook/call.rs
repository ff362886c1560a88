//! One call's way to the hook and back.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{Context, Exchange, label};

use super::{destructors, own_calls};
use crate::emulation::{filter_sync, hook_lock, loading};
use crate::entry::syscall;
use crate::patching::objects::{self, Role};
use crate::signals::{self, in_hook, lost_trap};
use crate::state::Thread;
use crate::state::hook::{Stage, hook, programs_context, wants};
use crate::state::hook_call::Reply;
use crate::state::run::run;
use crate::sys::{Failure, Syscall, number};

/// A call that has reached Rust in a run that has a hook.
pub fn handle(thread: &Thread, context: &mut Context) {
    let call = Syscall::of(context);
    let is_seen = in_hook::take_seen(thread, context);
    let answer = match thread.stage() {
        Stage::Program if is_seen => return pass(thread, context),
        Stage::Program if wants(call.number) => return begin(thread, context),
        _ if destructors::begins(thread, call, context) => return,
        Stage::InHook => own_calls::answer(thread, call, context),
        _ => syscall::answer(thread, call, context),
    };
    syscall::conclude(context, answer);
}

/// Has the thread go to the hook as it leaves Rust.
fn begin(thread: &Thread, context: &mut Context) {
    let saved = programs_context(thread);
    // SAFETY: the top of the hook's stack, which is idle.
    unsafe { saved.write(*context) };
    thread.core.hook_needs_rust.store(true, Relaxed);
    *context = Context {
        rip: label::to_hook_framed(),
        rsp: saved as u64,
        r12: thread as *const Thread as u64,
        ..Context::default()
    };
}

/// Runs on the hook's stack, with the vector state saved.
#[unsafe(no_mangle)]
extern "C" fn syscomb_on_hook(
    thread: &Thread,
    context: &Context,
    exchange: &mut Exchange,
) -> c_int {
    let hook = hook();
    // Some of the hook's code runs at other times, such as a signal handler that it has set.
    let is_hooks = |object: &objects::Object| object.role == Role::Hook;
    let is_near = hook.texts.iter().any(|text| text.contains(&context.rip));
    if is_near && objects::containing(context.rip).is_some_and(is_hooks) {
        return 0;
    }
    let number = (context.rax as i32).into();
    if hook.loaded.thread_memory == 0 {
        // SAFETY: the hook's contract, and it is the user's to keep.
        return unsafe { (hook.loaded.function)(number, &mut exchange.args, &mut exchange.result) };
    }
    let call = || (run().front_end.call_hook)(thread.for_hook(), number, exchange);
    hook_lock::while_busy(thread, call)
}

/// Back on the runtime stack, as if the gate had just brought the call.
#[unsafe(no_mangle)]
extern "C" fn syscomb_after_hook(thread: &Thread, context: &mut Context) {
    let saved = programs_context(thread);
    // SAFETY: the hook call has filled both in, and is over.
    let (programs, exchange) = unsafe { (saved.read(), saved.cast::<Exchange>().sub(1).read()) };
    *context = Context {
        rcx: programs.rip,
        r11: programs.flags,
        ..programs
    };
    thread.core.hook_needs_rust.store(false, Relaxed);
    filter_sync::catch_up(thread);

    let reply = match thread.hook.put_off.take() {
        _ if exchange.has_answered == 0 => Reply::Run(exchange.args),
        Some(reply) if exchange.result < 0 => reply,
        _ => Reply::Answer(exchange.result as u64),
    };
    carry_out(thread, reply, context);
    in_hook::heed_signals(thread);
    signals::settle(thread);
    lost_trap::note_slow_return(thread, context);
}

fn carry_out(thread: &Thread, reply: Reply, context: &mut Context) {
    let (call, has_forwarded) = (Syscall::of(context), thread.hook.has_forwarded.take());
    match reply {
        Reply::Run(args) if args == call.args => {
            in_hook::heed_signals(thread);
            pass(thread, context);
        }
        Reply::Run(args) => {
            // A call that ends by itself is not worth showing to the hook a second time.
            if own_calls::yields_to_signals(call.number) {
                in_hook::heed_signals(thread);
            }
            finish(thread, Syscall { args, ..call }, context);
        }
        Reply::Again => syscall::conclude(context, Err(Failure::Cancelled)),
        Reply::Answer(value) => {
            let is_loading = call.number == number!(SYS_openat) && objects::is_loader(context.rip);
            if is_loading && !has_forwarded {
                loading::opened_by_hook(thread);
            }
            context.rax = value;
        }
    }
}

/// For a call that the hook has let pass as it is.
fn pass(thread: &Thread, context: &mut Context) {
    let resume = context.rip;
    finish(thread, Syscall::of(context), context);
    if context.rip != resume {
        context.r11 = in_hook::mark_if_seen(context);
    }
}

fn finish(thread: &Thread, call: Syscall, context: &mut Context) {
    let answer = match thread.has_signal_pending() {
        true => Err(Failure::Cancelled),
        false if destructors::begins(thread, call, context) => return,
        false => syscall::answer(thread, call, context),
    };
    syscall::conclude(context, answer);
}
