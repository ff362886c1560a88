//! Which syscalls become points.
//!
//! A wait is a better point than an accept: a thread reaches it at the same place in every run,
//! whether or not a client comes. And one point for each loop is enough, since the states of a
//! cycle all allow the same.

use std::collections::BTreeSet;

use syscomb_events::Mark;
use syscomb_policy::{Point, syscalls};

use super::choice::{Choice, Chosen};
use super::landmarks::{ACCEPTS, BIND, EVENT_WAITS, LISTEN, RECEIVES, SIGNAL_WAITS};
use super::timeline::Timeline;
use crate::learn::fold::Folded;
use crate::learn::observed::START;

struct PhaseKind {
    calls: &'static [u32],
    name: &'static str,
    reason: &'static str,
    /// The calls that must not follow it in the set-up.
    too_early_for: &'static [u32],
}

const EVENT_LOOP: PhaseKind = PhaseKind {
    calls: &EVENT_WAITS,
    name: "serve",
    reason: "with its sockets open, the server waits for events there",
    too_early_for: &[BIND, LISTEN],
};
const ACCEPT_LOOP: PhaseKind = PhaseKind {
    calls: &ACCEPTS,
    name: "serve",
    reason: "the server takes its connections there",
    too_early_for: &[],
};
const DATAGRAM_LOOP: PhaseKind = PhaseKind {
    calls: &RECEIVES,
    name: "serve",
    reason: "with its sockets bound, the server waits for datagrams there",
    too_early_for: &[BIND, LISTEN],
};
const SIGNAL_LOOP: PhaseKind = PhaseKind {
    calls: &SIGNAL_WAITS,
    name: "master",
    reason: "with the sockets open, a thread waits for signals there",
    too_early_for: &[BIND, LISTEN],
};
const LISTENING: PhaseKind = PhaseKind {
    calls: &[LISTEN],
    name: "listen",
    reason: "by then every socket is bound",
    too_early_for: &[BIND],
};

enum Rejection {
    /// No thread would leave a wide state by it, which is not worth a word.
    Needless,
    Because(&'static str),
}

/// `settled` are the syscalls that an earlier run made without their being points.
pub fn choose(timeline: &Timeline, settled: &BTreeSet<u32>, choice: &mut Choice) {
    let try_out = |kind: &PhaseKind, choice: &mut Choice| {
        let mut chosen = Vec::new();
        for &number in kind.calls {
            let point = Point::Syscall(number);
            let mark = Mark::Call(number as u16);
            match rejection(timeline, kind, mark, settled.contains(&number), choice) {
                Some(Rejection::Needless) => {}
                Some(Rejection::Because(why)) => {
                    let name = syscalls::name(number).unwrap_or_default();
                    choice.pass_over(format!("no state starts at {name}: {why}"));
                }
                None => {
                    choice.kept.insert(mark);
                    chosen.push(Chosen {
                        mark,
                        name: kind.name.to_owned(),
                        point,
                        reason: kind.reason,
                    });
                }
            }
        }
        chosen
    };
    let mut serving = try_out(&EVENT_LOOP, choice);
    serving.extend(try_out(&ACCEPT_LOOP, choice));
    if serving.is_empty() && !timeline.has_accepted() {
        serving = try_out(&DATAGRAM_LOOP, choice);
    }
    let masters = try_out(&SIGNAL_LOOP, choice);
    // Last, so that it is what gives way when a reload comes back to it.
    let listening = try_out(&LISTENING, choice);
    let phases = listening.into_iter().chain(masters).chain(serving);
    choice.chosen.splice(..0, phases);
}

fn rejection(
    timeline: &Timeline,
    kind: &PhaseKind,
    mark: Mark,
    is_settled: bool,
    choice: &Choice,
) -> Option<Rejection> {
    let kept = choice.kept.iter().copied().chain([mark]).collect();
    let folded = Folded::new(timeline.observed, &kept);
    if !folded.phases.contains_key(&mark) || !narrows(timeline, &folded, mark) {
        return Some(Rejection::Needless);
    }
    // Threads may start threads in any state, and the routines' states stay regardless.
    let is_phase = |mark: &Mark| !matches!(mark, Mark::Routine(_));
    let why = if is_settled {
        "the file holds what earlier runs did after it, in other states"
    } else if folded.after(mark, is_phase).contains(&mark) {
        "threads come back to it from a later state, as in a loop or a reload"
    } else if timeline.set_up_goes_on(mark, kind.too_early_for) {
        "a socket is set up after it"
    } else if !choice.has_room() {
        "a policy has no room for more states"
    } else {
        return None;
    };
    Some(Rejection::Because(why))
}

/// Whether a server's thread would go by `mark` from the start, or from a state of the user's
/// that has calls to lose.
fn narrows(timeline: &Timeline, folded: &Folded, mark: Mark) -> bool {
    let onwards = folded.after(mark, |_| true).into_iter().chain([mark]);
    let left: BTreeSet<u32> = onwards
        .flat_map(|mark| folded.phases[&mark].calls.iter().copied())
        .collect();
    let wide = folded.phases.iter().filter(|&(&from, phase)| {
        from == START || (matches!(from, Mark::State(_)) && !phase.calls.is_subset(&left))
    });
    let nodes = &timeline.observed.nodes;
    let mut next = wide.flat_map(|(_, phase)| phase.nodes.iter().flat_map(|id| &nodes[id].next));
    next.any(|&to| nodes[&to].mark == mark && timeline.has_socket(to))
}
