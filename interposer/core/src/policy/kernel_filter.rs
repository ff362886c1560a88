//! Installing the `seccomp` layer's filters.

use core::fmt::Display;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::seccomp::{QUERY, query_answer};

use crate::events::report::give_up;
use crate::signals::wakeup;
use crate::state::own_filters::OURS;
use crate::state::run::run;
use crate::state::{Thread, pool};
use crate::sys::{Errno, call};

/// In `Thread::owes_filter`, while the thread is at it.
const ADDING: usize = usize::MAX;
/// How many pauses to wait for other threads. Each is 20 microseconds or more, so that is a minute.
const PATIENCE: usize = 3_000_000;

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
    let others = || pool::siblings(thread).filter(|other| other.is_interposed());
    let are_alike = others().all(|other| other.own_filters.are_those_of(&thread.own_filters));
    if are_alike && install(thread, state, libc::SECCOMP_FILTER_FLAG_TSYNC) {
        return;
    }
    if !thread.is_interposed() {
        refused(thread, state, &"another thread has a filter of its own");
    }
    HAVE_DIVERGED.store(true, SeqCst);
    let info = wakeup::info(libc::SIGSYS);
    for other in others() {
        other.owes_filter.store(state, SeqCst);
        // SAFETY: the kernel only reads `info`.
        match unsafe { thread.runtime_call(wakeup::queue(other, &info)) } {
            Ok(_) => {}
            // It has ended, or has no id yet and will not be created now.
            Err(Errno(libc::ESRCH | libc::EINVAL)) => other.owes_filter.store(0, SeqCst),
            Err(errno) => refused(
                thread,
                state,
                &format_args!("cannot reach another thread: {errno}"),
            ),
        }
    }
    for waited in 0.. {
        match others().any(|other| other.owes_filter.load(SeqCst) != 0) {
            false => break,
            true if waited < PATIENCE => thread.pause(),
            true => refused(thread, state, &"another thread does not answer"),
        }
    }
    stack(thread, state);
}

/// In the signal handler, whatever that has interrupted.
pub fn add_if_owed(thread: &Thread) {
    let owed = &thread.owes_filter;
    let claim = |state| (state != 0 && state != ADDING).then_some(ADDING);
    if let Ok(state) = owed.try_update(SeqCst, SeqCst, claim) {
        stack(thread, state);
        owed.store(0, SeqCst);
    }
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
