//! `rt_sigaction`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use syscomb_trampoline::{Context, label};

use super::{FAULTS, RESERVED, RESERVED_SIGNALS, SET_SIZE, UNBLOCKABLE, bit, entry, mask, pending};
use crate::own_filter::OwnFilters;
use crate::policy::{judge, routes};
use crate::sys::memory::{self, Plain};
use crate::sys::{Answer, Call, Errno, call, number};
use crate::thread::{Thread, pool};

const SIGNAL_COUNT: usize = 64;
pub const DEFAULT: u64 = libc::SIG_DFL as u64;
pub const IGNORE: u64 = libc::SIG_IGN as u64;

pub const RESTORER: u64 = 0x0400_0000;
pub const NODEFER: u64 = libc::SA_NODEFER as u64;
pub const ONSTACK: u64 = libc::SA_ONSTACK as u64;
const RESETHAND: u64 = libc::SA_RESETHAND as u32 as u64;
const RESTART: u64 = libc::SA_RESTART as u64;
const EXPOSE_TAGBITS: u64 = 0x800;
const OUR_FLAGS: u64 = libc::SA_SIGINFO as u64 | ONSTACK | RESTORER;
/// The kernel drops all others.
const KNOWN_FLAGS: u64 = OUR_FLAGS
    | NODEFER
    | RESETHAND
    | RESTART
    | EXPOSE_TAGBITS
    | (libc::SA_NOCLDSTOP | libc::SA_NOCLDWAIT) as u64;

/// The kernel's `sigaction`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

// SAFETY: four words.
unsafe impl Plain for Action {}

impl Action {
    pub fn has_handler(&self) -> bool {
        self.handler > IGNORE
    }
}

/// The program's actions for the reserved signals and SIGTRAP. For the others the kernel
/// knows whether there is a handler, and this keeps the last one, which a
/// signal already on its way still needs.
pub struct Actions {
    /// Each has two copies, so that a reader never waits, even for a writer that it has interrupted.
    entries: [(AtomicUsize, [[AtomicU64; 4]; 2]); SIGNAL_COUNT],
    is_being_written: AtomicBool,
    /// The signals whose entry says to ignore them.
    ignored: AtomicU64,
    /// At least those that the kernel has a handler for.
    handled: AtomicU64,
}

// SAFETY: all atomics, for which zeros are valid.
pub static PROCESS_ACTIONS: Actions = unsafe { std::mem::zeroed() };

impl Actions {
    pub(super) fn get(&self, signal: i32) -> Action {
        let (version, copies) = &self.entries[signal as usize - 1];
        loop {
            let seen = version.load(Acquire);
            let [handler, flags, restorer, mask] =
                copies[seen % 2].each_ref().map(|word| word.load(Acquire));
            if version.load(Acquire) == seen {
                return Action {
                    handler,
                    flags,
                    restorer,
                    mask,
                };
            }
        }
    }

    fn set(
        &self,
        signal: i32,
        Action {
            handler,
            flags,
            restorer,
            mask,
        }: Action,
    ) {
        let (version, copies) = &self.entries[signal as usize - 1];
        while self.is_being_written.swap(true, Acquire) {
            std::hint::spin_loop();
        }
        let next = version.load(Relaxed).wrapping_add(1);
        for (word, value) in copies[next % 2]
            .iter()
            .zip([handler, flags, restorer, mask])
        {
            word.store(value, Release);
        }
        version.store(next, Release);
        match handler {
            IGNORE => self.ignored.fetch_or(bit(signal), SeqCst),
            _ => self.ignored.fetch_and(!bit(signal), SeqCst),
        };
        self.is_being_written.store(false, Release);
    }

    pub(super) fn ignored(&self) -> u64 {
        self.ignored.load(SeqCst)
    }

    pub(super) fn handled(&self) -> u64 {
        self.handled.load(Relaxed) | bit(libc::SIGTRAP)
    }

    /// Where the writer, if there was one, is gone.
    pub(super) fn unlock(&self) {
        self.is_being_written.store(false, Relaxed);
    }

    pub(super) fn copy_from(&self, other: &Actions) {
        (1..=SIGNAL_COUNT as i32).for_each(|signal| self.set(signal, other.get(signal)));
        self.handled.store(other.handled(), Relaxed);
    }
}

pub fn sigaction(thread: &Thread, call: Call, _: &mut Context) -> Answer {
    let [signal, new_address, old_address, size, ..] = call.args;
    let signal = signal as i32;
    if size != SET_SIZE || !(1..=SIGNAL_COUNT as i32).contains(&signal) {
        return thread.perform(call);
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
    let answer = thread.perform(call!(
        SYS_rt_sigaction,
        signal,
        real_address,
        &raw mut old,
        SET_SIZE
    ));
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
/// default, to step through a [`probe`](super::probe).
fn for_kernel(signal: i32, action: Action) -> Action {
    let emulated = match signal {
        _ if action.handler == IGNORE => return action,
        libc::SIGTRAP => NODEFER | RESETHAND,
        _ => NODEFER,
    };
    ours(entry::sealed_handler(), action.flags & !emulated, !RESERVED)
}

/// Makes sure that SIGTRAP reaches the library, which it does not while it is ignored.
pub(super) fn catch_single_steps(thread: &Thread) -> Result<(), Errno> {
    if thread.signals.action(libc::SIGTRAP).handler == IGNORE {
        judge::learn(thread, number!(SYS_rt_sigaction));
        register(thread, libc::SIGTRAP, &thread.own_filters)?;
    }
    Ok(())
}

fn change_reserved(thread: &Thread, signal: i32, new: Option<Action>) -> Action {
    let old = thread.signals.action(signal);
    let Some(new) = new else { return old };
    thread.signals.actions.get().set(signal, new);
    if new.handler == IGNORE {
        pending::discard(thread, signal);
        routes::close_for_siblings(thread);
    }
    if restart_flag(new) != restart_flag(old) {
        // If this fails, calls that such a signal interrupts restart as before.
        let _ = register(thread, signal, &thread.own_filters);
    }
    old
}

/// What the program would not notice must not interrupt it.
fn restart_flag(action: Action) -> u64 {
    if action.has_handler() {
        action.flags & RESTART
    } else {
        RESTART
    }
}

fn ours(handler: u64, flags: u64, mask: u64) -> Action {
    Action {
        handler,
        flags: flags | OUR_FLAGS,
        restorer: label::restorer(),
        mask,
    }
}

/// Installs our handler for a reserved signal or SIGTRAP, and returns the kernel's old action.
fn register(thread: &Thread, signal: i32, filters: &OwnFilters) -> Result<Action, Errno> {
    let restart = restart_flag(thread.signals.action(signal));
    let real = match signal {
        libc::SIGTRAP => ours(entry::sealed_handler(), restart, !RESERVED),
        // Blocks nothing, as nothing could be unblocked again.
        _ if !mask::can_change_under(filters) => ours(entry::open_handler(), restart | NODEFER, 0),
        libc::SIGSYS => ours(entry::sealed_handler(), restart, !FAULTS),
        _ => ours(entry::sealed_handler(), restart, !0),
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
        thread.spend(call!(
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
    let is_allowed = |&signal: &i32| thread.may(&call!(SYS_rt_sigaction, signal, 1, 1, SET_SIZE));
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
pub(super) fn really_ignoring<T>(thread: &Thread, set: u64, exec: impl FnOnce() -> T) -> T {
    let has_own_handlers = thread.is_lodger.get()
        && std::ptr::eq(thread.signals.actions.get(), thread.own_actions())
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
pub(super) fn take_on_arrival(thread: &Thread, signal: i32) -> Action {
    match signal {
        libc::SIGTRAP => take_for_delivery(thread, signal),
        _ => thread.signals.action(signal),
    }
}

/// The action for a reserved signal that is being delivered.
pub(super) fn take_for_delivery(thread: &Thread, signal: i32) -> Action {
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
