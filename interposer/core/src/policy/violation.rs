//! Violations: what each gets, and telling the collector unless it is a repeat.

use core::array;
use core::hash::{Hash, Hasher};

use siphasher::sip::SipHasher13;
use syscomb_config::Action;
use syscomb_config::resources::folder_of;
use syscomb_events::{Answer, Event, Tally, Use, ViolationKind, tested_bits};
use syscomb_trampoline::Context;

use crate::events::report::{notice, post};
use crate::patching::backtrace;
use crate::state::Thread;
use crate::state::run::{region, run};
use crate::sys::{Errno, Syscall};

/// What is to happen in place of a call or a transition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    Errno(Errno),
    Kill,
}

/// Reports a violation, and says what `action` makes of it.
pub fn apply_action(
    thread: &Thread,
    kind: ViolationKind,
    action: Action,
    site: &Context,
) -> Result<(), Denial> {
    refuse(thread, kind, None, action, site)
}

/// The same, for a call's file or port. The errno is Landlock's.
pub fn refuse_use(
    thread: &Thread,
    call: &Syscall,
    usage: Use<'_>,
    action: Action,
    site: &Context,
) -> Result<(), Denial> {
    let kind = ViolationKind::Syscall {
        number: call.number,
        args: call.args,
    };
    refuse(thread, kind, Some(usage), action, site)
}

fn refuse(
    thread: &Thread,
    kind: ViolationKind,
    usage: Option<Use<'_>>,
    action: Action,
    site: &Context,
) -> Result<(), Denial> {
    let errno = match usage {
        None => libc::EPERM,
        Some(usage) if usage.destination.is_empty() => libc::EACCES,
        Some(_) => libc::EXDEV,
    };
    let (answer, verdict) = match action {
        Action::Log => (Answer::Allowed, Ok(())),
        Action::Errno => (
            Answer::Errno(errno as u16),
            Err(Denial::Errno(Errno(errno))),
        ),
        Action::Kill => (Answer::Killed, Err(Denial::Kill)),
    };
    report(thread, kind, usage, answer, site);
    verdict
}

/// `context` is the program's, with `rip` at the site or the point.
fn report(
    thread: &Thread,
    kind: ViolationKind,
    usage: Option<Use<'_>>,
    answer: Answer,
    context: &Context,
) {
    let Some(region) = region() else {
        // Only under the seccomp layer alone can a program have closed it, and still run.
        if let ViolationKind::Transition { to } = kind {
            let label = |state: usize| run().config.states[state].label.escape_debug();
            let (from, to) = (label(thread.state()), label(to as usize));
            notice!(
                thread,
                "denied the transition from state \"{from}\" to \"{to}\""
            );
        }
        return;
    };
    let (class, subject) = match kind {
        ViolationKind::Syscall { number, .. } => (0, number),
        ViolationKind::Foreign { number, .. } => (1, number),
        ViolationKind::Transition { to } => (2, to),
    };
    let (task, state) = (thread.task(), thread.state() as u32);
    let frames = backtrace::from(context);
    // A repeat is the same violation by the same caller, in whichever process.
    let mut hasher = SipHasher13::new();
    let places = [frames[0], frames[1]].map(|frame| frame.map(|frame| frame.address));
    (class, subject, state, places, usage.is_some()).hash(&mut hasher);
    let mut key = hasher.finish();
    if let Some(usage) = usage {
        // By folder first, so that the files of one cannot crowd out another.
        for part in [folder_of(usage.path), usage.path] {
            (usage.access, usage.port, part).hash(&mut hasher);
            key = region.choose_tally_key(key, hasher.finish());
        }
    } else if let Some(arguments) = tested_arguments(kind) {
        arguments.hash(&mut hasher);
        key = region.choose_tally_key(key, hasher.finish());
    }
    let tally = match region.tally(key, task.tid) {
        Tally::Report(tally) => tally,
        // A process never dies without a word.
        Tally::Counted if answer == Answer::Killed => None,
        Tally::Counted => return,
    };
    post(&Event::Violation {
        task,
        state,
        kind,
        usage,
        answer,
        frames,
        tally,
    });
}

/// A condition in any state counts, since an entry that `update` adds can reach other states.
fn tested_arguments(kind: ViolationKind) -> Option<[u64; 6]> {
    let ViolationKind::Syscall { number, args } = kind else {
        return None;
    };
    let tables = run().config.states.iter().map(|state| &state.table);
    let tested = tested_bits(tables, number);
    (tested != [0; 6]).then(|| array::from_fn(|index| args[index] & tested[index]))
}
