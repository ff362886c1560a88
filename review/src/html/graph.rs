//! The state graph: a column of states, with edges that lead down drawn on its left, and edges
//! that lead up on its right. The edges of one state share a lane, so a hundred threads take no
//! more width than one.

use std::ops::RangeInclusive;

use maud::{Markup, html};
use syscomb_policy::{Point, Policy, printable};

use super::name::name;
use crate::{MAX_MENTION, Report, StateReport, excerpt};

/// In pixels. The style sheet gets the first two as variables.
const BOX: usize = 60;
const GAP: usize = 22;
const LANE: usize = 14;
const CORNER: usize = 7;
/// Where edges enter and leave a box, from its top.
const ENTRY: usize = 20;
const EXIT: usize = 42;

/// The edges of one state on one side.
struct Fan {
    from: usize,
    to: Vec<usize>,
    lane: usize,
}

pub(super) fn graph(policy: &Policy, report: &Report) -> Markup {
    let widest = report.states.iter().map(|state| state.hijacked.size).max();
    let down = fans(report, |from, to| to > from + 1);
    let up = fans(report, |from, to| to < from);
    let ids = 0..report.states.len();
    let ahead: Vec<_> = ids.map(|id| policy.reachable_from(id)).collect();
    html! {
        ul.legend {
            li { span.swatch.allowed {} "syscalls that the program may call" }
            li { span.swatch.hijacked {} "more that hijacked code gets" }
            @if !up.is_empty() { li { span.swatch.cycle {} "an edge that closes a cycle" } }
        }
        .scroll tabindex="0" {
            .graph style={ "--box:" (BOX) "px;--gap:" (GAP) "px" } {
                (gutter("down", &down, report, |_, _| false))
                ol { @for state in &report.states { (node(policy, state, report, widest.unwrap_or(1))) } }
                (gutter("up", &up, report, |from, to| ahead[to].contains(&from)))
            }
        }
    }
}

fn node(policy: &Policy, state: &StateReport, report: &Report, widest: usize) -> Markup {
    let width = |size: usize| format!("width:{}%", 100 * size / widest);
    let next = state.next.iter().map(|&to| &report.states[to].name);
    html! {
        li.unreachable[!state.reachable].leads-on[state.next.contains(&(state.id + 1))] {
            b { (name(&state.name)) }
            span.size {
                @if !state.reachable { "unreachable · " }
                (state.allowed.size) " syscalls"
            }
            code { (name(&place(policy.states()[state.id].probe.as_ref()))) }
            span.bar {
                span.hijacked style=(width(state.hijacked.size)) {}
                span.allowed style=(width(state.allowed.size)) {}
            }
            span.spoken { @for to in next { " Leads to " (excerpt(to, MAX_MENTION)) "." } }
        }
    }
}

/// With the path last, since that is the end that gets cut.
fn place(point: Option<&Point>) -> String {
    let Some(point) = point else {
        return "the program's entry".to_owned();
    };
    let spelt = point.to_string();
    let split = point.path().and_then(|path| {
        let path = printable(&path.to_string_lossy());
        let place = spelt.strip_prefix(&path)?.strip_prefix(':')?;
        Some(format!("{place} in {path}"))
    });
    split.unwrap_or(spelt)
}

/// Gives each state's edges on one side the innermost lane that is free along their length.
fn fans(report: &Report, is_on_side: fn(usize, usize) -> bool) -> Vec<Fan> {
    let fan = |state: &StateReport| Fan {
        from: state.id,
        to: (state.next.iter().copied())
            .filter(|&to| is_on_side(state.id, to))
            .collect(),
        lane: 0,
    };
    let mut fans: Vec<Fan> = report.states.iter().map(fan).collect();
    fans.retain(|fan| !fan.to.is_empty());
    fans.sort_by_key(|fan| fan.span().count());
    for index in 0..fans.len() {
        let span = fans[index].span();
        let overlaps =
            |other: &&Fan| other.span().start() <= span.end() && span.start() <= other.span().end();
        let taken: Vec<_> = fans[..index]
            .iter()
            .filter(overlaps)
            .map(|fan| fan.lane)
            .collect();
        fans[index].lane = (0..).find(|lane| !taken.contains(lane)).unwrap_or_default();
    }
    fans
}

impl Fan {
    /// The heights between which its lane is in use.
    fn span(&self) -> RangeInclusive<usize> {
        let start = top(self.from) + EXIT;
        let ends = || self.to.iter().map(|&to| top(to) + ENTRY);
        ends().fold(start, usize::min)..=ends().fold(start, usize::max)
    }

    /// With the boxes at x = 0. The style sheet mirrors the left side.
    fn path(&self, to: usize) -> String {
        let (start, end) = (top(self.from) + EXIT, top(to) + ENTRY);
        let (outer, inner) = (lane_position(self.lane), lane_position(self.lane) - CORNER);
        let (after_start, before_end) = if end > start {
            (start + CORNER, end - CORNER)
        } else {
            (start - CORNER, end + CORNER)
        };
        format!(
            "M0 {start}H{inner}Q{outer} {start} {outer} {after_start}V{before_end}\
             Q{outer} {end} {inner} {end}H1m6 -4l-6 4l6 4"
        )
    }
}

fn gutter(
    side: &str,
    fans: &[Fan],
    report: &Report,
    cycles: impl Fn(usize, usize) -> bool,
) -> Markup {
    let width = fans.iter().map(|fan| lane_position(fan.lane) + 2).max();
    html! {
        svg class=(side) aria-hidden="true" width=(width.unwrap_or(0)) height=(top(report.states.len()) - GAP) {
            @for fan in fans {
                @for &to in &fan.to { path.cycle[cycles(fan.from, to)] d=(fan.path(to)) {} }
            }
        }
    }
}

fn top(row: usize) -> usize {
    row * (BOX + GAP)
}

fn lane_position(lane: usize) -> usize {
    22 + lane * LANE
}
