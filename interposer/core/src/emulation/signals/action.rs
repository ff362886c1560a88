//! `rt_sigaction`.

use core::sync::atomic::Ordering::Relaxed;

use syscomb_trampoline::{Context, label};

use crate::signals::action::{
    NODEFER, OUR_FLAGS, RESETHAND, RESTART, ours, register, restart_flag,
};
use crate::signals::{pending, perform};
use crate::state::actions::{Action, IGNORE, SIGNAL_COUNT};
use crate::state::run::run;
use crate::state::signals::{RESERVED, SET_SIZE, UNBLOCKABLE};
use crate::state::{Thread, pool};
use crate::sys::{Syscall, SyscallResult, bit, call, memory};

const EXPOSE_TAGBITS: u64 = 0x800;
/// The kernel drops all others.
const KNOWN_FLAGS: u64 = OUR_FLAGS
    | NODEFER
    | RESETHAND
    | RESTART
    | EXPOSE_TAGBITS
    | (libc::SA_NOCLDSTOP | libc::SA_NOCLDWAIT) as u64;

pub fn sigaction(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    let [signal, new_address, old_address, size, ..] = call.args;
    let signal = signal as i32;
    if size != SET_SIZE || !(1..=SIGNAL_COUNT as i32).contains(&signal) {
        return perform(thread, call);
    }
    let new = memory::read_optional::<Action>(new_address)?.map(|action| Action {
        flags: action.flags & KNOWN_FLAGS,
        mask: action.mask & !UNBLOCKABLE,
        ..action
    });
    let old = match bit(signal) & RESERVED != 0 {
        true => change_reserved(thread, signal, new),
        false => change_ordinary(thread, signal, new)?,
    };
    memory::write_optional(old_address, &old)?;
    Ok(0)
}

fn change_ordinary(
    thread: &Thread,
    signal: i32,
    new: Option<Action>,
) -> Result<Action, crate::sys::Failure> {
    let actions = thread.signals.actions.get();
    let remembered = actions.get(signal);
    let mut real = new;
    if let Some(action) = new.filter(|action| action.has_handler() || signal == libc::SIGTRAP) {
        actions.set(signal, action);
        actions.handled.fetch_or(bit(signal), Relaxed);
        real = Some(for_kernel(signal, action));
    }
    let mut old = Action::default();
    let real_address = real
        .as_ref()
        .map_or(0, |action| action as *const Action as u64);
    let answer = perform(
        thread,
        call!(
            SYS_rt_sigaction,
            signal,
            real_address,
            &raw mut old,
            SET_SIZE
        ),
    );
    if answer.is_err() && new.is_some_and(|new| actions.get(signal) == new) {
        actions.set(signal, remembered);
    }
    answer?;
    // Beside another thread, which may be setting a handler, the set only grows.
    if new.is_some_and(|new| !new.has_handler()) && pool::is_alone(thread) {
        actions.handled.fetch_and(!bit(signal), Relaxed);
    }
    Ok(match old.restorer == label::restorer() {
        true if old.has_handler() => remembered,
        // SA_RESETHAND has fired.
        true => Action {
            handler: old.handler,
            ..remembered
        },
        false => old,
    })
}

/// What the kernel is told of an ordinary signal's action. The library catches SIGTRAP even by
/// default, to step through a [`probe`](crate::signals::probe).
fn for_kernel(signal: i32, action: Action) -> Action {
    let emulated = match signal {
        _ if action.handler == IGNORE => return action,
        libc::SIGTRAP => NODEFER | RESETHAND,
        _ => NODEFER,
    };
    ours(run().blocking_handler, action.flags & !emulated, !RESERVED)
}

fn change_reserved(thread: &Thread, signal: i32, new: Option<Action>) -> Action {
    let old = thread.signals.action(signal);
    let Some(new) = new else { return old };
    thread.signals.actions.get().set(signal, new);
    if new.handler == IGNORE {
        pending::discard(thread, signal);
        pool::close_siblings_routes(thread);
    }
    if restart_flag(new) != restart_flag(old) {
        // If this fails, calls that such a signal interrupts restart as before.
        let _ = register(thread, signal, &thread.own_filters);
    }
    old
}
