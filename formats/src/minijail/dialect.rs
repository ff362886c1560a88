//! `minijail0` and the policy compiler read some lines differently, and a file does not say which
//! it is for. So it is read as `minijail0` does, unless that would reject it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;

use super::statement::{Action, Filter};
use crate::names::{listed, name};
use crate::rules::arg_set::ArgSet;
use crate::rules::{Outcome, Rule, Rules};

#[derive(Clone, Default)]
pub(super) enum Dialect {
    #[default]
    Minijail0,
    /// With the first thing that only the compiler accepts.
    Compiler(String),
}

/// One statement, for one of its calls.
pub(super) struct Line {
    pub filters: Rc<[Filter]>,
    pub origin: Rc<str>,
}

impl Dialect {
    pub fn needs_compiler(&mut self, place: &str, feature: &str) {
        if let Self::Minijail0 = self {
            *self = Self::Compiler(format!("{place} has {feature}"));
        }
    }

    pub fn rules(
        &self,
        lines: &BTreeMap<u32, Vec<Line>>,
        default: Outcome,
        notes: &mut Vec<String>,
    ) -> Result<Rules> {
        let mut rules = Rules::new(default);
        let mut ambiguous = BTreeSet::new();
        for (&call, lines) in lines {
            let [taken, other] = match self {
                Self::Minijail0 => [as_minijail0(lines), as_compiler(lines)],
                Self::Compiler(_) => [as_compiler(lines), as_minijail0(lines)],
            };
            if is_ambiguous(lines) && !is_same(&taken, &other) {
                ambiguous.insert(call);
            }
            notes.extend(self.note_on_order(call, lines, &taken));
            for rule in taken {
                rules.push(call, rule)?;
            }
        }
        if !ambiguous.is_empty() {
            let calls = listed(ambiguous);
            notes.push(match self {
                Self::Minijail0 => format!(
                    "{calls}: read as minijail0 does, where a call's first line decides, and \
                     \"EXPRESSION; return\" allows what matches; the policy compiler differs"
                ),
                Self::Compiler(reason) => format!(
                    "{calls}: read as the policy compiler does, where all lines count, and \
                     \"EXPRESSION; return ERRNO\" refuses what matches; minijail0 differs, but \
                     rejects this file, since {reason}"
                ),
            });
        }
        Ok(rules)
    }

    fn note_on_order(&self, call: u32, lines: &[Line], rules: &[Rule]) -> Option<String> {
        let (call, (last, earlier)) = (name(call), rules.split_last()?);
        let later = lines.iter().skip_while(|line| line.origin != last.origin);
        let differs = |line: &&Line| {
            line.filters
                .iter()
                .any(|each| each.outcome() != last.outcome)
        };
        if let Some(dead) = later.skip(1).find(differs) {
            return Some(format!(
                "{call}: {} never applies, as {} decides first ({})",
                dead.origin, last.origin, last.outcome
            ));
        }
        let refuses = earlier.iter().any(|rule| rule.outcome != Outcome::Allow);
        (refuses && last.when.is_empty() && last.outcome == Outcome::Allow).then(|| {
            format!(
                "{call}: kept the refusals before {}, which the policy compiler may drop",
                last.origin
            )
        })
    }
}

/// Whether `minijail0` could make anything else of the lines.
fn is_ambiguous(lines: &[Line]) -> bool {
    let has_errno = |line: &Line| {
        matches!(
            &*line.filters,
            [Filter::Where(_, Some(Action::Given(Outcome::Errno(_))))]
        )
    };
    let allows_all = |line: &Line| matches!(&*line.filters, [Filter::Always(Outcome::Allow)]);
    lines.iter().any(has_errno) || lines[1..].iter().any(allows_all)
}

fn is_same(first: &[Rule], second: &[Rule]) -> bool {
    let meaning = |rule: &Rule| (rule.when.clone(), rule.outcome);
    first.iter().map(meaning).eq(second.iter().map(meaning))
}

fn as_minijail0(lines: &[Line]) -> Vec<Rule> {
    let Line { filters, origin } = &lines[0];
    let rule = |when: &ArgSet, outcome| Rule::new(when.clone(), outcome, origin.clone());
    match &filters[0] {
        Filter::Always(outcome) => vec![rule(&ArgSet::new(), *outcome)],
        Filter::Where(arg_sets, rest) => {
            let allowed = arg_sets.iter().map(|when| rule(when, Outcome::Allow));
            let rest = rest.map(|rest| rule(&ArgSet::new(), rest.outcome()));
            allowed.chain(rest).collect()
        }
    }
}

/// Up to the first rule without conditions.
fn as_compiler(lines: &[Line]) -> Vec<Rule> {
    let mut rules = Vec::new();
    for Line { filters, origin } in lines {
        let rule = |when: &ArgSet, outcome| Rule::new(when.clone(), outcome, origin.clone());
        for filter in filters.iter() {
            let rest = match filter {
                Filter::Always(outcome) => Some(*outcome),
                // Only minijail0 has a meaning for this.
                Filter::Where(arg_sets, Some(Action::BareReturn)) => {
                    rules.extend(arg_sets.iter().map(|when| rule(when, Outcome::Allow)));
                    Some(Outcome::Kill)
                }
                Filter::Where(arg_sets, _) => {
                    rules.extend(arg_sets.iter().map(|when| rule(when, filter.outcome())));
                    None
                }
            };
            if let Some(outcome) = rest {
                rules.push(rule(&ArgSet::new(), outcome));
                return rules;
            }
        }
    }
    rules
}
