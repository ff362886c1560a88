//! `RestrictAddressFamilies=`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use syscomb_policy::{Condition, MAX_CONDITIONS, Op, Width};

use super::unit::Setting;
use crate::constants;
use crate::rules::arg_set::{ArgSet, compare};

#[derive(Default)]
pub(super) struct Families {
    is_allow_list: bool,
    /// None until a line begins a list, as the line after "none" does too.
    members: Option<BTreeSet<u64>>,
}

impl Families {
    pub fn read(&mut self, setting: &Setting) -> Result<()> {
        if let "" | "none" = setting.value {
            (self.is_allow_list, self.members) = (setting.value == "none", None);
            return Ok(());
        }
        let (refuses, words) = setting.list();
        if self.members.is_none() {
            self.is_allow_list = !refuses;
        }
        let members = self.members.get_or_insert_default();
        for word in words {
            let family =
                family(word).with_context(|| format!("unknown address family {word:?}"))?;
            if refuses != self.is_allow_list {
                members.insert(family);
            } else {
                members.remove(&family);
            }
        }
        Ok(())
    }

    /// The arguments for which `socket` is refused.
    pub fn refused(&self) -> Vec<ArgSet> {
        let members = Vec::from_iter(self.members.iter().flatten().copied());
        if self.is_allow_list {
            // systemd never allows AF_UNSPEC.
            let members = members.into_iter().filter(|&family| family != 0);
            return vec![members.map(|family| compare(0, Op::Ne, family)).collect()];
        }
        // The kernel reads an int, so the upper half must not make a difference.
        let as_int = |op, family| Condition {
            width: Width::Bits32,
            ..compare(0, op, family)
        };
        // "None of these" takes a condition for each, and the gaps between ranges take two.
        let arg_set = |family| match members.len() {
            ..=MAX_CONDITIONS => vec![as_int(Op::Eq, family)],
            _ => vec![as_int(Op::Ge, family), as_int(Op::Le, family)],
        };
        members.iter().copied().map(arg_set).collect()
    }
}

fn family(word: &str) -> Option<u64> {
    let name = word.trim_matches(['"', '\'']).to_ascii_uppercase();
    let name = name.replace("DECNET", "DECnet");
    constants::lookup(&name).filter(|_| name.starts_with("AF_") && name != "AF_MAX")
}
