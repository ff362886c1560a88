//! Installing the `seccomp` layer's filters.

use core::fmt::Display;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::seccomp::{QUERY, query_answer};

use super::all_threads::{self, Duty};
use crate::events::report::give_up;
use crate::state::Thread;
use crate::state::own_filters::OURS;
use crate::state::run::run;
use crate::sys::{Errno, call};

/// Whether the threads of a process have each added a filter, and so differ to the kernel.
pub static HAVE_DIVERGED: AtomicBool = AtomicBool::new(false);

/// On all threads, since a constructor may have started some.
pub fn install_first(thread: &Thread) {
    if !install(thread, 0, libc::SECCOMP_FILTER_FLAG_TSYNC) {
        refused(thread, 0, &"another thread already has a filter of its own");
    }
}

/// On this thread alone, above the filters that it has.
pub fn stack(thread: &Thread, state: usize) {
    install(thread, state, 0);
}

/// On every thread, before this returns. None is being created.
///
/// The kernel can do that only by giving them all the caller's filters. Where the program has given
/// them different ones, each is interrupted and adds ours for itself.
pub fn stack_on_all(thread: &Thread, state: usize) {
    let are_alike = all_threads::others(thread)
        .all(|other| other.own_filters.are_those_of(&thread.own_filters));
    if are_alike && install(thread, state, libc::SECCOMP_FILTER_FLAG_TSYNC) {
        return;
    }
    if !thread.is_interposed() {
        refused(thread, state, &"another thread has a filter of its own");
    }
    HAVE_DIVERGED.store(true, SeqCst);
    let asked = all_threads::ask(thread, Duty::Filter(state as u32));
    asked.unwrap_or_else(|why| refused(thread, state, &why.bytes().escape_ascii()));
    stack(thread, state);
}

/// Returns false if some thread could not be synchronised.
fn install(thread: &Thread, state: usize, flags: libc::c_ulong) -> bool {
    let instructions = &run().config.filter_of(state).program;
    let program = libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_ptr().cast_mut().cast(),
    };
    let seccomp = |flags: u64, program: u64, query: u64| {
        call!(
            SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            program,
            query,
            OURS
        )
    };
    // Without this flag, kernels before 5.16 turn on mitigations that slow the program.
    let ways = [flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW, flags];
    let ways = ways.map(|flags| seccomp(flags, &raw const program as u64, 0));
    let Some(add) = ways.into_iter().find(|add| thread.own_filters.allow(add)) else {
        refused(
            thread,
            state,
            &"the program's own seccomp filter forbids it",
        );
    };
    // Only the new filter knows this answer.
    let answer = Errno(query_answer(run().config.states[state].filter).into());
    // SAFETY: the kernel only reads the program; the runtime list allows both calls.
    match unsafe { (add.make(), seccomp(0, 0, QUERY).make()) } {
        (Err(errno), _) => refused(thread, state, &errno),
        (Ok(1..), _) if flags != 0 => false,
        (Ok(0), found) if found == Err(answer) => true,
        _ => refused(thread, state, &"another seccomp filter only pretended to"),
    }
}

fn refused(thread: &Thread, state: usize, reason: &dyn Display) -> ! {
    let label = run().config.states[state].label.escape_debug();
    give_up!(
        thread,
        "cannot install the kernel filter of state {label}: {reason}; \
         `--layers interposer` runs without one"
    )
}
