//! The other settings that systemd enforces with seccomp filters.

use std::collections::BTreeSet;

use ::syscalls::Sysno::{self, *};
use anyhow::{Context, Result};
use syscomb_policy::{Condition, Group, Op};

use super::families::Families;
use super::namespaces::Namespaces;
use super::unit::{Setting, boolean};
use crate::rules::arg_set::{ArgSet, any_bit, compare, masked};
use crate::rules::{Outcome, Rule};

const PER_LINUX32: u64 = 8;

/// A call, the arguments for which it is refused, and how.
type Refusal = (u32, ArgSet, Outcome);

#[derive(Default)]
pub(super) struct Restrictions {
    switched_on: BTreeSet<String>,
    families: Families,
    namespaces: Namespaces,
    personality: u64,
}

impl Restrictions {
    pub fn read(&mut self, setting: &Setting) -> Result<()> {
        match (setting.key, setting.value) {
            ("RestrictAddressFamilies", _) => self.families.read(setting)?,
            ("RestrictNamespaces", _) => self.namespaces.read(setting)?,
            ("Personality", "x86") => self.personality = PER_LINUX32,
            ("Personality", "x86-64" | "") => self.personality = 0,
            (key, value) if self.switch(key).is_some() => {
                let is_on = match (key, value.split(':').next()) {
                    ("ProtectHostname", Some("private")) => Some(false),
                    ("ProtectHostname", Some(mode)) => boolean(mode),
                    _ => boolean(value),
                };
                if is_on.with_context(|| format!("{value:?} is neither yes nor no"))? {
                    self.switched_on.insert(key.to_owned());
                } else {
                    self.switched_on.remove(key);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn note(&self) -> Option<String> {
        self.namespaces.note()
    }

    pub fn refusals(&self) -> Vec<(u32, Rule)> {
        let switches = self.switched_on.iter();
        let switches = switches.filter_map(|key| Some((key.as_str(), self.switch(key)?)));
        let lists = [
            ("RestrictAddressFamilies", self.family_refusals()),
            ("RestrictNamespaces", self.namespace_refusals()),
        ];
        let rules = switches.chain(lists).flat_map(|(key, refusals)| {
            refusals
                .into_iter()
                .map(move |(call, when, outcome)| (call, Rule::new(when, outcome, key)))
        });
        rules.collect()
    }

    /// What `key` refuses when it is on, if it is a setting of that kind.
    fn switch(&self, key: &str) -> Option<Vec<Refusal>> {
        let group = |group: Group| {
            let calls = group.calls().into_iter();
            calls
                .map(|call| (call, ArgSet::new(), Outcome::EPERM))
                .collect()
        };
        let (executable, writable) = (libc::PROT_EXEC as u64, libc::PROT_WRITE as u64);
        Some(match key {
            "PrivateDevices" => group(Group::RawIo),
            "ProtectClock" => group(Group::Clock),
            "ProtectKernelModules" => group(Group::Module),
            "ProtectKernelLogs" => vec![deny(syslog, [])],
            "ProtectKernelTunables" => vec![deny(_sysctl, [])],
            "ProtectHostname" => vec![deny(sethostname, []), deny(setdomainname, [])],
            "LockPersonality" => vec![deny(personality, [compare(0, Op::Ne, self.personality)])],
            "MemoryDenyWriteExecute" => vec![
                deny(mmap, [masked(2, executable | writable, u64::MAX)]),
                deny(mprotect, [any_bit(2, executable)]),
                deny(pkey_mprotect, [any_bit(2, executable)]),
                deny(shmat, [any_bit(2, libc::SHM_EXEC as u64)]),
            ],
            "RestrictRealtime" => {
                let others = [libc::SCHED_OTHER, libc::SCHED_BATCH, libc::SCHED_IDLE];
                vec![deny(
                    sched_setscheduler,
                    others.map(|other| compare(1, Op::Ne, other as u64)),
                )]
            }
            "RestrictSUIDSGID" | "DynamicUser" => set_id_refusals(),
            _ => return None,
        })
    }

    fn family_refusals(&self) -> Vec<Refusal> {
        let unsupported = Outcome::Errno(libc::EAFNOSUPPORT as u16);
        let arg_sets = self.families.refused().into_iter();
        arg_sets
            .map(|arg_set| (socket as u32, arg_set, unsupported))
            .collect()
    }

    fn namespace_refusals(&self) -> Vec<Refusal> {
        let refused = self.namespaces.refused();
        if refused == 0 {
            return Vec::new();
        }
        let mut refusals = vec![
            deny(unshare, [any_bit(0, refused)]),
            deny(clone, [any_bit(0, refused)]),
            // Its flags are behind a pointer, where no filter can look.
            (clone3 as u32, ArgSet::new(), Outcome::ENOSYS),
        ];
        if self.namespaces.refuses_setns() {
            refusals.push(deny(setns, []));
        } else {
            refusals.push(deny(setns, [Condition::equals(1, 0)]));
            refusals.push(deny(setns, [any_bit(1, refused)]));
        }
        refusals
    }
}

fn deny(call: Sysno, when: impl Into<ArgSet>) -> Refusal {
    (call as u32, when.into(), Outcome::EPERM)
}

fn set_id_refusals() -> Vec<Refusal> {
    let sets_id = |index| any_bit(index, (libc::S_ISUID | libc::S_ISGID).into());
    let creates = |index| any_bit(index, libc::O_CREAT as u64);
    let second = [chmod, creat, fchmod, mkdir, mknod].map(|call| deny(call, [sets_id(1)]));
    let third = [fchmodat, fchmodat2, mkdirat, mknodat].map(|call| deny(call, [sets_id(2)]));
    let opens = [
        deny(open, [creates(1), sets_id(2)]),
        deny(openat, [creates(2), sets_id(3)]),
        (openat2 as u32, ArgSet::new(), Outcome::ENOSYS),
    ];
    [&second[..], &third, &opens].concat()
}
