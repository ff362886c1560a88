//! A filter that the program wants on all its threads, while they have different
//! filters of ours. The kernel's `TSYNC` would fail, or give them all the caller's.
//! So each thread installs it itself, before its next syscall.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use spin::Once;
use syscomb_policy::Verdict;
use syscomb_policy::seccomp::Instruction;

use super::install::add_program;
use crate::code;
use crate::run::{self, run};
use crate::sys::{Answer, Call, call, failure};
use crate::thread::{Thread, pool};

static FILTERS: [Once<&'static [Instruction]>; 64] = [const { Once::new() }; 64];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Whether the kernel's own synchronisation would go wrong. Threads that have
/// each stacked a filter differ to the kernel, even in the same state.
pub fn is_needed(thread: &Thread) -> bool {
    let has_stacked = |other: &Thread| {
        run().states[other.state()].compiled.filter != run().states[0].compiled.filter
    };
    let differs =
        || COUNT.load(SeqCst) > 0 || has_stacked(thread) || pool::siblings(thread).any(has_stacked);
    run().plan.seccomp && run::has_started() && pool::siblings(thread).next().is_some() && differs()
}

fn add(program: u64) -> Call {
    call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, program)
}

fn can_install(thread: &Thread) -> bool {
    let (state, call) = (&run().states[thread.state()].compiled, add(1));
    (state.narrows || state.reachable.verdict(call.number, &call.args) == Verdict::Allow)
        && thread.own_filters.allow(&call)
}

pub fn install_in_turn(thread: &Thread, program: &'static [Instruction], flags: u64) -> Answer {
    let has = |flag: libc::c_ulong| flags & flag != 0;
    let is_possible = !has(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)
        && !thread.is_lodger.get()
        && COUNT.load(SeqCst) < FILTERS.len();
    if let Some(obstacle) =
        pool::siblings(thread).find(|sibling| !is_possible || !can_install(sibling))
    {
        notice!(
            thread,
            "the program's own seccomp filter cannot be synchronised to thread {}; allow seccomp \
             in every state, or use `--layers interposer`",
            obstacle.task().tid
        );
        return if has(libc::SECCOMP_FILTER_FLAG_TSYNC_ESRCH) {
            Err(failure(libc::ESRCH))
        } else {
            Ok(obstacle.task().tid.into())
        };
    }
    add_program(thread, program, |address| thread.perform(add(address)), 0)?;
    let _one_at_a_time = code::lock(thread);
    let index = COUNT.load(SeqCst);
    FILTERS
        .get(index)
        .ok_or(failure(libc::ENOMEM))?
        .call_once(|| program);
    COUNT.store(index + 1, SeqCst);
    // Behind another thread's filter, it will merely install its own twice.
    if thread.filters_synced.get() == index {
        thread.filters_synced.set(index + 1);
    }
    pool::siblings(thread).for_each(|sibling| run().closed.give_to(sibling));
    Ok(0)
}

pub fn is_behind(thread: &Thread) -> bool {
    thread.filters_synced.get() < COUNT.load(SeqCst) && !thread.is_lodger.get()
}

pub fn catch_up(thread: &Thread) {
    while is_behind(thread) {
        let index = thread
            .filters_synced
            .replace(thread.filters_synced.get() + 1);
        // SAFETY: the kernel only reads the program.
        let install = |address| Ok(unsafe { add(address).make() }?);
        let program = FILTERS[index].get().filter(|_| can_install(thread));
        if program.is_none_or(|program| add_program(thread, program, install, 0).is_err()) {
            give_up!(
                thread,
                "a thread cannot take the filter that the program meant for all its threads"
            );
        }
    }
}
