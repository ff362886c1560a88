//! The tables with one column for each state: syscalls, and CVEs.

use maud::{Markup, html};
use syscomb_policy::syscalls::{self, ALWAYS_ALLOWED, is_sensitive};
use syscomb_policy::{CompiledState, Entry, Policy, Verdict};

use super::name::name;
use crate::{Report, StateReport, cves};

/// With more states than this, their names stand upright.
const MAX_WIDE_COLUMNS: usize = 6;

/// A cell's class, its sign and its meaning. The sign alone tells them apart.
#[derive(Clone, Copy, PartialEq)]
struct Mark(&'static str, &'static str, &'static str);

const OWN: Mark = Mark("own", "●", "the state's own");
const INHERITED: Mark = Mark("inherited", "○", "back-propagated from a later state");
const CONDITIONAL: Mark = Mark("conditional", "◐", "only with some arguments");
const LOOSELY_CONDITIONAL: Mark = Mark(
    "exposed",
    "◐",
    "only with some arguments, but hijacked code may pass others",
);
const ALWAYS: Mark = Mark("inherited", "∗", "always allowed");
const HIJACKED: Mark = Mark(
    "exposed",
    "△",
    "refused to the program, but hijacked code gets it",
);
const ERRNO: Mark = Mark("refused", "e", "fails quietly with an errno");
const SUBSTITUTED: Mark = Mark(
    "refused",
    "≈",
    "blocked, but an allowed call can do its job",
);
const BLOCKED: Mark = Mark("refused", "", "blocked");

const CVE_OPEN: Mark = Mark("exposed", "△", "hijacked code gets a call that reaches it");
const CVE_BLOCKED: Mark = Mark("refused", "", "all its calls are blocked");

/// A mark, and what hovering over it shows.
type Cell = (Mark, Option<String>);

struct Row {
    heading: Markup,
    cells: Vec<Cell>,
}

pub(super) fn syscalls(policy: &Policy, report: &Report) -> Markup {
    let compiled = policy.compile();
    let mut calls: Vec<_> = syscalls::all().collect();
    calls.sort_by_key(|&(_, name)| name);
    let (mut sensitive, mut others) = (Vec::new(), Vec::new());
    for (number, call) in calls {
        let columns = report.states.iter().zip(&compiled.states);
        let cells = columns.map(|(state, compiled)| cell(state, compiled, number));
        let row = Row {
            heading: html! { code { (call) } },
            cells: cells.collect(),
        };
        if is_sensitive(number) {
            sensitive.push(row);
        } else if row.cells.iter().any(|(mark, _)| *mark != BLOCKED) {
            others.push(row);
        }
    }
    let marks = [
        OWN,
        INHERITED,
        CONDITIONAL,
        LOOSELY_CONDITIONAL,
        ALWAYS,
        HIJACKED,
        ERRNO,
        SUBSTITUTED,
        BLOCKED,
    ];
    let groups = [("Sensitive", sensitive), ("Others", others)];
    html! {
        p { "Every syscall that is not listed is blocked in all states." }
        (matrix(report, &marks, &groups))
    }
}

fn cell(state: &StateReport, compiled: &CompiledState, number: u32) -> Cell {
    let table = &compiled.table;
    let is_exact = || {
        table
            .alternatives(number)
            .eq(compiled.reachable.alternatives(number))
    };
    let call = Entry::Call(number).name();
    let entries = || {
        let conditional = table.alternatives(number).map(|conditions| {
            let conditions = conditions.to_vec();
            Entry::Conditional { number, conditions }
        });
        let refusal = match table.refusal(number) {
            Verdict::Errno(errno) => Some(Entry::Errno { number, errno }),
            _ => None,
        };
        let entries = conditional.chain(refusal).take(8);
        Some(Vec::from_iter(entries.map(|entry| entry.to_string())).join("\n"))
    };
    match table.always_allows(number) {
        true if ALWAYS_ALLOWED.contains(&number) => (ALWAYS, None),
        true if state.own.contains(&call) => (OWN, None),
        true => (INHERITED, None),
        false if table.may_allow(number) && is_exact() => (CONDITIONAL, entries()),
        false if table.may_allow(number) => (LOOSELY_CONDITIONAL, entries()),
        false if state.hijacked.allows(number) => (HIJACKED, None),
        false if matches!(table.refusal(number), Verdict::Errno(_)) => (ERRNO, entries()),
        false => match state.hijacked.substitutes.get(call) {
            Some(calls) => (SUBSTITUTED, Some(format!("allowed: {}", calls.join(", ")))),
            None => (BLOCKED, None),
        },
    }
}

pub(super) fn cves(report: &Report) -> Markup {
    let row = |row: &cves::Row| {
        let calls: Vec<_> = row.calls.iter().map(|call| call.name()).collect();
        let cell = |state: &StateReport| match row.is_blocked(|call| state.hijacked.allows(call)) {
            true => (CVE_BLOCKED, None),
            false => (CVE_OPEN, None),
        };
        Row {
            heading: html! {
                .cves { @for name in row.names() { span { (name) } " " } }
                code.calls { (calls.join(", ")) }
            },
            cells: report.states.iter().map(cell).collect(),
        }
    };
    let is_open = |row: &Row| row.cells.iter().any(|(mark, _)| *mark == CVE_OPEN);
    let (open, blocked) = cves::ROWS.iter().map(row).partition(is_open);
    let groups = [("Open in some state", open), ("Blocked in all", blocked)];
    html! {
        p { "A sample of past kernel bugs, as a measure. It says nothing of the kernel that you run." }
        (matrix(report, &[CVE_OPEN, CVE_BLOCKED], &groups))
    }
}

fn matrix(report: &Report, marks: &[Mark], groups: &[(&str, Vec<Row>)]) -> Markup {
    let cells = || {
        groups
            .iter()
            .flat_map(|(_, rows)| rows)
            .flat_map(|row| &row.cells)
    };
    let used = marks
        .iter()
        .filter(|&mark| cells().any(|cell| cell.0 == *mark));
    let columns = report.states.len();
    html! {
        ul.legend {
            @for Mark(class, sign, meaning) in used {
                li { span class={ "swatch " (class) } { (sign) } (meaning) }
            }
        }
        .scroll.tall tabindex="0" { table.matrix.upright[columns > MAX_WIDE_COLUMNS] {
            thead { tr { td {} @for state in &report.states { th scope="col" { (name(&state.name)) } } } }
            @for (title, rows) in groups.iter().filter(|(_, rows)| !rows.is_empty()) {
                tbody {
                    tr.group { th scope="rowgroup" { (title) } td colspan=(columns) {} }
                    @for row in rows {
                        tr {
                            th scope="row" { (row.heading) }
                            @for (Mark(class, sign, _), details) in &row.cells {
                                td class=(class) title=[details] { (sign) }
                            }
                        }
                    }
                }
            }
        } }
    }
}
