//! The measures of the SysComb paper's section 6.

use anyhow::{Context, Result};
use syscomb_policy::Policy;
use syscomb_review::{Report, StateReport, Surface};

use crate::STRATEGIES;
use crate::training::with_mode;

const PHASES: [&str; 4] = ["startup", "listen", "serve", "cleanup"];

/// A Markdown table for each strategy, with a row for each named policy and one of means.
pub fn figures(policies: &[(&str, Policy)]) -> Result<String> {
    let mut tables = Vec::new();
    for mode in STRATEGIES {
        let mut table = format!(
            "| `{mode}` | flat | {} | sensitive, flat | at serve | hijacked at serve |\n|{}\n",
            PHASES.join(" | "),
            "---|".repeat(9)
        );
        let mut sums = [0.0; 7];
        for (name, policy) in policies {
            let report = Report::of(&with_mode(policy, mode)?);
            table += &format!("| {name} | {} |", report.flat.size);
            let cells = cells(&report).with_context(|| format!("cannot measure {name}"))?;
            for (sum, (count, share)) in sums.iter_mut().zip(cells) {
                table += &format!(" {count} |");
                *sum += share;
            }
            table += "\n";
        }
        let means = sums.map(|sum| format!("{:.1}%", 100.0 * sum / policies.len() as f64));
        tables.push(
            table
                + &format!(
                    "| **mean reduction, or share** | | {} |\n",
                    means.join(" | ")
                ),
        );
    }
    Ok(tables.join("\n"))
}

/// Each phase's size and reduction, and then how many sensitive calls are blocked, and their share.
fn cells(report: &Report) -> Result<Vec<(usize, f64)>> {
    let mut cells = Vec::new();
    for phase in PHASES {
        let size = state(report, phase)?.allowed.size;
        cells.push((size, 1.0 - size as f64 / report.flat.size as f64));
    }
    let serve = state(report, "serve")?;
    cells.extend([&report.flat, &serve.allowed, &serve.hijacked].map(blocked));
    Ok(cells)
}

fn state<'a>(report: &'a Report, name: &str) -> Result<&'a StateReport> {
    let found = report.states.iter().find(|state| state.name == name);
    found.with_context(|| format!("it has no state {name}"))
}

fn blocked(surface: &Surface) -> (usize, f64) {
    let (blocked, allowed) = (
        surface.sensitive_blocked.len(),
        surface.sensitive_allowed.len(),
    );
    (blocked, blocked as f64 / (blocked + allowed) as f64)
}
