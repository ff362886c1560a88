//! From ordered rules to a policy, in which order means nothing and a call has one refusal.

use std::collections::BTreeSet;

use ::syscalls::Sysno;
use anyhow::{Context, Result, ensure};
use syscomb_policy::seccomp::{self, Runtime};
use syscomb_policy::syscalls::{self, ALWAYS_ALLOWED};
use syscomb_policy::{Action, Entry, MAX_CONDITIONS, Mode, Policy, State};

use super::arg_set::ArgSet;
use super::{Outcome, Rule, Rules, Solver};
use crate::Converted;
use crate::names::{listed, name};

const CLONE3: u32 = Sysno::clone3 as u32;

/// What the rules of one call come to.
struct Decision {
    allowed: Vec<ArgSet>,
    /// The refusals that some arguments get, in the order of their rules.
    refusals: Vec<Outcome>,
    /// Whether a rule asks for a refusal, and not just the default.
    is_explicit: bool,
}

impl Rules {
    pub fn into_policy(self, mut notes: Vec<String>) -> Result<Converted<Policy>> {
        let solver = Solver::default();
        let mut decisions = Vec::new();
        let mut unrefusable = Vec::new();
        for (call, name) in syscalls::all() {
            let rules = self.by_call.get(&call).map_or(&[][..], Vec::as_slice);
            let decision = decide(&solver, rules, self.default).context(name)?;
            if !ALWAYS_ALLOWED.contains(&call) {
                decisions.push((call, decision));
            } else if !decision.refusals.is_empty() {
                unrefusable.push(call);
            }
        }
        let kills = (decisions.iter()).any(|(_, each)| each.refusals.contains(&Outcome::Kill));
        // The refusal that needs no entry, because the action gives it.
        let violation = if kills { Outcome::Kill } else { Outcome::EPERM };

        let mut entries = Vec::new();
        for number in ALWAYS_ALLOWED {
            entries.extend((!unrefusable.contains(&number)).then_some(Entry::Call(number)));
        }
        for (number, decision) in decisions {
            entries.extend(decision.refusal(number, violation, &mut notes));
            let allowed = decision.allowed.into_iter();
            entries.extend(allowed.map(|conditions| Entry::Conditional { number, conditions }));
        }

        if kills {
            notes.push(
                "what the source kills is a violation, which gets EPERM unless you run with \
                 --action kill"
                    .into(),
            );
        }
        if matches!(self.default, Outcome::Errno(_)) && self.default != violation {
            notes.push(format!(
                "each call that falls to the default has an errno entry for {}, so it is no \
                 violation and is not reported",
                self.default
            ));
        }
        if !unrefusable.is_empty() {
            notes.push(format!(
                "wider than the source: every policy allows {}",
                listed(unrefusable)
            ));
        }
        notes.push(match self.default {
            Outcome::ENOSYS => "32-bit and x32 calls are violations".into(),
            default => format!(
                "32-bit and x32 calls are violations, and unknown numbers get ENOSYS (the \
                 source's default is {default})"
            ),
        });

        let state = State {
            syscalls: entries,
            ..State::default()
        };
        let result = Policy::new(Mode::Seccomp, vec![state])?;
        seccomp::program(&result.compile(), 0, Action::Kill, Runtime::default())?;
        let mut said = BTreeSet::new();
        notes.retain(|note| said.insert(note.clone()));
        Ok(Converted { result, notes })
    }
}

fn decide(solver: &Solver, rules: &[Rule], default: Outcome) -> Result<Decision> {
    let last = Rule::new(ArgSet::new(), default, "the default");
    let mut decision = Decision {
        allowed: Vec::new(),
        refusals: Vec::new(),
        is_explicit: rules.iter().any(|rule| rule.outcome != Outcome::Allow),
    };
    for (position, rule) in rules.iter().chain([&last]).enumerate() {
        let earlier = &rules[..position];
        if rule.outcome == Outcome::Allow {
            let allowed =
                allowed_by(solver, rule, earlier).with_context(|| rule.origin.to_string());
            decision.allowed.extend(allowed?);
        } else if !decision.refusals.contains(&rule.outcome) && is_reached(solver, rule, earlier) {
            decision.refusals.push(rule.outcome);
        }
        solver.check_limit()?;
        if rule.when.is_empty() {
            break;
        }
    }
    if decision.refusals.is_empty() {
        decision.allowed = vec![ArgSet::new()];
    }
    Ok(decision)
}

fn allowed_by(solver: &Solver, rule: &Rule, earlier: &[Rule]) -> Result<Vec<ArgSet>> {
    let refusing = earlier.iter().filter(|rule| rule.outcome != Outcome::Allow);
    let arg_sets = solver.subtract(&rule.when, refusing.map(|rule| &rule.when))?;
    let arg_sets: Vec<_> = arg_sets
        .into_iter()
        .map(|each| solver.simplified(each))
        .collect();
    ensure!(
        arg_sets
            .iter()
            .all(|arg_set| arg_set.len() <= MAX_CONDITIONS),
        "leaving out what earlier rules refuse takes more than {MAX_CONDITIONS} conditions"
    );
    Ok(arg_sets)
}

/// When that is too hard to tell it is true, which keeps a refusal and so widens nothing.
fn is_reached(solver: &Solver, rule: &Rule, earlier: &[Rule]) -> bool {
    let left = solver.subtract(&rule.when, earlier.iter().map(|rule| &rule.when));
    !left.is_ok_and(|left| left.is_empty())
}

impl Decision {
    /// The errno entry, if the call needs one.
    fn refusal(&self, number: u32, violation: Outcome, notes: &mut Vec<String>) -> Option<Entry> {
        let strictest = self.refusals.iter().find(|&&each| each == Outcome::Kill);
        let refusal = *strictest.or(self.refusals.last())?;
        if self.refusals.len() > 1 {
            let all: Vec<_> = self.refusals.iter().map(Outcome::to_string).collect();
            notes.push(format!(
                "{}: the source's refusal depends on the arguments ({}); here it is always \
                 {refusal}",
                name(number),
                all.join(", ")
            ));
        }
        match refusal {
            Outcome::Errno(errno) if self.is_explicit || refusal != violation => {
                Some(Entry::Errno { number, errno })
            }
            _ => {
                if number == CLONE3 {
                    notes.push(format!(
                        "clone3 gets ENOSYS in place of {refusal}, so that libc falls back"
                    ));
                }
                None
            }
        }
    }
}
