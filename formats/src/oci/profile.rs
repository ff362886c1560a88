//! A profile as its file spells it. Go writes an empty list as `null`, hence all the options.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use syscomb_policy::Op;

/// Who reads an exported profile.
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
    pub syscalls: Option<Vec<Rule>>,
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a rule")]
pub(super) struct Rule {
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
    pub _comment: Option<Value>,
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

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Action {
    #[serde(rename = "SCMP_ACT_ALLOW")]
    Allow,
    #[serde(rename = "SCMP_ACT_LOG")]
    Log,
    #[default]
    #[serde(rename = "SCMP_ACT_ERRNO")]
    Errno,
    #[serde(rename = "SCMP_ACT_KILL_PROCESS")]
    Kill,
    #[serde(rename = "SCMP_ACT_KILL_THREAD", alias = "SCMP_ACT_KILL")]
    KillThread,
    #[serde(rename = "SCMP_ACT_TRAP")]
    Trap,
    #[serde(rename = "SCMP_ACT_TRACE")]
    Trace,
    #[serde(rename = "SCMP_ACT_NOTIFY")]
    Notify,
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

impl Rule {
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

/// The documents of a JSON or YAML file.
pub(super) fn documents(text: &str) -> Result<Vec<Value>> {
    match text.trim_start().chars().next() {
        None => bail!("the file is empty"),
        Some('{') => Ok(vec![serde_json::from_str(text).context("not valid JSON")?]),
        Some(_) => {
            // Kubernetes reads YAML 1.1, in which 0755 is octal.
            let options = serde_saphyr::options! {
                legacy_octal_numbers: true,
                with_snippet: false,
            };
            serde_saphyr::from_str_multiple_with_options(text, options).context("not valid YAML")
        }
    }
}

/// Errors give the path to the value at fault, such as `syscalls[3].args[0].op`.
pub(super) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(serde_path_to_error::deserialize(value)?)
}
