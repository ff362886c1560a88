//! The actions that the kernel is given.

use syscomb_trampoline::label;

use super::mask;
use crate::events::learning;
use crate::state::actions::{Action, DEFAULT, IGNORE};
use crate::state::own_filters::OwnFilters;
use crate::state::run::run;
use crate::state::signals::{FAULTS, RESERVED, RESERVED_SIGNALS, SET_SIZE};
use crate::state::{Thread, pool};
use crate::sys::{Errno, bit, call};

pub const RESTORER: u64 = 0x0400_0000;
pub const NODEFER: u64 = libc::SA_NODEFER as u64;
pub const ONSTACK: u64 = libc::SA_ONSTACK as u64;
pub const RESETHAND: u64 = libc::SA_RESETHAND as u32 as u64;
pub const RESTART: u64 = libc::SA_RESTART as u64;
pub const OUR_FLAGS: u64 = libc::SA_SIGINFO as u64 | ONSTACK | RESTORER;
/// Makes sure that SIGTRAP reaches the library, which it does not while it is ignored.
pub fn catch_single_steps(thread: &Thread) -> Result<(), Errno> {
    if thread.signals.action(libc::SIGTRAP).handler == IGNORE {
        learning::record_call(thread, &call!(SYS_rt_sigaction));
        register(thread, libc::SIGTRAP, &thread.own_filters)?;
    }
    Ok(())
}

/// What the program would not notice must not interrupt it.
pub fn restart_flag(action: Action) -> u64 {
    if action.has_handler() {
        action.flags & RESTART
    } else {
        RESTART
    }
}

pub fn ours(handler: u64, flags: u64, mask: u64) -> Action {
    Action {
        handler,
        flags: flags | OUR_FLAGS,
        restorer: label::restorer(),
        mask,
    }
}

/// Installs our handler for a reserved signal or SIGTRAP, and returns the kernel's old action.
pub fn register(thread: &Thread, signal: i32, filters: &OwnFilters) -> Result<Action, Errno> {
    let restart = restart_flag(thread.signals.action(signal));
    let real = match signal {
        libc::SIGTRAP => ours(run().blocking_handler, restart, !RESERVED),
        // Blocks nothing, as nothing could be unblocked again.
        _ if !mask::can_change_under(filters) => ours(run().open_handler, restart | NODEFER, 0),
        libc::SIGSYS => ours(run().blocking_handler, restart, !FAULTS),
        _ => ours(run().blocking_handler, restart, !0),
    };
    exchange(thread, signal, real)
}

fn ignore(thread: &Thread, signal: i32) -> Result<Action, Errno> {
    let action = Action {
        handler: IGNORE,
        ..Action::default()
    };
    exchange(thread, signal, action)
}

fn exchange(thread: &Thread, signal: i32, real: Action) -> Result<Action, Errno> {
    let mut old = Action::default();
    // SAFETY: the kernel reads one local and writes the other.
    unsafe {
        thread.syscall(call!(
            SYS_rt_sigaction,
            signal,
            &raw const real,
            &raw mut old,
            SET_SIZE
        ))
    }?;
    Ok(old)
}

pub fn can_register(thread: &Thread) -> bool {
    let is_allowed =
        |&signal: &i32| thread.may_make(&call!(SYS_rt_sigaction, signal, 1, 1, SET_SIZE));
    RESERVED_SIGNALS.iter().all(is_allowed)
}

/// Takes the reserved signals over at start-up. The previous program ignored those in `ignored`.
pub fn reserve(thread: &Thread, ignored: u64) -> Result<(), Errno> {
    for signal in RESERVED_SIGNALS {
        let mut action = register(thread, signal, &thread.own_filters)?;
        if ignored & bit(signal) != 0 {
            action.handler = IGNORE;
        }
        thread.signals.actions.get().set(signal, action);
    }
    let action = register(thread, libc::SIGTRAP, &thread.own_filters)?;
    thread.signals.actions.get().set(libc::SIGTRAP, action);
    if action.handler == IGNORE {
        ignore(thread, libc::SIGTRAP)?;
    }
    Ok(())
}

/// Runs `exec` while the kernel ignores the reserved signals in `set`, unless another task
/// relies on these handlers.
pub fn really_ignoring<T>(thread: &Thread, set: u64, exec: impl FnOnce() -> T) -> T {
    let has_own_handlers = thread.is_vfork_child.get()
        && core::ptr::eq(thread.signals.actions.get(), thread.own_actions())
        && pool::siblings(thread).next().is_none();
    let may = (has_own_handlers || pool::is_alone(thread)) && can_register(thread);
    let ignored = RESERVED_SIGNALS.map(|signal| {
        (may && set & bit(signal) != 0 && ignore(thread, signal).is_ok()).then_some(signal)
    });
    let result = exec();
    for signal in ignored.into_iter().flatten() {
        let _ = register(thread, signal, &thread.own_filters);
    }
    result
}

/// Before the program's filters become `filters`.
pub fn prepare_for(thread: &Thread, filters: &OwnFilters) {
    if !mask::can_change_under(filters) {
        for signal in RESERVED_SIGNALS {
            let _ = register(thread, signal, filters);
        }
    }
}

/// Follows the kernel's `CLONE_CLEAR_SIGHAND`, which has removed our handler too.
pub fn clear_handlers(thread: &Thread) {
    for signal in RESERVED_SIGNALS.into_iter().chain([libc::SIGTRAP]) {
        let is_ignored = thread.signals.action(signal).handler == IGNORE;
        let handler = if is_ignored { IGNORE } else { DEFAULT };
        thread.signals.actions.get().set(
            signal,
            Action {
                handler,
                ..Action::default()
            },
        );
        // Without a handler, the task's next trap kills it.
        if !is_ignored || signal != libc::SIGTRAP {
            let _ = register(thread, signal, &thread.own_filters);
        }
    }
}

/// The action for an ordinary signal that has just arrived.
pub fn take_on_arrival(thread: &Thread, signal: i32) -> Action {
    match signal {
        libc::SIGTRAP => take_for_delivery(thread, signal),
        _ => thread.signals.action(signal),
    }
}

/// The action for a reserved signal that is being delivered.
pub fn take_for_delivery(thread: &Thread, signal: i32) -> Action {
    let action = thread.signals.action(signal);
    if action.has_handler() && action.flags & RESETHAND != 0 {
        thread.signals.actions.get().set(
            signal,
            Action {
                handler: DEFAULT,
                ..action
            },
        );
    }
    action
}

pub fn ignored_reserved(thread: &Thread) -> u64 {
    thread.signals.actions.get().ignored() & RESERVED
}
