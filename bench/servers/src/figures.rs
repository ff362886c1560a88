//! The tables of `docs/servers.md`: abilities, and the measures of the SysComb paper's section 6.

use anyhow::{Context, Result};
use syscomb_policy::{Ability, Policy};
use syscomb_review::{Report, StateReport, Surface};

use crate::STRATEGIES;
use crate::training::with_mode;

const PHASES: [&str; 4] = ["startup", "listen", "serve", "cleanup"];

/// A Markdown table of what each policy's serving processes keep by calls that are made for it.
pub fn abilities(policies: &[(&str, Policy)]) -> String {
    let mut table = "| Policy | Serves in | Which can still |\n|---|---|---|\n".to_owned();
    for (name, policy) in policies {
        for kind in Report::of(policy).abilities.serving {
            let filter = policy.compile().kernel_table(kind.states[0]);
            let words = Vec::from_iter(Ability::opened_by(&filter).map(Ability::words));
            table += &format!(
                "| `{name}` | {} | {} |\n",
                kind.processes.join(", "),
                words.join(", ")
            );
        }
    }
    table
}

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each list also holds the four calls that are always allowed.
    #[test]
    fn reductions_and_shares_are_against_the_flat_filter() -> Result<()> {
        let lists = [
            &["bind", "socket"][..],
            &["accept4"],
            &["read", "write"],
            &["unlink"],
        ];
        let states = lists
            .iter()
            .zip(PHASES)
            .enumerate()
            .map(|(id, (calls, name))| {
                let next = Vec::from_iter((id < 3).then_some(id + 1));
                let probe = (id > 0).then(|| json!({"symbol": name}));
                json!({"id": id, "name": name, "probe": probe, "syscalls": calls, "next": next})
            });
        let file = json!({"states": Vec::from_iter(states)}).to_string();
        let tables = figures(&[("app", Policy::from_json(file.as_bytes())?)])?;
        for row in [
            "| app | 10 | 10 | 8 | 7 | 5 | 14 | 17 | 17 |",
            "| 0.0% | 20.0% | 30.0% | 50.0% | 82.4% | 100.0% | 100.0% |",
            "| app | 10 | 6 | 5 | 6 | 5 | 14 | 17 | 17 |",
        ] {
            assert!(tables.contains(row), "{row}\n{tables}");
        }
        Ok(())
    }
}
