//! What the user is told about a learned policy.

use std::collections::BTreeSet;

use syscomb_collector::Summary;
use syscomb_events::Learned;
use syscomb_policy::{Entry, Point, Policy, Scope};

use super::draft::Draft;
use crate::console::{self, counted};
use crate::review::show;

const WIDEST_LIST: usize = 32;

pub fn table_of_states(policy: &Policy) -> String {
    let mut rows = vec![["state", "own", "enforced", "next", "point"].map(String::from)];
    let compiled = policy.compile();
    for (id, state) in policy.states().iter().enumerate() {
        let or_dash = |text: String| {
            if text.is_empty() {
                "-".to_owned()
            } else {
                text
            }
        };
        let own = BTreeSet::from_iter(state.syscalls.iter().filter_map(Entry::number));
        rows.push([
            console::printable(&policy.label(id)),
            own.len().to_string(),
            compiled.states[id].table.numbers().count().to_string(),
            or_dash(abridged(&show::labels(policy, &state.next))),
            or_dash(state.probe.iter().map(ToString::to_string).collect()),
        ]);
    }
    console::table(&rows)
}

/// As many as keep the column narrow, and how many more there are.
fn abridged(labels: &[String]) -> String {
    let fits = |&count: &usize| labels[..count].join(", ").len() <= WIDEST_LIST;
    let count = (2..=labels.len()).rfind(fits).unwrap_or(1);
    match labels.split_at_checked(count) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => labels.join(", "),
    }
}

/// Of the states of `given` from `first` on, those that no thread entered. Once the library
/// `has_run`, the collector has spoken of each point that never resolved.
pub fn states_left_out(
    given: &Policy,
    first: usize,
    draft: &Draft,
    summary: &Summary,
    has_run: bool,
) -> Vec<String> {
    let states = given.states().iter().enumerate().skip(first);
    let unentered = states.filter(|&(id, _)| draft.ids[id].is_none());
    let warning = |id: usize, point: &Point| {
        let is_resolved = !summary.resolved[id].is_empty() || !point.is_in_code();
        let why = match point.path() {
            _ if has_run && !is_resolved => return None,
            None if !is_resolved => {
                "never fired because it never resolved: no loaded object defines that function"
            }
            _ => "never fired: no thread reached it",
        };
        let label = given.label(id);
        Some(format!(
            "state {label:?} is left out of the policy; its point {point} {why}"
        ))
    };
    unentered
        .filter_map(|(id, state)| warning(id, state.probe.as_ref()?))
        .collect()
}

/// Where the policy gives less than it seems to.
pub fn gaps(learned: &Learned, policy: &Policy, summary: &Summary) -> Vec<String> {
    let mut warnings = Vec::new();
    let stayed = (learned.tasks_in_start()).saturating_sub(learned.tasks_left_start());
    if policy.scope() == Scope::Thread && policy.states().len() > 1 && stayed > 0 {
        warnings.push(format!(
            "{} never left the start state; a daemon's launcher ends there, but a process is \
             only as tight as its widest live thread",
            counted(stayed as usize, "thread")
        ));
    }
    let unfollowed = learned
        .unfollowed_execs()
        .saturating_add(summary.unentered_execs);
    if unfollowed > 0 {
        warnings.push(format!(
            "{} could not be followed, so the policy lacks the calls of those programs",
            counted(unfollowed as usize, "exec")
        ));
    }
    if learned.unnamed_calls() > 0 {
        warnings.push(
            "the command made 32-bit, x32 or unknown syscalls, which no policy can allow"
                .to_owned(),
        );
    }
    warnings
}
