//! The verdict on a call that the gate did not decide.

use syscomb_config::{Action, Purpose, Verdict, syscalls};
use syscomb_events::{Abi, Gap, Outcome, ViolationKind};
use syscomb_trampoline::Context;

use super::violation::{Denial, apply_action};
use super::{boundary, resources, shortcuts, training, transition};
use crate::events::{audit, learning, trace};
use crate::state::Thread;
use crate::state::run::{self, region, run};
use crate::sys::{Errno, SITE_LENGTH, Syscall};

pub fn call(thread: &Thread, call: &Syscall, context: &Context) -> Result<(), Denial> {
    if !thread.is_interposed() {
        return Ok(());
    }
    audit::begin(thread, call);
    let site = Context {
        rip: context.rip - SITE_LENGTH,
        ..*context
    };
    if syscalls::X32.contains(&call.number) {
        foreign(thread, call.number, Abi::X32, &site)?;
        // Its clone and sigaction would run behind the library's back.
        return Err(Denial::Errno(Errno(libc::ENOSYS)));
    }
    if !run::has_started() {
        // A constructor's thread races the entry point, and may lose next time.
        if thread.clone_info.get().is_thread {
            learning::record_call(thread, call);
        }
        return Ok(());
    }
    if !thread.acts_for_hook() {
        if let Some(state) = run().syscall_point(thread.state(), call.number) {
            transition::reach(thread, state, &site)?;
        }
        boundary::at_call(thread, call);
    }
    // Such as one that was running before the entry point.
    if run().closed.are_given_to(thread) {
        transition::follow_state(thread);
    }
    resources::refuse_multipath(call)?;
    match run().config.purpose {
        Purpose::Observe => Ok(()),
        Purpose::Learn if run().config.learns_tolerantly => training::check(thread, call, &site),
        Purpose::Learn => {
            learning::record_call(thread, call);
            Ok(())
        }
        Purpose::Apply(action) => apply(thread, call, action, &site)
            .and_then(|()| resources::check(thread, call, action, &site)),
    }
}

/// A call of another ABI, which no policy can allow.
pub fn foreign(thread: &Thread, number: u32, abi: Abi, site: &Context) -> Result<(), Denial> {
    if abi == Abi::I386 {
        audit::gap(thread, Gap::I386);
    }
    match (run().config.purpose, region()) {
        _ if !run::has_started() => {}
        (Purpose::Apply(action), _) => {
            apply_action(thread, ViolationKind::Foreign { number, abi }, action, site)?
        }
        (Purpose::Learn, Some(region)) => region.learned().record_unnamed_call(),
        _ => {}
    }
    Ok(())
}

fn apply(thread: &Thread, call: &Syscall, action: Action, site: &Context) -> Result<(), Denial> {
    let table = &run().config.states[thread.state()].table;
    let kind = ViolationKind::Syscall {
        number: call.number,
        args: call.args,
    };
    let verdict = table.verdict(call.number, &call.args);
    match table.under(action, call.number, verdict) {
        Verdict::Allow => {
            shortcuts::remember(call);
            Ok(())
        }
        Verdict::Errno(errno) => Err(Denial::Errno(Errno(errno.into()))),
        Verdict::Missing => Err(Denial::Errno(Errno(libc::ENOSYS))),
        Verdict::Deny => {
            if action == Action::Kill {
                trace::call(thread, call, Outcome::Killed);
            }
            apply_action(thread, kind, action, site)
        }
    }
}
