//! Every way in which an update widens a policy, state by state.

use std::collections::BTreeSet;
use std::slice;

use syscomb_policy::{Entry, Policy};
use syscomb_review::{
    Addition, Diff, Evidence, Grant, Reason, StateDiff, Update, widens_sensitive,
};

use crate::console::{self, counted, field};
use crate::review::printing::{marked, new_findings, quoted};

pub fn preview(policy: &Policy, update: &Update) -> String {
    let diff = Diff::between(policy, &update.policy);
    let mut text = String::new();
    for id in 0..policy.states().len() {
        let change = diff.states.iter().find(|state| state.after == Some(id));
        let lines = [
            additions(update, id),
            change.map_or(String::new(), consequences),
            withheld(update, id),
        ];
        if lines.iter().any(|lines| !lines.is_empty()) {
            text += &format!("state {}:\n{}\n", quoted(policy, id), lines.concat());
        }
    }
    for finding in new_findings(slice::from_ref(policy), &update.policy) {
        text += &format!("warning: {finding}\n");
    }
    if !update.additions.is_empty() {
        text += &summary(update, &diff);
    }
    text
}

fn additions(update: &Update, id: usize) -> String {
    let row = |Addition { grant, reason, .. }: &Addition| {
        let subject = match grant {
            Grant::Entry(entry) => marked([entry]).concat(),
            Grant::Edge(to) => format!("edge to {}", quoted(&update.policy, *to)),
        };
        let reason = match reason {
            Reason::Logged(evidence) => words(evidence),
            Reason::NeededBy(cause) => format!("needed by {cause}"),
            Reason::Companion => "companion".to_owned(),
        };
        [format!("  + {subject}"), reason]
    };
    let own = update.additions.iter().filter(|each| each.state == id);
    let mut rows: Vec<_> = own
        .map(|each| (each.reason == Reason::Companion, row(each)))
        .collect();
    rows.sort();
    console::table(&rows.into_iter().map(|(_, row)| row).collect::<Vec<_>>())
}

/// What the state gains beside the entries that are added to its own list.
fn consequences(change: &StateDiff) -> String {
    let added: BTreeSet<_> = change.own.gained.iter().collect();
    let in_groups = added.iter().flat_map(|entry| match entry {
        Entry::Group(group) => group.entries(),
        _ => Vec::new(),
    });
    let in_groups: Vec<_> = in_groups.collect();
    let unlisted = change
        .enforced
        .gained
        .iter()
        .filter(|entry| !added.contains(entry));
    let (grouped, inherited): (Vec<_>, Vec<_>) =
        unlisted.partition(|entry| in_groups.contains(entry));

    let runtime = change.runtime.gained.iter().map(ToString::to_string);
    let lifted = change
        .lifted()
        .into_iter()
        .map(|entry| format!("{entry} [sensitive]"));
    let lists = [
        ("in @exec", marked(grouped)),
        ("back-propagated", marked(inherited)),
        ("kernel filter", marked(&change.kernel.gained)),
        ("runtime list", runtime.collect()),
        ("lifted", lifted.collect()),
    ];
    let lists = lists.iter().filter(|(_, items)| !items.is_empty());
    lists
        .map(|(heading, items)| field(heading, items))
        .collect()
}

fn withheld(update: &Update, id: usize) -> String {
    let own = update.withheld.iter().filter(|each| each.state == id);
    own.map(|each| {
        let (subject, evidence) = (&each.subject, words(&each.evidence));
        format!("  not added: {subject}: {} ({evidence})\n", each.reason)
    })
    .collect()
}

fn words(Evidence { count, line, site }: &Evidence) -> String {
    // libc's wrapper says no more than the name of the call.
    let (place, site) = match site.split_once(", called from ") {
        Some((_, caller)) => (", from ", caller),
        None if site.is_empty() => ("", ""),
        None => (", at ", site.as_str()),
    };
    format!(
        "{}, line {line}{place}{site}",
        counted(*count as usize, "time")
    )
}

fn summary(update: &Update, diff: &Diff) -> String {
    let is_edge = |addition: &&Addition| matches!(addition.grant, Grant::Edge(_));
    let edges = update.additions.iter().filter(is_edge).count();
    let gains = diff.states.iter().flat_map(|state| {
        let sensitive = (state.enforced.gained.iter().chain(&state.kernel.gained))
            .filter(|entry| widens_sensitive(entry));
        sensitive.chain(state.lifted()).map(Entry::name)
    });
    let sensitive = Vec::from_iter(gains.collect::<BTreeSet<_>>()).join(", ");
    format!(
        "{} and {} widen {}; sensitive: {}\n",
        counted(update.additions.len() - edges, "addition"),
        counted(edges, "new edge"),
        counted(diff.states.len(), "state"),
        if sensitive.is_empty() {
            "none"
        } else {
            &sensitive
        }
    )
}
