//! The report as one page, which loads nothing and runs no script.
//!
//! The templates escape every value. Names also go through `printable`, so that they read the
//! same here as on a terminal.

mod abilities;
mod graph;
mod matrix;
mod name;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use syscomb_policy::{Mode, Policy, printable};

use self::name::name;
use crate::{Report, Surface, excerpt};

const STYLE: &str = include_str!("style.css");

/// `title` names the policy.
pub fn html(policy: &Policy, title: &str) -> String {
    let report = Report::of(policy);
    let title = printable(title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) " – syscomb report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    p.kicker { "syscomb report" }
                    h1 { (title) }
                    (summary(&report))
                }
                main {
                    (abilities::sections(&report.abilities))
                    section { h2 { "State graph" } (graph::graph(policy, &report)) }
                    section { h2 { "Per state" } (states(&report)) }
                    section { h2 { "Per process" } (processes(&report)) }
                    section { h2 { "Syscalls by state" } (matrix::syscalls(policy, &report)) }
                    section { h2 { "Kernel CVEs by state" } (matrix::cves(&report)) }
                }
                footer {
                    "The 17 sensitive syscalls and the 45 CVEs are Tables 2 and 5 of "
                    cite { "SysComb: Fine-Grained Transparent System Call Filtering for Attack Surface Reduction" }
                    ". The figures hold with a kernel layer, under the action errno or kill."
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn summary(report: &Report) -> Markup {
    let count = report.states.len();
    html! {
        p {
            (count) @if count == 1 { " state" } @else { " states" }
            " in the mode " b { (report.mode) }
            @match report.mode {
                Mode::Seccomp => ", where a state also allows the calls of all later ones.",
                Mode::LeastPrivilege => ", where a state allows only its own calls.",
            }
            " One flat filter would allow " b { (report.flat.size) } " syscalls."
        }
    }
}

fn states(report: &Report) -> Markup {
    html! {
        p {
            "Code that takes over a thread gets the calls of every state reachable from there, "
            "and the runtime list. Reductions are against one flat filter."
        }
        .scroll tabindex="0" { table.figures {
            thead {
                tr {
                    td {}
                    th scope="colgroup" colspan="3" { "The program may call" }
                    th scope="colgroup" colspan="5" { "Hijacked code gets" }
                }
                tr {
                    th scope="col" { "State" }
                    @for heading in ["Own", "Syscalls", "Reduction"] { th scope="col" { (heading) } }
                    (surface_headings())
                }
            }
            tbody {
                @for state in &report.states {
                    @let [size, reduction, ..] = state.allowed.figures();
                    tr {
                        th scope="row" { (name(&state.name)) }
                        td { (state.own.len()) } td { (size) } td { (reduction) }
                        (surface_cells(&state.hijacked))
                    }
                }
            }
            tfoot {
                tr {
                    th scope="row" { "One flat filter" }
                    td {} td { (report.flat.size) } td {}
                    (surface_cells(&report.flat))
                }
            }
        } }
    }
}

fn processes(report: &Report) -> Markup {
    html! {
        p {
            "Threads share memory, so a process is as wide as all its threads together. "
            "No policy makes a thread move on: only the first row is guaranteed."
        }
        .scroll tabindex="0" { table.figures {
            thead { tr { th scope="col" { "Hijacked code gets" } (surface_headings()) } }
            tbody {
                @for process in &report.processes {
                    @let condition = report.describe(process);
                    tr {
                        th.condition scope="row" title=(condition) { (excerpt(&condition, 160)) }
                        (surface_cells(&process.hijacked))
                    }
                }
            }
        } }
    }
}

fn surface_headings() -> Markup {
    html! {
        th.first scope="col" { "Syscalls" }
        @for heading in ["Reduction", "Sensitive blocked", "CVEs blocked"] { th scope="col" { (heading) } }
        th.list scope="col" { "Sensitive allowed" }
    }
}

fn surface_cells(surface: &Surface) -> Markup {
    let [size, others @ ..] = surface.figures();
    html! {
        td.first { (size) }
        @for figure in others { td { (figure) } }
        td.list { @if surface.sensitive_allowed.is_empty() { "none" } (surface.sensitive_allowed.join(", ")) }
    }
}
