//! `SystemCallFilter=` and `SystemCallErrorNumber=`.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use syscomb_policy::{Group, Version, parse_errno, syscalls};

use super::unit::Setting;
use crate::names::{Names, listed};
use crate::parse_integer;
use crate::rules::{Outcome, Rule, Rules};

pub(super) const KEY: &str = "SystemCallFilter";

#[derive(Default)]
pub(super) struct Filter {
    /// The first line after a reset decides.
    is_allow_list: Option<bool>,
    /// The calls on the list, some with a refusal of their own.
    members: BTreeMap<u32, Option<Outcome>>,
    error: Option<Outcome>,
}

impl Filter {
    pub fn read(&mut self, setting: &Setting, names: &mut Names) -> Result<()> {
        match (setting.key, setting.value) {
            (KEY, "") => (self.is_allow_list, self.members) = (None, BTreeMap::new()),
            (KEY, _) => self.merge(setting, names)?,
            ("SystemCallErrorNumber", "") => self.error = None,
            ("SystemCallErrorNumber", word) => self.error = Some(refusal(word)?),
            _ => {}
        }
        Ok(())
    }

    fn merge(&mut self, setting: &Setting, names: &mut Names) -> Result<()> {
        let (refuses, words) = setting.list();
        if self.is_allow_list.is_none() && !refuses {
            let implied = Group::Default.calls().into_iter();
            self.members.extend(implied.map(|call| (call, None)));
        }
        let is_allow_list = *self.is_allow_list.get_or_insert(!refuses);
        for word in words {
            let (name, own) = match word.split_once(':') {
                Some((name, errno)) if refuses => (name, Some(refusal(errno)?)),
                Some(_) => bail!("{word:?}: only a list that begins with \"~\" takes an errno"),
                None => (word, None),
            };
            for call in calls(name, names)? {
                if refuses != is_allow_list || own.is_some() {
                    self.members.insert(call, own);
                } else {
                    self.members.remove(&call);
                }
            }
        }
        Ok(())
    }

    pub fn is_set(&self) -> bool {
        self.is_allow_list.is_some()
    }

    pub fn rules(&self) -> Result<Rules> {
        let error = self.error.unwrap_or(Outcome::Kill);
        let (on_list, default) = match self.is_allow_list {
            Some(true) => (Outcome::Allow, error),
            _ => (error, Outcome::Allow),
        };
        let mut rules = Rules::new(default);
        for (&call, own) in &self.members {
            rules.push(call, Rule::new(Vec::new(), own.unwrap_or(on_list), KEY))?;
        }
        Ok(rules)
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = vec!["groups hold the calls that they have in systemd 252".to_owned()];
        if self.is_allow_list != Some(true) {
            let mut newer: Vec<_> = syscalls::all().map(|(number, _)| number).collect();
            let known = [Group::Known, Group::Privileged, Group::Default]
                .map(Group::calls)
                .concat();
            newer.retain(|call| !known.contains(call) && !self.members.contains_key(call));
            notes.push(format!(
                "the unit has no allow list, so it allows these, which a later systemd may have \
                 in a refused group: {}",
                listed(newer)
            ));
        }
        notes
    }
}

fn calls(name: &str, names: &mut Names) -> Result<Vec<u32>> {
    if !name.starts_with('@') {
        return Ok(Vec::from_iter(names.resolve(name)?));
    }
    names.count(name)?;
    // Leaving an unknown group out of a deny list would widen it, so that is never skipped.
    let group = Group::parse(name, Version::One)?;
    ensure!(
        group != Group::Exec && group.as_str() == name,
        "systemd has no group {name:?}"
    );
    Ok(group.calls())
}

fn refusal(word: &str) -> Result<Outcome> {
    match parse_integer(word) {
        Some(number) => Outcome::errno(number),
        None if word == "kill" => Ok(Outcome::Kill),
        None => Ok(Outcome::Errno(parse_errno(word)?)),
    }
}
