//! One call's way to the hook and back.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use syscomb_trampoline::{Context, Exchange, label};

use super::{farewell, forks, hook, interruption, own_calls, room};
use crate::code::loading;
use crate::code::objects::{self, Role};
use crate::signals::{self, lost_trap};
use crate::sys::{Call, Failure, number};
use crate::thread::Thread;
use crate::{dispatch, own_filter};

/// Whose code a thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Program,
    InHook,
    /// In the hook, which is making the very call that it was shown.
    Forwarding,
    /// It is loading the hook, or the hook has started it.
    HooksOwn,
}

#[derive(Clone, Copy)]
pub(super) enum Reply {
    Run([u64; 6]),
    Answer(u64),
    /// A signal came first. The hook sees the call again after the handler.
    Again,
}

/// What a thread has to do with the hook.
#[derive(Default)]
pub struct Visit {
    /// Its calls go to the hook, unless it is there already.
    is_admitted: Cell<bool>,
    pub(super) is_hooks_own: Cell<bool>,
    pub(super) is_forwarding: Cell<bool>,
    pub(super) has_forwarded: Cell<bool>,
    /// What becomes of the call if the hook has tried to make it too early.
    pub(super) put_off: Cell<Option<Reply>>,
    /// The site and stack of a call that the hook has passed, and a signal then held up.
    pub(super) seen: Cell<Option<(u64, u64)>>,
    /// The id that the hook's libc knows it by, once it has a thread pointer.
    pub(super) known_as: Cell<Option<u32>>,
    /// It may hold a lock of the hook's libc.
    pub(super) is_busy: AtomicBool,
}

impl Thread {
    pub(super) fn stage(&self) -> Stage {
        let visit = &self.visit;
        match () {
            () if visit.is_hooks_own.get() => Stage::HooksOwn,
            () if visit.is_forwarding.get() => Stage::Forwarding,
            () if visit.is_admitted.get() && self.core.hook_stack.load(Relaxed) == 0 => {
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
pub(super) fn admit(thread: &Thread) {
    (thread.core.hook_stack).store(room::stack_top(thread), Relaxed);
    // A signal must not find the thread admitted and without a stack.
    compiler_fence(SeqCst);
    thread.visit.is_admitted.set(true);
    thread.visit.is_hooks_own.set(false);
}

/// The program's registers, from the start of a visit until the next.
pub(super) fn programs_context(thread: &Thread) -> *mut Context {
    (room::stack_top(thread) as usize - size_of::<Context>()) as *mut Context
}

/// Has the thread go to the hook as it leaves Rust.
pub(super) fn begin(thread: &Thread, context: &mut Context) {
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
    // Some of the hook's code runs outside any visit, such as a signal handler that it has set.
    let is_hooks = |object: &objects::Object| object.role == Role::Hook;
    let is_near = hook.texts.iter().any(|text| text.contains(&context.rip));
    if is_near && objects::containing(context.rip).is_some_and(is_hooks) {
        return 0;
    }
    let number = (context.rax as i32).into();
    // SAFETY: the hook's contract, and it is the user's to keep.
    let mut call = || unsafe { (hook.function)(number, &mut exchange.args, &mut exchange.result) };
    match &hook.thread_image {
        None => call(),
        Some(image) => forks::while_busy(thread, || image.with_thread_pointer(thread, call)),
    }
}

/// Back on the runtime stack, as if the gate had just brought the call.
#[unsafe(no_mangle)]
extern "C" fn syscomb_after_hook(thread: &Thread, context: &mut Context) {
    let saved = programs_context(thread);
    // SAFETY: the visit has filled both in, and is over.
    let (programs, exchange) = unsafe { (saved.read(), saved.cast::<Exchange>().sub(1).read()) };
    *context = Context {
        rcx: programs.rip,
        r11: programs.flags,
        ..programs
    };
    thread.core.hook_needs_rust.store(false, Relaxed);
    own_filter::sync::catch_up(thread);

    let reply = match thread.visit.put_off.take() {
        _ if exchange.has_answered == 0 => Reply::Run(exchange.args),
        Some(reply) if exchange.result < 0 => reply,
        _ => Reply::Answer(exchange.result as u64),
    };
    carry_out(thread, reply, context);
    interruption::heed_signals(thread);
    signals::settle(thread);
    lost_trap::note_slow_return(thread, context);
}

fn carry_out(thread: &Thread, reply: Reply, context: &mut Context) {
    let (call, has_forwarded) = (Call::of(context), thread.visit.has_forwarded.take());
    match reply {
        Reply::Run(args) if args == call.args => {
            interruption::heed_signals(thread);
            pass(thread, context);
        }
        Reply::Run(args) => {
            // A call that ends by itself is not worth showing to the hook a second time.
            if own_calls::yields_to_signals(call.number) {
                interruption::heed_signals(thread);
            }
            finish(thread, Call { args, ..call }, context);
        }
        Reply::Again => dispatch::conclude(context, Err(Failure::Cancelled)),
        Reply::Answer(value) => {
            let is_loading = call.number == number!(SYS_openat) && loading::is_loader(context.rip);
            if is_loading && !has_forwarded {
                loading::opened_by_hook(thread);
            }
            context.rax = value;
        }
    }
}

/// For a call that the hook has let pass as it is.
pub(super) fn pass(thread: &Thread, context: &mut Context) {
    let resume = context.rip;
    finish(thread, Call::of(context), context);
    if context.rip != resume {
        context.r11 = interruption::mark_if_seen(context);
    }
}

fn finish(thread: &Thread, call: Call, context: &mut Context) {
    let answer = match thread.signals_wait() {
        true => Err(Failure::Cancelled),
        false if farewell::begins(thread, call, context) => return,
        false => dispatch::answer(thread, call, context),
    };
    dispatch::conclude(context, answer);
}
