//! Installing the `seccomp` layer's filters.

use syscomb_config::seccomp::{QUERY, query_answer};

use crate::events::report::give_up;
use crate::state::Thread;
use crate::state::run::run;
use crate::sys::{Errno, call};

/// On all threads, since a constructor may have started some.
pub fn install_first(thread: &Thread) {
    install(thread, 0, libc::SECCOMP_FILTER_FLAG_TSYNC);
}

/// On this thread alone, above the filters that it has.
pub fn stack(thread: &Thread, state: usize) {
    install(thread, state, 0);
}

fn install(thread: &Thread, state: usize, flags: libc::c_ulong) {
    let (state, filter) = (&run().config.states[state], run().config.filter_of(state));
    let program = libc::sock_fprog {
        len: filter.program.len() as u16,
        filter: filter.program.as_ptr().cast_mut().cast(),
    };
    let add = |flags| {
        call!(
            SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program
        )
    };
    // Without this flag, kernels before 5.16 turn on mitigations that slow the program.
    let ways = [flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW, flags].map(add);
    let query = call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 0, QUERY);
    let label = state.label.escape_debug();
    let refused = |reason: &dyn core::fmt::Display| -> ! {
        give_up!(
            thread,
            "cannot install the kernel filter of state {label}: {reason}; \
             `--layers interposer` runs without one"
        )
    };
    let Some(add) = ways.into_iter().find(|add| thread.own_filters.allow(add)) else {
        refused(&"the program's own seccomp filter forbids it");
    };
    // SAFETY: the kernel only reads the program; the runtime list allows both calls.
    let (added, answer) = unsafe { (add.make(), query.make()) };
    match added {
        Err(errno) => refused(&errno),
        Ok(1..) => refused(&"another thread already has a filter of its own"),
        // Only the new filter knows this answer.
        Ok(0) if answer == Err(Errno(query_answer(state.filter).into())) => {}
        Ok(0) => refused(&"another seccomp filter only pretended to"),
    }
}
