//! A profile's rules, as libseccomp combines them when runc or crun hands them over.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use syscomb_policy::{Condition, Policy, parse_errno};

use super::profile::{self, Action, Argument, Profile, documents, typed};
use super::{Options, kubernetes};
use crate::files::read_text;
use crate::names::{Names, name};
use crate::rules::region::{Region, compare, masked, overlap};
use crate::rules::{Outcome, Rule, Rules};
use crate::{Converted, Files, parse_integer};

/// The keys of a profile that change no verdict on x86-64.
const IDLE_KEYS: [&str; 6] = [
    "archMap",
    "disabled",
    "flags",
    "listenerMetadata",
    "listenerPath",
    "state",
];

pub fn import(files: &dyn Files, path: &Path, options: &Options) -> Result<Converted<Policy>> {
    let documents = documents(&read_text(files, path)?)?;
    let mut notes = Vec::new();
    // The profile, then its bases, each with the words that lead a rule's place in messages.
    let profiles = match &documents[..] {
        [only] if only.get("kind").is_none() => {
            ensure!(
                options.profile.is_none() && options.base.is_none(),
                "--profile and --base are for a Kubernetes SeccompProfile, which this is not"
            );
            vec![(String::new(), bare_profile(only)?)]
        }
        _ => kubernetes::profiles(files, path, &documents, options, &mut notes)?,
    };
    let mut reader = Reader {
        options,
        names: Names::new(options.unknown),
        notes,
    };
    let rules = reader.read(&profiles)?;
    reader.notes.extend(reader.names.notes());
    rules.into_policy(reader.notes)
}

fn bare_profile(document: &Value) -> Result<Profile> {
    let profile: Profile = if document.get("ociVersion").is_some() {
        let seccomp = document
            .pointer("/linux/seccomp")
            .filter(|value| !value.is_null());
        typed(seccomp.context("this runtime configuration has no linux.seccomp")?)
            .context("linux.seccomp")?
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
        let mut of_default_action = BTreeSet::new();
        for (prefix, profile) in profiles {
            self.check_other_keys(&profile.others)?;
            for (index, rule) in profile.syscalls.iter().flatten().enumerate() {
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
        }
        // A trap and the two kills have one outcome here, but are three actions to the runtimes.
        let repeats_default =
            |rule: &Rule| rule.outcome == rules.default && of_default_action.contains(&rule.origin);
        for (&call, list) in &mut rules.by_call {
            if profiles.len() > 1 {
                // The operator promises no order for a union, so the strictest one is taken.
                list.sort_by_key(|rule| rule.outcome == Outcome::Allow);
            }
            self.notes
                .extend(arrange(name(call), list, repeats_default));
        }
        Ok(rules)
    }

    /// A misspelt `syscalls` must not pass for a comment.
    fn check_other_keys(&mut self, keys: &BTreeMap<String, Value>) -> Result<()> {
        for (key, value) in keys {
            if !IDLE_KEYS.contains(&key.as_str()) {
                ensure!(value.is_string(), "unknown key {key:?}");
                self.notes.push(format!("ignored the key {key:?}"));
            }
        }
        Ok(())
    }

    fn add(&mut self, rule: &profile::Rule, origin: &Rc<str>, rules: &mut Rules) -> Result<()> {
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
        let regions = self.regions(conditions.collect::<Result<_>>()?, outcome, origin);
        for name in single.into_iter().chain(names) {
            let Some(call) = self.names.resolve(name)? else {
                continue;
            };
            for when in regions.iter().cloned() {
                rules.push(call, Rule::new(when, outcome, origin.clone()))?;
            }
        }
        Ok(())
    }

    /// With two conditions on one argument, the specification wants all to hold, while runc and
    /// crun are content with any. Neither reading may be widened.
    fn regions(&mut self, conditions: Region, outcome: Outcome, origin: &str) -> Vec<Region> {
        let count = |index| conditions.iter().filter(|each| each.index == index).count();
        if (0..6).all(|index| count(index) < 2) {
            vec![conditions]
        } else if outcome == Outcome::Allow {
            self.notes.push(format!(
                "{origin} has two conditions on one argument; runc and crun allow the call when \
                 any condition holds, and the policy only when all do"
            ));
            vec![conditions]
        } else {
            self.notes.push(format!(
                "{origin} has two conditions on one argument; as in runc and crun, the call is \
                 refused when any condition holds"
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

/// Puts one call's rules into the order in which they decide, and notes any contradiction.
fn arrange(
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
        let loses =
            |rule: &&Rule| rule.outcome != winner.outcome && overlap(&rule.when, &winner.when);
        let loser = written.iter().find(loses)?;
        Some(format!(
            "{call}: {} ({}) and {} ({}) disagree; where both match, the former decides",
            winner.origin, winner.outcome, loser.origin, loser.outcome
        ))
    })
}
