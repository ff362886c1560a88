//! The verdict on a call that the gate did not decide.

use std::ops::Range;

use syscomb_events::{Abi, Answer, Gap, Offence, Outcome};
use syscomb_policy::{Action, Verdict, syscalls};
use syscomb_session::plan::Purpose;
use syscomb_trampoline::Context;

use super::{explore, routes, transition, violation};
use crate::dispatch::SITE_LENGTH;
use crate::run::{self, region, run};
use crate::sys::{Call, Errno};
use crate::tasks::exit;
use crate::thread::Thread;
use crate::{audit, trace};

const X32_NUMBERS: Range<u32> = 0x4000_0000..0x8000_0000;

/// Returns if the call may run, or else with what the program is to be told.
pub fn call(thread: &Thread, call: &Call, context: &Context) -> Result<(), Errno> {
    if !thread.is_interposed() {
        return Ok(());
    }
    audit::begin(thread, call);
    let site = Context {
        rip: context.rip - SITE_LENGTH,
        ..*context
    };
    if X32_NUMBERS.contains(&call.number) {
        foreign(thread, call.number, Abi::X32, &site)?;
        // Its clone and sigaction would run behind the library's back.
        return Err(Errno(libc::ENOSYS));
    }
    if !run::has_started() {
        // A constructor's thread races the start line, and may lose next time.
        if thread.birth.get().is_thread {
            learn(thread, call.number);
        }
        return Ok(());
    }
    let point = run()
        .syscall_points
        .iter()
        .find(|(number, _)| *number == call.number);
    let point = point.map(|&(_, state)| state);
    if !thread.acts_for_hook() {
        explore::at_call(thread, call, point);
        if let Some(state) = point {
            transition::reach(thread, state, &site);
        }
    }
    // Such as one that was running before the start line.
    if run().closed.are_given_to(thread) {
        routes::follow_state(thread);
    }
    match run().plan.purpose {
        Purpose::Observe => Ok(()),
        Purpose::Learn => {
            learn(thread, call.number);
            Ok(())
        }
        Purpose::Apply(action) => apply(thread, call, action, &site),
    }
}

/// A call of another ABI, which no policy can allow.
pub fn foreign(thread: &Thread, number: u32, abi: Abi, site: &Context) -> Result<(), Errno> {
    if abi == Abi::I386 {
        audit::gap(thread, Gap::I386);
    }
    match (run().plan.purpose, region()) {
        _ if !run::has_started() => {}
        (Purpose::Apply(action), _) => {
            punish(thread, Offence::Foreign { number, abi }, action, site)?
        }
        (Purpose::Learn, Some(region)) => region.learned().record_unnamed_call(),
        _ => {}
    }
    Ok(())
}

/// Adds `number` to the thread's state, if this run is learning.
pub fn learn(thread: &Thread, number: u32) {
    let (Purpose::Learn, Some(region)) = (run().plan.purpose, region()) else {
        return;
    };
    if syscalls::name(number).is_none() {
        return region.learned().record_unnamed_call();
    }
    region.learned().record_call(thread.state() as u32, number);
    explore::record_call(thread, number);
    // Before the start line no point fires, so the number may yet be one.
    if run::has_started() && !run().plan.trace && !explore::is_on() {
        run().states[thread.state()].routes.open(number);
    }
}

fn apply(thread: &Thread, call: &Call, action: Action, site: &Context) -> Result<(), Errno> {
    let table = &run().states[thread.state()].compiled.table;
    let offence = Offence::Syscall {
        number: call.number,
        args: call.args,
    };
    let verdict = table.verdict(call.number, &call.args);
    match table.under(action, call.number, verdict) {
        Verdict::Allow => Ok(()),
        Verdict::Errno(errno) => Err(Errno(errno.into())),
        Verdict::Missing => Err(Errno(libc::ENOSYS)),
        Verdict::Deny => {
            if action == Action::Kill {
                trace::call(thread, call, Outcome::Killed);
            }
            punish(thread, offence, action, site)
        }
    }
}

/// Reports a violation and takes the action. Returns `Ok` only under `log`.
pub fn punish(
    thread: &Thread,
    offence: Offence,
    action: Action,
    site: &Context,
) -> Result<(), Errno> {
    let answer = match action {
        Action::Log => Answer::Allowed,
        Action::Errno => Answer::Errno(libc::EPERM as u16),
        Action::Kill => Answer::Killed,
    };
    violation::report(thread, offence, answer, site);
    match action {
        Action::Log => Ok(()),
        Action::Errno => Err(Errno(libc::EPERM)),
        Action::Kill => exit::kill(thread),
    }
}
