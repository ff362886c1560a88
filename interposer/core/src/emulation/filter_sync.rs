//! A filter that the program wants on all its threads, while they have different
//! filters of ours. The kernel's `TSYNC` would fail, or give them all the caller's.
//! So each thread installs it itself, before its next syscall.

use core::sync::atomic::Ordering::SeqCst;

use spin::Once;
use syscomb_config::Verdict;
use syscomb_config::seccomp::bpf::Instruction;

use super::filter_stack::add_program;
use crate::events::report::{give_up, notice};
use crate::patching;
use crate::policy::kernel_filter::HAVE_DIVERGED;
use crate::signals::perform;
use crate::state::own_filters::SYNCED_COUNT;
use crate::state::run::{self, run};
use crate::state::{Thread, pool};
use crate::sys::{Syscall, SyscallResult, call, failure};

static FILTERS: [Once<&'static [Instruction]>; 64] = [const { Once::new() }; 64];
/// Whether the kernel's own synchronisation would go wrong. Threads that have
/// each stacked a filter differ to the kernel, even in the same state.
pub fn is_needed(thread: &Thread) -> bool {
    let has_stacked =
        |other: &Thread| run().config.states[other.state()].filter != run().config.states[0].filter;
    let differs = || {
        SYNCED_COUNT.load(SeqCst) > 0
            || match run().config.is_process_scope {
                true => HAVE_DIVERGED.load(SeqCst),
                false => has_stacked(thread) || pool::siblings(thread).any(has_stacked),
            }
    };
    run().config.has_seccomp
        && run::has_started()
        && pool::siblings(thread).next().is_some()
        && differs()
}

fn add(program: u64) -> Syscall {
    call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, program)
}

fn can_install(thread: &Thread) -> bool {
    let (filter, call) = (run().config.filter_of(thread.state()), add(1));
    (filter.narrows || filter.reachable.verdict(call.number, &call.args) == Verdict::Allow)
        && thread.own_filters.allow(&call)
}

pub fn install_in_turn(
    thread: &Thread,
    program: &'static [Instruction],
    flags: u64,
) -> SyscallResult {
    let has = |flag: libc::c_ulong| flags & flag != 0;
    let is_possible = !has(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)
        && !thread.is_vfork_child.get()
        && SYNCED_COUNT.load(SeqCst) < FILTERS.len();
    if let Some(unable) =
        pool::siblings(thread).find(|sibling| !is_possible || !can_install(sibling))
    {
        notice!(
            thread,
            "the program's own seccomp filter cannot be synchronised to thread {}; allow seccomp \
             in every state, or use `--layers interposer`",
            unable.task().tid
        );
        return if has(libc::SECCOMP_FILTER_FLAG_TSYNC_ESRCH) {
            Err(failure(libc::ESRCH))
        } else {
            Ok(unable.task().tid.into())
        };
    }
    add_program(thread, program, |address| perform(thread, add(address)), 0)?;
    let _one_at_a_time = patching::lock(thread);
    let index = SYNCED_COUNT.load(SeqCst);
    FILTERS
        .get(index)
        .ok_or(failure(libc::ENOMEM))?
        .call_once(|| program);
    SYNCED_COUNT.store(index + 1, SeqCst);
    // Behind another thread's filter, it will merely install its own twice.
    if thread.filters_synced.get() == index {
        thread.filters_synced.set(index + 1);
    }
    pool::siblings(thread).for_each(|sibling| run().closed.give_to(sibling));
    Ok(0)
}

pub fn catch_up(thread: &Thread) {
    while thread.lacks_synced_filter() {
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
