//! Every way in which an update widens a policy, state by state.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::slice;

use syscomb_policy::{Entry, Policy};
use syscomb_review::{
    Addition, Diff, Evidence, Grant, Reason, StateDiff, Update, widens_sensitive,
};

use crate::console::{self, counted, field};
use crate::review::printing::{marked, new_findings, quoted};

pub fn preview(policy: &Policy, update: &Update, logs: &[PathBuf]) -> String {
    let diff = Diff::between(policy, &update.policy);
    let mut text = match update.additions.is_empty() {
        true => String::new(),
        false => opened(policy, &diff),
    };
    for id in 0..policy.states().len() {
        let change = diff.states.iter().find(|state| state.after == Some(id));
        let lines = [
            additions(update, id, logs),
            change.map_or(String::new(), consequences),
            withheld(update, id, logs),
        ];
        if lines.iter().any(|lines| !lines.is_empty()) {
            text += &format!("state {}:\n{}\n", quoted(policy, id), lines.concat());
        }
    }
    text.extend(update.remarks.iter().map(|remark| format!("{remark}\n")));
    for finding in new_findings(slice::from_ref(policy), &update.policy) {
        text += &format!("warning: {finding}\n");
    }
    if !update.additions.is_empty() {
        text += &summary(update, &diff);
    }
    text
}

/// The abilities that hijacked code would gain.
fn opened(policy: &Policy, diff: &Diff) -> String {
    let changes = diff
        .states
        .iter()
        .filter(|state| !state.abilities.gained.is_empty());
    let lines = changes.filter_map(|state| {
        let abilities = Vec::from_iter(state.abilities.gained.iter().map(|it| it.words()));
        Some(format!(
            "This update would let state {} {}.\n",
            quoted(policy, state.after?),
            abilities.join(", ")
        ))
    });
    match lines.collect::<String>() {
        lines if lines.is_empty() => "This update would open no new ability.\n\n".to_owned(),
        lines => lines + "\n",
    }
}

fn additions(update: &Update, id: usize, logs: &[PathBuf]) -> String {
    let row = |Addition { grant, reason, .. }: &Addition| {
        let subject = match grant {
            Grant::Entry(entry) => marked([entry]).concat(),
            Grant::Resource(access, target) => console::printable(&format!("{access} {target}")),
            Grant::Edge(to) => format!("edge to {}", quoted(&update.policy, *to)),
        };
        let reason = match reason {
            Reason::Logged(evidence) => words(evidence, logs),
            Reason::NeededBy(cause) => format!("needed by {cause}"),
            Reason::Companion => "companion".to_owned(),
            Reason::SiblingOf(call) => format!("does the job of {call}"),
        };
        [format!("  + {subject}"), reason]
    };
    let own = update.additions.iter().filter(|each| each.state == id);
    let mut rows: Vec<_> = own
        .map(|each| {
            (
                matches!(each.reason, Reason::Companion | Reason::SiblingOf(_)),
                row(each),
            )
        })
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

fn withheld(update: &Update, id: usize, logs: &[PathBuf]) -> String {
    let own = update.withheld.iter().filter(|each| each.state == id);
    own.map(|each| {
        let (subject, evidence) = (&each.subject, words(&each.evidence, logs));
        format!("  not added: {subject}: {} ({evidence})\n", each.reason)
    })
    .collect()
}

fn words(evidence: &Evidence, logs: &[PathBuf]) -> String {
    let Evidence {
        count,
        log,
        line,
        site,
    } = evidence;
    let (place, site) = match evidence.caller() {
        Some(caller) => (", from ", caller),
        None if site.is_empty() => ("", ""),
        None => (", at ", site.as_str()),
    };
    let file = if logs.len() > 1 {
        format!(" of {:?}", logs[*log])
    } else {
        String::new()
    };
    format!(
        "{}, line {line}{file}{place}{site}",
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
