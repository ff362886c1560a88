//! The start of the policy, and the moves of a thread or a process from state to state.

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::announcement::ENTRY_POINT;
use syscomb_config::{Purpose, Verdict};
use syscomb_events::{Step, ViolationKind};
use syscomb_trampoline::{Context, RED_ZONE, syscomb_announce};

use super::all_threads::{self, Duty};
use super::violation::{Denial, apply_action};
use super::{kernel_filter, landlock, points};
use crate::events::{learning, status};
use crate::patching::{self, Code};
use crate::signals::{mask, sleep};
use crate::state::run::{self, Marker, run};
use crate::state::{Thread, pool};
use crate::sys::{Syscall, anonymous_memory};

/// How many threads a process can have once it has given up `mmap`.
const RESERVED_THREADS: usize = 500;

/// What a point's thunk and `syscomb_point` have pushed.
#[repr(C)]
struct PointFrame {
    rax: u64,
    r11: u64,
    rcx: u64,
    thunk: u64,
    negated_state: u64,
    address: u64,
}

/// Returns whether that was the entry point of a program whose policy has started earlier.
pub fn at_point(thread: &Thread, context: &mut Context) -> Result<bool, Denial> {
    // SAFETY: `syscomb_point` has just built this frame at the top of its stack.
    let frame = unsafe { &*(context.rsp as *const PointFrame) };
    let tag = (frame.negated_state as u32).wrapping_neg();
    let is_later_entry = tag == ENTRY_POINT && run().is_later_program;
    if tag == ENTRY_POINT {
        // A program may compare its code with its file. But a constructor may have changed the
        // page's protection, which with neither dispatch nor points is not seen.
        if run().config.has_dispatch || run().config.states.len() > 1 {
            let code: &mut Code = &mut patching::lock(thread);
            thread.across_exec(|| {
                code.placed_points
                    .remove(thread, &mut code.patches, ENTRY_POINT)
            });
        }
        start(thread);
    } else if run::has_started() && !thread.acts_for_hook() {
        let state = tag as usize;
        let rsp = context.rsp + size_of::<PointFrame>() as u64 + RED_ZONE;
        points::note_firing(state, frame.address);
        reach(
            thread,
            state,
            &Context {
                rip: frame.address,
                rsp,
                ..*context
            },
        )?;
    }
    context.rax = 0;
    Ok(is_later_entry)
}

/// Puts every thread under the policy.
pub fn start(thread: &Thread) {
    if run::has_started() {
        return;
    }
    prepare_for(thread, 0);
    {
        let _no_patch_under_way = patching::lock(thread);
        run::mark_restricted();
    }
    await_others(thread);
    install_first(thread);
    announce(ENTRY_POINT);
    run::mark_started();
    follow_state(thread);
    pool::threads().for_each(|_| learning::count_thread(0));
}

/// The kernel's layers of the start state, on all threads.
pub fn install_first(thread: &Thread) {
    landlock::enter(thread, None, 0, true);
    if run().config.has_seccomp {
        kernel_filter::install_first(thread);
    }
}

/// Does what another thread has woken this one for, if anything.
pub fn on_wakeup(thread: &Thread) {
    all_threads::answer(thread, |duty| match duty {
        Duty::Filter(state) => kernel_filter::stack(thread, state as usize),
        Duty::Ruleset(descriptor) => landlock::restrict(thread, descriptor.into(), 0),
    });
}

/// Before a filter reaches all threads: waits out the core's calls in them that it might refuse.
fn await_others(thread: &Thread) {
    pool::await_others_syscalls(thread);
    // A state that creates no task lacks the call that a new thread still needs.
    while pool::siblings(thread).any(|other| other.is_unarmed.load(SeqCst)) {
        thread.pause();
    }
}

/// `site` is where the program reached the point of state `to`. A transition that is refused with an
/// errno just leaves the thread where it was.
pub fn reach(thread: &Thread, to: usize, site: &Context) -> Result<(), Denial> {
    let (config, from) = (&run().config, thread.state());
    if !config.is_armed(from, to) {
        return Ok(());
    } else if config.is_process_scope {
        move_process(thread, to);
        return Ok(());
    }
    if let Purpose::Apply(action) = config.purpose
        && !config.states[from].next.contains(&to)
    {
        let kind = ViolationKind::Transition { to: to as u32 };
        match apply_action(thread, kind, action, site) {
            Err(Denial::Errno(_)) => return Ok(()),
            verdict => verdict?,
        }
    }
    prepare_for(thread, to);
    landlock::enter(thread, Some(from), to, false);
    if changes_filter(from, to) {
        kernel_filter::stack(thread, to);
    }
    announce(to as u32);
    thread.set_state(to);
    learning::record_transition(thread, from);
    status::publish(thread);
    match run().markers.get(to) {
        Some(Marker(marker)) => marker.take_gs(),
        None => follow_state(thread),
    }
    Ok(())
}

/// Moves every thread to state `to`. The kernel holds them all before any is seen to be there, so
/// another that reaches the same point meanwhile waits here too.
pub fn move_process(thread: &Thread, to: usize) {
    // Learning only goes forward, as edges back would make the states of a cycle equal.
    if run().config.purpose == Purpose::Learn && !thread.process().visit(to) {
        return;
    }
    prepare_for(thread, to);
    let _handlers = mask::hold_off_handlers(thread);
    // It also keeps a fork out. A vfork child could be killed with the lock held.
    let _one_at_a_time = (!thread.is_vfork_child.get()).then(|| patching::lock(thread));
    let from = thread.state();
    if !run().config.is_armed(from, to) {
        return;
    }
    thread.process().entering.store(to, SeqCst);
    await_others(thread);
    // First, since the new filter may refuse its calls.
    landlock::enter(thread, Some(from), to, true);
    if changes_filter(from, to) {
        kernel_filter::stack_on_all(thread, to);
    }
    announce(to as u32);
    learning::record_step(thread, Step::Point(to as u32));
    thread.set_state(to);
    if thread.is_interposed() {
        pool::siblings(thread).for_each(|other| other.set_state(to));
        pool::close_siblings_routes(thread);
        follow_state(thread);
    }
    run()
        .markers
        .iter()
        .for_each(|Marker(marker)| marker.set_state(to));
    thread.process().entering.store(0, SeqCst);
    status::publish(thread);
}

fn changes_filter(from: usize, to: usize) -> bool {
    let config = &run().config;
    config.has_seccomp && config.states[to].filter != config.states[from].filter
}

/// The guard checks the edge for itself, so this needs no trust.
pub fn announce(state: u32) {
    if run().config.has_guard {
        syscomb_announce(state);
    }
}

/// Does now what `state` will not allow the core to do.
fn prepare_for(thread: &Thread, state: usize) {
    if !run().config.limits_internal_syscalls() || !thread.is_interposed() {
        return;
    }
    let table = &run().config.states[state].table;
    let allows = |call: &Syscall| table.verdict(call.number, &call.args) == Verdict::Allow;
    if !patching::can_rewrite_with(allows) {
        patching::sweep(thread);
    }
    if run().config.filter_of(state).creates_tasks && !allows(&anonymous_memory(1)) {
        pool::reserve(thread, RESERVED_THREADS);
    }
}

/// Gives `thread` the routes of its state.
pub fn follow_state(thread: &Thread) {
    let state = thread.state();
    match run::has_started() {
        true => run().routes[state].give_to(thread),
        false => run().closed.give_to(thread),
    }
    // Checked afterwards, in case another thread has just closed them for this.
    if thread.state() != state || thread.lacks_synced_filter() || sleep::needs_blocking(thread) {
        run().closed.give_to(thread);
    }
}
