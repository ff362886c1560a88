//! Conditions as rules that libseccomp reads as the policy means them.
//!
//! A rule there has one comparison for each argument, of all 64 bits or under a mask for
//! equality; and a rule without conditions overrides every other. Whatever else a policy says is
//! spelt out as bit patterns, and no two rules with different actions overlap.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use syscomb_policy::seccomp::MAX_INSTRUCTIONS;
use syscomb_policy::{Condition, Entry, Op};

use super::profile::{Argument, Comparison, ProfileRule, Target};
use crate::flat::FlatCall;
use crate::names::{listed, name};
use crate::rules::Solver;
use crate::rules::arg_set::{ArgSet, masked, negated, on_argument};
use crate::rules::patterns::Pattern;

/// For one entry. Each takes three to six of a filter's 4,096 instructions.
const MOST_RULES: usize = 256;

const TOP_BIT: u64 = 1 << 63;

#[derive(Clone, Copy)]
struct Spelling<'a> {
    solver: &'a Solver,
    target: Target,
    /// Whether `ne`, `lt` and the like may stay as they are.
    keeps_orderings: bool,
    /// Set once values were left out for their top bit.
    is_narrowed: &'a Cell<bool>,
}

/// The rules of a call that is allowed for some arguments, and gets `errno` for the rest.
pub(super) fn conditional_rules(
    solver: &Solver,
    number: u32,
    call: &FlatCall,
    errno: Option<u16>,
    target: Target,
    notes: &mut Vec<String>,
) -> Result<Vec<ProfileRule>> {
    let is_narrowed = &Cell::new(false);
    let spelt = |keeps_orderings| {
        Spelling {
            solver,
            target,
            keeps_orderings,
            is_narrowed,
        }
        .rules(number, call, errno)
    };
    let mut rules = spelt(true)?;
    if !merge_correctly(&rules) {
        rules = spelt(false)?;
    }
    if is_narrowed.get() {
        notes.push(format!(
            "{}: a SeccompProfile cannot test bit 63, so an argument that differs from a compared \
             value in that bit alone gets the default action",
            name(number)
        ));
    }
    Ok(rules)
}

/// Before version 2.6.1, libseccomp can merge the orderings of one call's rules into a filter
/// that allows more than they do (GHSA-4q85-33p6-j5g6), or never finish. A lone rule is safe,
/// and so are rules that each compare one argument with a 32-bit number.
fn merge_correctly(rules: &[ProfileRule]) -> bool {
    let is_simple = |rule: &ProfileRule| matches!(rule.args.as_deref(), Some([only]) if only.value <= u32::MAX.into());
    rules.len() < 2 || rules.iter().all(is_simple)
}

pub(super) fn too_long(calls: impl IntoIterator<Item = u32>) -> String {
    format!(
        "cannot express the rules for {}: libseccomp's filter would be longer than the kernel's \
         {MAX_INSTRUCTIONS} instructions",
        listed(calls)
    )
}

/// A bound from below on the length of libseccomp's filter.
pub(super) fn least_instructions(rules: &[ProfileRule]) -> usize {
    let last = rules.iter().filter_map(|rule| rule.args.as_ref()?.last());
    last.map(|each| {
        if each.op == Comparison::MaskedEq {
            3
        } else {
            1
        }
    })
    .sum()
}

impl Spelling<'_> {
    fn rules(self, number: u32, call: &FlatCall, errno: Option<u16>) -> Result<Vec<ProfileRule>> {
        let rules_for = |arg_set: &ArgSet, errno| {
            let lists = self.lists(arg_set);
            self.solver.check_limit()?;
            let lists = lists?.into_iter();
            anyhow::Ok(Vec::from_iter(
                lists.map(|args| ProfileRule::new(vec![name(number)], errno, args)),
            ))
        };
        let failed = |entry: Entry| format!("cannot express the rule \"{entry}\"");
        let check_length = |rules: &[ProfileRule]| {
            ensure!(rules.len() <= MAX_INSTRUCTIONS, too_long([number]));
            Ok(())
        };
        let mut rules = Vec::new();
        for arg_set in &call.allowed {
            let conditions = arg_set.clone();
            let spelt = rules_for(arg_set, None);
            rules.extend(spelt.with_context(|| failed(Entry::Conditional { number, conditions }))?);
            check_length(&rules)?;
        }
        if let Some(errno) = errno {
            let context =
                || failed(Entry::Errno { number, errno }) + " beside that call's conditions";
            for arg_set in self
                .solver
                .subtract(&[], &call.allowed)
                .with_context(context)?
            {
                rules.extend(rules_for(&arg_set, Some(errno)).with_context(context)?);
                check_length(&rules)?;
            }
        }
        Ok(rules)
    }

    /// The `args` of the rules that together match `arg_set`.
    fn lists(self, arg_set: &ArgSet) -> Result<Vec<Vec<Argument>>> {
        if !self.solver.is_satisfiable(arg_set) {
            return Ok(Vec::new());
        }
        let arg_set = self.solver.simplified(arg_set.clone());
        let mut lists = vec![Vec::new()];
        for index in 0..6 {
            let conditions = on_argument(&arg_set, index);
            if conditions.is_empty() {
                continue;
            }
            let choices = self.choices(index, &conditions, MOST_RULES / lists.len().max(1));
            let choices =
                choices.with_context(|| format!("it takes more than {MOST_RULES} rules"))?;
            let is_signed = |each: &Argument| each.value < TOP_BIT;
            ensure!(
                self.target == Target::Runtime || choices.iter().all(is_signed),
                "it takes a number or mask above 2^63 - 1, which a SeccompProfile cannot hold; \
                 for an int argument, use \"width\": 32"
            );
            let extended =
                |list: Vec<Argument>| choices.iter().map(move |&one| [&list[..], &[one]].concat());
            lists = lists.into_iter().flat_map(extended).collect();
        }
        Ok(lists)
    }

    /// Comparisons of which any one may hold, in place of `conditions` of which all must.
    fn choices(self, index: u8, conditions: &[Condition], most: usize) -> Option<Vec<Argument>> {
        let argument = |op, value, value_two| Argument {
            index,
            value,
            value_two,
            op,
        };
        let matching = |Pattern { mask, bits }| match mask {
            u64::MAX => argument(Comparison::Eq, bits, None),
            _ => argument(Comparison::MaskedEq, mask, Some(bits)),
        };
        Some(match conditions {
            [only] if self.keeps_orderings && only.compared_bits() == u64::MAX => {
                vec![argument(Comparison::of(only.op), only.value, None)]
            }
            _ => {
                let found = self.signed(index, conditions, self.solver.patterns(conditions, most)?);
                found.into_iter().map(matching).collect()
            }
        })
    }

    /// For Kubernetes, patterns that ignore the top bit, if all the values that they gain meet
    /// `conditions` too. That is so for "none of these values".
    fn signed(self, index: u8, conditions: &[Condition], exact: Vec<Pattern>) -> Vec<Pattern> {
        let is_top = |pattern: &Pattern| (pattern.mask, pattern.bits) == (TOP_BIT, TOP_BIT);
        let lower = exact.iter().filter(|pattern| !is_top(pattern));
        let lower = Vec::from_iter(lower.map(|pattern| Pattern {
            mask: pattern.mask & !TOP_BIT,
            ..*pattern
        }));
        let is_inside = |pattern: &Pattern| {
            let matched = [masked(index, pattern.mask, pattern.bits)];
            conditions
                .iter()
                .all(|&each| !self.solver.overlap(&matched, &[negated(each)]))
        };
        let is_unequal = conditions.iter().all(|each| each.op == Op::Ne);
        if self.target == Target::Runtime
            || !is_unequal
            || lower.is_empty()
            || !exact.iter().any(is_top)
            || !lower.iter().all(is_inside)
        {
            return exact;
        }
        self.is_narrowed.set(true);
        lower
    }
}
