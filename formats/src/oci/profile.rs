//! A profile as its file spells it. Go writes an empty list as `null`, hence all the options.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use syscomb_policy::Op;

/// Who reads a profile, when it is not Docker or Podman.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Runtime,
    /// Its numbers are signed, and it has no `defaultErrnoRet`.
    Kubernetes,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a seccomp profile")]
pub(super) struct Profile {
    pub default_action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_errno_ret: Option<u64>,
    #[serde(skip_serializing)]
    pub default_errno: Option<String>,
    #[serde(skip_serializing)]
    pub base_profile_name: Option<String>,
    pub architectures: Option<Vec<String>>,
    pub syscalls: Option<Vec<ProfileRule>>,
    #[serde(flatten, skip_serializing)]
    pub others: BTreeMap<String, Other>,
}

/// The value of a key that changes no verdict, or is unknown.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Other {
    Text(#[expect(dead_code, reason = "only the type matters")] String),
    NotText(IgnoredAny),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a rule")]
pub(super) struct ProfileRule {
    #[serde(skip_serializing)]
    pub name: Option<String>,
    pub names: Option<Vec<String>>,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errno_ret: Option<u64>,
    #[serde(skip_serializing)]
    pub errno: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<Argument>>,
    #[serde(skip_serializing)]
    pub includes: Option<Filter>,
    #[serde(skip_serializing)]
    pub excludes: Option<Filter>,
    #[serde(skip_serializing, rename = "comment")]
    pub _comment: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a condition"
)]
pub(super) struct Argument {
    pub index: u8,
    /// The mask, under `MASKED_EQ`.
    #[serde(default)]
    pub value: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_two: Option<u64>,
    pub op: Comparison,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Filter {
    pub arches: Option<Vec<String>>,
    pub caps: Option<Vec<String>>,
    pub min_kernel: Option<String>,
}

/// In order of name, by which the operator sorts rules.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Action {
    #[serde(rename = "SCMP_ACT_ALLOW")]
    Allow,
    #[default]
    #[serde(rename = "SCMP_ACT_ERRNO")]
    Errno,
    #[serde(rename = "SCMP_ACT_KILL_PROCESS")]
    Kill,
    #[serde(rename = "SCMP_ACT_KILL_THREAD", alias = "SCMP_ACT_KILL")]
    KillThread,
    #[serde(rename = "SCMP_ACT_LOG")]
    Log,
    #[serde(rename = "SCMP_ACT_NOTIFY")]
    Notify,
    #[serde(rename = "SCMP_ACT_TRACE")]
    Trace,
    #[serde(rename = "SCMP_ACT_TRAP")]
    Trap,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Comparison {
    #[serde(rename = "SCMP_CMP_EQ")]
    Eq,
    #[serde(rename = "SCMP_CMP_NE")]
    Ne,
    #[serde(rename = "SCMP_CMP_LT")]
    Lt,
    #[serde(rename = "SCMP_CMP_LE")]
    Le,
    #[serde(rename = "SCMP_CMP_GT")]
    Gt,
    #[serde(rename = "SCMP_CMP_GE")]
    Ge,
    #[serde(rename = "SCMP_CMP_MASKED_EQ")]
    MaskedEq,
}

impl Profile {
    /// Drops the keys that `reader` does not know, and returns a note on them.
    pub fn restrict_to(&mut self, reader: Target) -> Option<String> {
        let is_operator = reader == Target::Kubernetes;
        let mut dropped = BTreeSet::new();
        let mut note = |key, was_set: bool| dropped.extend(was_set.then_some(key));
        note("defaultErrno", self.default_errno.take().is_some());
        let errno = self.default_errno_ret.take_if(|_| is_operator);
        note("defaultErrnoRet", errno.is_some());
        for rule in self.syscalls.iter_mut().flatten() {
            note("name", rule.name.take().is_some());
            note("errno", rule.errno.take().is_some());
            note("includes", rule.includes.take().is_some());
            note("excludes", rule.excludes.take().is_some());
            // The operator cannot tell 0 from a missing key.
            rule.errno_ret.take_if(|errno| is_operator && *errno == 0);
        }
        let reader = if is_operator {
            "the operator"
        } else {
            "a runtime"
        };
        let keys = Vec::from_iter(dropped).join(", ");
        (!keys.is_empty()).then(|| format!("ignored these keys, as {reader} does: {keys}"))
    }
}

impl ProfileRule {
    /// It allows, unless there is an `errno`.
    pub fn new(names: Vec<&str>, errno: Option<u16>, args: Vec<Argument>) -> Self {
        Self {
            names: Some(names.into_iter().map(String::from).collect()),
            action: errno.map_or(Action::Allow, |_| Action::Errno),
            errno_ret: errno.map(u64::from),
            args: Some(args).filter(|args| !args.is_empty()),
            ..Self::default()
        }
    }
}

impl Comparison {
    pub fn of(op: Op) -> Self {
        match op {
            Op::Eq => Self::Eq,
            Op::Ne => Self::Ne,
            Op::Lt => Self::Lt,
            Op::Le => Self::Le,
            Op::Gt => Self::Gt,
            Op::Ge => Self::Ge,
        }
    }

    /// None for `MASKED_EQ`.
    pub fn op(self) -> Option<Op> {
        Op::ALL.into_iter().find(|&op| Self::of(op) == self)
    }
}
