//! One call's way to the hook and back.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{Context, label};

use super::{forks, hook, interruption, own_calls, room};
use crate::code::loading;
use crate::code::objects::{self, Role};
use crate::signals::{self, lost_trap};
use crate::sys::{Call, Failure, number};
use crate::thread::Thread;
use crate::{dispatch, own_filter};

/// Whose code a thread is running.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Program,
    InHook,
    /// In the hook, which is making the very call that it was shown.
    Forwarding,
    /// It is loading the hook, or the hook has started it.
    HooksOwn,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Reply {
    #[default]
    Pass,
    Change([u64; 6]),
    Answer(u64),
    /// A signal came first. The hook sees the call again after the handler.
    Again,
}

/// What a thread has to do with the hook.
#[derive(Default)]
pub struct Visit {
    pub(super) stage: Cell<Stage>,
    reply: Cell<Reply>,
    /// The call came from Rust, which must see it again whatever the hook says.
    needs_rust: Cell<bool>,
    /// What becomes of the call if the hook has tried to make it too early.
    pub(super) put_off: Cell<Option<Reply>>,
    pub(super) was_forwarded: Cell<bool>,
    /// The site and stack of a call that the hook has passed, and a signal then held up.
    pub(super) seen: Cell<Option<(u64, u64)>>,
    pub(super) has_thread_pointer: Cell<bool>,
    /// It may hold a lock of the hook's libc.
    pub(super) is_busy: AtomicBool,
}

impl Visit {
    /// Whether what the thread does is the hook's business, and so reaches no point.
    pub fn acts_for_itself(&self) -> bool {
        matches!(self.stage.get(), Stage::InHook | Stage::HooksOwn)
    }
}

pub(super) fn enter_stage(thread: &Thread, stage: Stage) {
    let stack = match stage {
        Stage::Program => room::stack_top(thread),
        _ => 0,
    };
    thread.visit.stage.set(stage);
    thread.core.hook_stack.store(stack, Relaxed);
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
    thread.visit.needs_rust.set(true);
    *context = Context {
        rip: label::to_hook_framed(),
        rsp: saved as u64,
        r12: thread as *const Thread as u64,
        ..Context::default()
    };
}

/// Runs on the hook's stack. Returns whether the call may go straight to the kernel.
#[unsafe(no_mangle)]
extern "C" fn syscomb_on_hook(thread: &Thread, context: &Context) -> bool {
    let (hook, visit) = (hook(), &thread.visit);
    // The hook's destructors run as part of the program's `exit`.
    if hook.text.contains(&context.rip) && is_in_hooks_code(context.rip) {
        return false;
    }
    let Call { number, mut args } = Call::of(context);
    let mut result = 0;
    // SAFETY: the hook's contract, and it is the user's to keep.
    let mut call = || unsafe { (hook.function)((number as i32).into(), &mut args, &mut result) };

    let stack = thread.core.hook_stack.load(Relaxed);
    thread.core.hook_stack.store(0, Relaxed);
    visit.stage.set(Stage::InHook);
    visit.was_forwarded.set(false);
    let has_answered = match &hook.thread_image {
        None => call(),
        Some(image) => forks::while_busy(thread, || image.with_thread_pointer(thread, call)),
    } != 0;
    visit.stage.set(Stage::Program);
    thread.core.hook_stack.store(stack, Relaxed);

    let reply = match visit.put_off.take() {
        Some(reply) if has_answered && result < 0 => reply,
        _ if has_answered => Reply::Answer(result as u64),
        _ if are_as_in(context, &args) => return !visit.needs_rust.get(),
        _ => Reply::Change(args),
    };
    visit.reply.set(reply);
    false
}

/// Word by word: a wider load would wait for the stores that have just been made.
fn are_as_in(context: &Context, args: &[u64; 6]) -> bool {
    let mut pairs = args.iter().zip(Call::of(context).args);
    // SAFETY: a reference.
    pairs.all(|(now, before)| unsafe { std::ptr::read_volatile(now) } == before)
}

#[cold]
fn is_in_hooks_code(address: u64) -> bool {
    objects::containing(address).is_some_and(|object| object.role == Role::Hook)
}

/// Back on the runtime stack, as if the gate had just brought the call.
#[unsafe(no_mangle)]
extern "C" fn syscomb_after_hook(thread: &Thread, context: &mut Context) {
    // SAFETY: the visit has filled it in, and is over.
    *context = unsafe { programs_context(thread).read() };
    (context.rcx, context.r11) = (context.rip, context.flags);
    thread.visit.needs_rust.set(false);
    own_filter::sync::catch_up(thread);

    let call = Call::of(context);
    let reply = thread.visit.reply.take();
    // A call that ends by itself is not worth showing to the hook a second time.
    if !matches!(reply, Reply::Change(_)) || own_calls::yields_to_signals(call.number) {
        interruption::heed_signals(thread);
    }
    match reply {
        Reply::Pass => pass(thread, context),
        Reply::Change(args) => finish(thread, Call { args, ..call }, context),
        Reply::Again => dispatch::conclude(context, Err(Failure::Cancelled)),
        Reply::Answer(value) => {
            let is_loading = call.number == number!(SYS_openat) && loading::is_loader(context.rip);
            if is_loading && !thread.visit.was_forwarded.get() {
                loading::opened_by_hook(thread);
            }
            context.rax = value;
        }
    }
    interruption::heed_signals(thread);
    signals::settle(thread);
    lost_trap::note_slow_return(thread, context);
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
        false => dispatch::answer(thread, call, context),
    };
    dispatch::conclude(context, answer);
}
