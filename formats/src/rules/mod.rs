//! What every importer produces: for each call, rules of which the first that matches decides.

pub(crate) mod arg_set;
mod convert;
pub(crate) mod patterns;
mod solver;

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use syscomb_policy::{MAX_ERRNO, errno_name};

use crate::limits;
use arg_set::ArgSet;
pub(crate) use solver::Solver;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Allow,
    Errno(u16),
    /// The thread or the process is killed, or gets SIGSYS.
    Kill,
}

impl Outcome {
    pub const EPERM: Self = Self::Errno(libc::EPERM as u16);
    pub const ENOSYS: Self = Self::Errno(libc::ENOSYS as u16);

    pub fn errno(number: u64) -> Result<Self> {
        match u16::try_from(number) {
            Ok(0) => bail!("errno 0 fakes success, which a policy cannot express"),
            Ok(errno @ ..=MAX_ERRNO) => Ok(Self::Errno(errno)),
            _ => bail!("the errno {number} is not from 1 to {MAX_ERRNO}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Allow => f.write_str("allow"),
            Self::Kill => f.write_str("kill"),
            Self::Errno(errno) => match errno_name(errno) {
                Some(name) => f.write_str(name),
                None => write!(f, "errno {errno}"),
            },
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub when: ArgSet,
    pub outcome: Outcome,
    /// Where the source has this rule.
    pub origin: Rc<str>,
}

impl Rule {
    pub fn new(when: ArgSet, outcome: Outcome, origin: impl Into<Rc<str>>) -> Self {
        let origin = origin.into();
        Self {
            when,
            outcome,
            origin,
        }
    }
}

pub(crate) struct Rules {
    /// For a call that no rule matches.
    pub default: Outcome,
    pub by_call: BTreeMap<u32, Vec<Rule>>,
    pushed: usize,
}

impl Rules {
    pub fn new(default: Outcome) -> Self {
        Self {
            default,
            by_call: BTreeMap::new(),
            pushed: 0,
        }
    }

    pub fn push(&mut self, call: u32, rule: Rule) -> Result<()> {
        self.pushed += 1;
        ensure!(
            self.pushed <= limits::RULES,
            "more rules than the limit of {}",
            limits::RULES
        );
        let rules = self.by_call.entry(call).or_default();
        ensure!(
            rules.len() < limits::RULES_OF_A_CALL,
            "{} has more rules than the limit of {}",
            crate::names::name(call),
            limits::RULES_OF_A_CALL
        );
        arg_set::check_length(&rule.when)?;
        rules.push(rule);
        Ok(())
    }
}
