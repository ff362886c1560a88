//! A profile's rules, as libseccomp combines them when runc or crun hands them over.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use syscomb_policy::{Condition, Policy, parse_errno, syscalls};

use super::Options;
use super::documents::{Parser, typed};
use super::profile::{self, Action, Argument, Other, Profile, Target};
use super::resources::Resources;
use super::tracers::is_tracer_name;
use crate::names::{Names, listed, name};
use crate::rules::arg_set::{ArgSet, compare, masked};
use crate::rules::{Outcome, Rule, Rules, Solver};
use crate::{Converted, Inputs, limits, parse_integer};

/// The keys of a profile that change no verdict on x86-64.
const IDLE_KEYS: [&str; 6] = [
    "archMap",
    "disabled",
    "flags",
    "listenerMetadata",
    "listenerPath",
    "state",
];

/// Go finds these in any letter case, and crun does not.
const DECIDING_KEYS: [&str; 5] = [
    "baseProfileName",
    "defaultAction",
    "defaultErrno",
    "defaultErrnoRet",
    "syscalls",
];

pub fn import(inputs: &mut Inputs, path: &Path, options: &Options) -> Result<Converted<Policy>> {
    let mut parser = Parser::default();
    let documents = parser.documents(&inputs.read(path)?)?;
    let mut notes = Vec::new();
    // The profile, then its bases, each with the words that lead a rule's place in messages.
    let profiles = match &documents[..] {
        [only] if only.get("kind").is_none() => {
            ensure!(
                options.profile.is_none() && options.base.is_none(),
                "--profile and --base are for a Kubernetes SeccompProfile, which this is not"
            );
            vec![(String::new(), bare_profile(only, &mut notes)?)]
        }
        _ => Resources::new(inputs, parser, path, documents)?.profiles(options, &mut notes)?,
    };
    let mut reader = Reader {
        options,
        names: Names::new(options.unknown),
        solver: Solver::default(),
        notes,
    };
    let rules = reader.read(&profiles)?;
    reader.notes.extend(reader.names.notes());
    rules.into_policy(reader.notes)
}

fn bare_profile(document: &Value, notes: &mut Vec<String>) -> Result<Profile> {
    let profile: Profile = if document.get("ociVersion").is_some() {
        let seccomp = document
            .pointer("/linux/seccomp")
            .filter(|value| !value.is_null());
        let seccomp = seccomp.context("this runtime configuration has no linux.seccomp")?;
        let mut profile: Profile = typed(seccomp).context("linux.seccomp")?;
        notes.extend(profile.restrict_to(Target::Runtime));
        profile
    } else {
        typed(document).context("not a valid seccomp profile")?
    };
    ensure!(
        profile.base_profile_name.is_none(),
        "baseProfileName belongs in the spec of a Kubernetes SeccompProfile"
    );
    Ok(profile)
}

struct Reader<'a> {
    options: &'a Options,
    names: Names,
    solver: Solver,
    notes: Vec<String>,
}

impl Reader<'_> {
    fn read(&mut self, profiles: &[(String, Profile)]) -> Result<Rules> {
        let (_, first) = &profiles[0];
        let default = (
            first.default_action,
            first.default_errno_ret,
            &first.default_errno,
        );
        let mut rules = Rules::new(self.outcome(default).context("defaultAction")?);
        let mut written = Vec::new();
        for (prefix, profile) in profiles.iter().rev() {
            self.check_other_keys(&profile.others)?;
            let own = profile.syscalls.iter().flatten().enumerate();
            written.extend(own.map(|(index, rule)| (prefix, index, rule)));
        }
        if profiles.len() > 1 {
            // As the operator joins a profile to its bases.
            written.sort_by_key(|(.., rule)| rule.action);
        }

        let mut of_default_action = BTreeSet::new();
        for (prefix, index, rule) in written {
            let origin: Rc<str> = format!("{prefix}syscalls[{index}]").into();
            if rule.action == first.default_action {
                of_default_action.insert(origin.clone());
            }
            let first_name = rule.name.iter().chain(rule.names.iter().flatten()).next();
            self.add(rule, &origin, &mut rules).with_context(|| {
                format!(
                    "{origin} (the rule for {:?})",
                    first_name.map_or("", String::as_str)
                )
            })?;
        }
        if profiles.len() > 1 {
            self.notes.extend(note_on_merging(&rules));
        }
        // A trap and the two kills have one outcome here, but are three actions to the runtimes.
        let repeats_default =
            |rule: &Rule| rule.outcome == rules.default && of_default_action.contains(&rule.origin);
        for (&call, list) in &mut rules.by_call {
            let note = arrange(&self.solver, name(call), list, repeats_default);
            self.notes.extend(note);
        }
        self.solver.check_limit()?;
        self.refuse_later_calls(&mut rules)?;
        Ok(rules)
    }

    /// runc takes the calls above a profile's highest for newer than the profile.
    fn refuse_later_calls(&mut self, rules: &mut Rules) -> Result<()> {
        let is_refusing = ![Outcome::Allow, Outcome::ENOSYS].contains(&rules.default);
        // runc cannot tell `read`, number 0, from no call.
        let highest = rules.by_call.keys().copied().max().filter(|&call| call > 0);
        let Some(highest) = highest.filter(|_| is_refusing && !self.names.has_newer()) else {
            return Ok(());
        };
        let later = Vec::from_iter(syscalls::all().filter(|&(call, _)| call > highest));
        for &(call, _) in &later {
            rules.push(call, Rule::new(ArgSet::new(), Outcome::ENOSYS, "runc"))?;
        }
        if !later.is_empty() {
            self.notes.push(format!(
                "as under runc, the calls above the profile's highest, {}, get ENOSYS ({}); they \
                 are no violations and are not reported",
                name(highest),
                later.len()
            ));
        }
        Ok(())
    }

    /// A misspelt `syscalls` must not pass for a comment.
    fn check_other_keys(&mut self, keys: &BTreeMap<String, Other>) -> Result<()> {
        let unknown = keys
            .iter()
            .filter(|(key, _)| !IDLE_KEYS.contains(&key.as_str()));
        for (earlier, (key, value)) in unknown.enumerate() {
            limits::check_unknown_key(key, earlier)?;
            if let Some(meant) = DECIDING_KEYS
                .iter()
                .find(|each| each.eq_ignore_ascii_case(key))
            {
                bail!("unknown key {key:?}, which only some runtimes take for {meant:?}");
            }
            ensure!(matches!(value, Other::Text(_)), "unknown key {key:?}");
            self.notes.push(format!("ignored the key {key:?}"));
        }
        Ok(())
    }

    fn add(
        &mut self,
        rule: &profile::ProfileRule,
        origin: &Rc<str>,
        rules: &mut Rules,
    ) -> Result<()> {
        self.notes.extend(self.options.host.assumptions(rule));
        if !self.options.host.takes(rule)? {
            return Ok(());
        }
        let single = rule.name.as_ref().filter(|name| !name.is_empty());
        let names = rule.names.as_deref().unwrap_or_default();
        ensure!(
            single.is_none() || names.is_empty(),
            "it has both \"name\" and \"names\""
        );
        let outcome = self.outcome((rule.action, rule.errno_ret, &rule.errno))?;
        let conditions = rule.args.iter().flatten().map(condition);
        let arg_sets = self.arg_sets(conditions.collect::<Result<_>>()?, outcome, origin);
        for name in single.into_iter().chain(names) {
            if is_tracer_name(name) {
                self.names.count(name)?;
                self.names.skip(name)?;
                continue;
            }
            let Some(call) = self.names.resolve(name)? else {
                continue;
            };
            for when in arg_sets.iter().cloned() {
                rules.push(call, Rule::new(when, outcome, origin.clone()))?;
            }
        }
        Ok(())
    }

    /// With two conditions on one argument, the specification wants all to hold, while runc and
    /// crun are content with any. The narrower reading is taken, unless it leaves the rule
    /// without meaning.
    fn arg_sets(&mut self, conditions: ArgSet, outcome: Outcome, origin: &str) -> Vec<ArgSet> {
        let count = |index| conditions.iter().filter(|each| each.index == index).count();
        if (0..6).all(|index| count(index) < 2) {
            vec![conditions]
        } else if outcome == Outcome::Allow && self.solver.is_satisfiable(&conditions) {
            self.notes.push(format!(
                "{origin} has two conditions on one argument; runc and crun allow the call when \
                 any condition holds, and the policy only when all do"
            ));
            vec![conditions]
        } else {
            self.notes.push(format!(
                "{origin} has two conditions on one argument; as in runc and crun, it applies \
                 when any condition holds"
            ));
            conditions.into_iter().map(|each| vec![each]).collect()
        }
    }

    fn outcome(&mut self, answer: (Action, Option<u64>, &Option<String>)) -> Result<Outcome> {
        match answer {
            (Action::Allow, ..) => Ok(Outcome::Allow),
            (Action::Log, ..) => {
                let note = "what SCMP_ACT_LOG lets through is allowed, and no longer logged";
                self.notes.push(note.into());
                Ok(Outcome::Allow)
            }
            // Podman prefers the name, as numbers differ between architectures.
            (Action::Errno, _, Some(word)) if !word.is_empty() => match parse_integer(word) {
                Some(number) => Outcome::errno(number),
                None => Ok(Outcome::Errno(parse_errno(word)?)),
            },
            (Action::Errno, number, _) => number.map_or(Ok(Outcome::EPERM), Outcome::errno),
            (Action::Kill | Action::KillThread, ..) => Ok(Outcome::Kill),
            (Action::Trap, ..) => {
                let note = "SCMP_ACT_TRAP counts as a kill: no SIGSYS handler gets to answer";
                self.notes.push(note.into());
                Ok(Outcome::Kill)
            }
            (Action::Trace | Action::Notify, ..) => bail!(
                "SCMP_ACT_TRACE and SCMP_ACT_NOTIFY leave the verdict to another process, which \
                 a policy cannot express"
            ),
        }
    }
}

fn condition(argument: &Argument) -> Result<Condition> {
    let &Argument { index, value, .. } = argument;
    ensure!(index < 6, "there is no argument {index}");
    Ok(match argument.op.op() {
        Some(op) => compare(index, op, value),
        None => masked(index, value, argument.value_two.unwrap_or(0)),
    })
}

/// Up to version 1.0 the operator lists a profile's rules beside those of its bases.
fn note_on_merging(rules: &Rules) -> Option<String> {
    let differ = |pair: &[Rule]| pair[0].outcome != pair[1].outcome || pair[0].when != pair[1].when;
    let calls = rules
        .by_call
        .iter()
        .filter(|(_, list)| list.windows(2).any(differ));
    let calls = listed(calls.map(|(&call, _)| call));
    (!calls.is_empty()).then(|| {
        format!(
            "joined the profiles as the operator does up to version 1.0; a later one merges each \
             call's rules into one of the mildest action, and may answer otherwise for: {calls}"
        )
    })
}

/// Puts one call's rules into the order in which they decide, and notes any contradiction.
fn arrange(
    solver: &Solver,
    call: &str,
    rules: &mut Vec<Rule>,
    repeats_default: impl Fn(&Rule) -> bool,
) -> Option<String> {
    let written = rules.clone();
    // The runtimes skip these, so they override nothing.
    rules.retain(|rule| !repeats_default(rule));
    match rules.iter().find(|rule| rule.when.is_empty()) {
        Some(first) => *rules = vec![first.clone()],
        // Among conditional rules libseccomp's order is that of its tree, not of the file.
        None => rules.sort_by_key(|rule| rule.outcome == Outcome::Allow),
    }
    rules.extend(written.iter().filter(|rule| repeats_default(rule)).cloned());

    rules.iter().find_map(|winner| {
        let loses = |rule: &&Rule| {
            rule.outcome != winner.outcome && solver.overlap(&rule.when, &winner.when)
        };
        let loser = written.iter().find(loses)?;
        Some(format!(
            "{call}: {} ({}) and {} ({}) disagree; where both match, the former decides",
            winner.origin, winner.outcome, loser.origin, loser.outcome
        ))
    })
}
