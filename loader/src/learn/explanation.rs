//! What tolerant learning has chosen, and what training should still cover.

use std::collections::BTreeSet;

use syscomb_config::peer::Read;
use syscomb_events::Holding;
use syscomb_policy::{Level, Point, Policy};
use syscomb_review::{Abilities, MAX_MENTION, excerpt};

use super::by_process::reloads_itself;
use super::choice::Choice;
use super::history::History;

/// `policy` is what the file now holds.
pub fn of_choice(policy: &Policy, history: &History, choice: &Choice) -> Vec<String> {
    let has = |test: fn(&Point) -> bool| {
        policy
            .states()
            .iter()
            .flat_map(|state| &state.probe)
            .filter(|it| test(it))
            .count()
    };
    let mut lines = Vec::new();
    if has(|point| matches!(point, Point::Read(_))) > 0 {
        lines.extend(boundaries(policy));
        lines.extend(reloads(history, choice));
        lines.push("whatever needs another ability, such as a backup that forks, is denied: train it with --append, \
            or log it and `syscomb update`".to_owned());
    } else if history.has_listened {
        lines.push("warning: it listened, but read from no peer, so it is learned tightly and has no serving state; \
            it needs a client while it is learned".to_owned());
    } else {
        lines.push(match has(|point| matches!(point, Point::Exec(_))) {
            0 => "it read from no peer, so it is learned tightly from its start; a server needs a client while it is learned",
            _ => "it read from no peer, so it is learned tightly, with a state for each program that it runs",
        }.to_owned());
    }
    let passed_over = history
        .reads()
        .filter(|&(id, _)| choice.places[id].serves_in.is_none());
    for name in BTreeSet::from_iter(passed_over.map(|(id, _)| &history.nodes[id].program)) {
        let width = if choice.tolerance.has_wide_start {
            "the wide start state"
        } else {
            "its start state"
        };
        lines.push(format!("warning: {:?} read from a peer in {width}, and stays there, since it starts the processes that serve", excerpt(name, MAX_MENTION)));
    }
    lines
}

fn boundaries(policy: &Policy) -> Vec<String> {
    let abilities = Abilities::of(policy);
    let mut lines = Vec::new();
    for kind in &abilities.serving {
        let when = match &policy.states()[kind.states[0]].probe {
            Some(Point::Read(point)) if point.clients_only => "a client",
            _ => "a peer",
        };
        let lost = match &kind.words(|level| level == Level::No)[..] {
            [] => "training used every ability".to_owned(),
            [only] => format!("it cannot {only}"),
            [most @ .., last] => format!("it cannot {} or {last}", most.join(", ")),
        };
        lines.push(format!(
            "{}, from just before it first reads from {when}: {lost}",
            kind.title()
        ));
    }
    for kind in abilities
        .wide
        .iter()
        .filter(|kind| policy.is_wide(kind.states[0]))
    {
        let who = if kind.processes.is_empty() {
            "the start".to_owned()
        } else {
            kind.title() + ","
        };
        lines.push(format!("{who} stays as wide as @system-service, so that reloads and restarts need no training; --strict learns it tightly"));
    }
    lines
}

fn reloads(history: &History, choice: &Choice) -> Option<String> {
    let handles = |&(id, read): &(usize, Read)| {
        !read.by_worker
            && !choice.places[id].entered.is_empty()
            && history.nodes[id].holdings.has(Holding::HangupHandler)
    };
    let (id, read) = history
        .reads()
        .find(handles)
        .filter(|_| !history.has_hangup)?;
    let name = excerpt(&history.nodes[id].program, MAX_MENTION);
    Some(
        match reloads_itself(history, id, read) && !choice.tolerance.is_strict {
            true => format!(
                "training sent no SIGHUP, which {name:?} handles; it may read its files again, but a reload that does more needs training"
            ),
            false => format!(
                "training sent no SIGHUP, so if {name:?} reloads on one, that needs training"
            ),
        },
    )
}

/// For either scope.
pub fn of_history(history: &History, lost_events: u64) -> Vec<String> {
    let lines = [
        (
            history.refused.contains(&(libc::SYS_io_uring_setup as u32)),
            "io_uring_setup got ENOSYS, as it will under the policy, since no filter sees what a ring does; \
            a program that cannot do without one needs --exact",
        ),
        (
            lost_events > 0 || history.has_overflowed,
            "warning: more happened than could be recorded, so the policy may lack calls; repeat a lighter run with --append",
        ),
    ];
    Vec::from_iter(
        lines
            .into_iter()
            .filter(|&(applies, _)| applies)
            .map(|(_, line)| line.to_owned()),
    )
}
