//! The start line, and a thread's moves from state to state.

use std::sync::atomic::Ordering::SeqCst;

use syscomb_events::Offence;
use syscomb_policy::Verdict;
use syscomb_session::plan::{Purpose, START_LINE};
use syscomb_trampoline::{Context, RED_ZONE, syscomb_announce};

use super::{explore, judge, kernel_filter, routes};
use crate::code::{self, points};
use crate::run::{self, Marker, region, run};
use crate::sys::{Call, anonymous_memory};
use crate::thread::{Thread, pool};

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

pub fn at_point(thread: &Thread, context: &mut Context) {
    // SAFETY: `syscomb_point` has just built this frame at the top of its stack.
    let frame = unsafe { &*(context.rsp as *const PointFrame) };
    let tag = (frame.negated_state as u32).wrapping_neg();
    if tag == START_LINE {
        start(thread);
    } else if run::has_started()
        && !thread.acts_for_hook()
        && let Some(state) = explore::at_tag(thread, tag)
    {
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
        );
    }
    context.rax = 0;
}

/// Puts every thread under the policy.
pub fn start(thread: &Thread) {
    if run::has_started() {
        return;
    }
    prepare_for(thread, 0);
    {
        let _no_patch_under_way = code::lock(thread);
        run::mark_restricted();
    }
    thread.await_others_spending();
    // A policy that creates no task lacks the call that a constructor's new thread still needs.
    while pool::siblings(thread).any(|other| other.is_unarmed.load(SeqCst)) {
        thread.pause();
    }
    if run().plan.seccomp {
        kernel_filter::install_first(thread);
    }
    announce(START_LINE);
    run::mark_started();
    routes::follow_state(thread);
    pool::threads().for_each(|_| note_birth(0, 0));
}

/// With dispatch off the library does not see a fork, so libc starts the policy in the child.
pub fn start_in_forks() {
    extern "C" fn in_child() {
        start(&Thread::new());
    }
    // SAFETY: the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Counts a thread that begins in `state`, on `trail`.
pub fn note_birth(state: usize, trail: u32) {
    if let (Purpose::Learn, Some(region)) = (run().plan.purpose, region()) {
        region.learned().trails.record_birth(trail);
        if state == 0 {
            region.learned().record_task_in_start();
        }
    }
}

/// `site` is where the program reached the point of state `to`.
pub fn reach(thread: &Thread, to: usize, site: &Context) {
    let from = thread.state();
    if to == from {
        return;
    }
    let current = &run().states[from].compiled;
    match (run().plan.purpose, region()) {
        (Purpose::Learn, Some(region)) => {
            region.learned().record_edge(from as u32, to as u32);
            if !thread.has_left_start.replace(true) {
                region.learned().record_task_left_start();
            }
        }
        (Purpose::Apply(action), _) if !current.next.contains(&to) => {
            let offence = Offence::Transition { to: to as u32 };
            let Ok(()) = judge::punish(thread, offence, action, site) else {
                return;
            };
        }
        _ => {}
    }
    prepare_for(thread, to);
    let next = &run().states[to];
    if run().plan.seccomp && next.compiled.filter != current.filter {
        kernel_filter::stack(thread, next);
    }
    announce(to as u32);
    thread.set_state(to);
    explore::note_arrival(thread);
    match next.marker {
        Some(Marker(marker)) => marker.take_gs(),
        None => routes::follow_state(thread),
    }
}

/// The guard checks the edge for itself, so this needs no trust.
pub fn announce(state: u32) {
    if run().plan.ebpf {
        syscomb_announce(state);
    }
}

/// Does now what the library could not afford in `state`.
fn prepare_for(thread: &Thread, state: usize) {
    if !run().plan.limits_spending() || !thread.is_interposed() {
        return;
    }
    let compiled = &run().states[state].compiled;
    let allows = |call: &Call| compiled.table.verdict(call.number, &call.args) == Verdict::Allow;
    if !code::can_rewrite_with(allows) {
        code::sweep(thread);
    }
    if compiled.creates_tasks && !allows(&anonymous_memory(1)) {
        pool::reserve(thread, RESERVED_THREADS);
    }
}
