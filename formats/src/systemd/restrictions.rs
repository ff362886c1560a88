//! The other settings that systemd enforces with seccomp filters.

use std::collections::BTreeSet;

use ::syscalls::Sysno::{self, *};
use anyhow::{Context, Result};
use syscomb_policy::{Condition, Group, Op, Width};

use super::unit::Setting;
use crate::constants;
use crate::rules::region::{Region, any_bit, compare, masked};
use crate::rules::{Outcome, Rule};

const NAMESPACES: [(&str, i32); 8] = [
    ("cgroup", libc::CLONE_NEWCGROUP),
    ("ipc", libc::CLONE_NEWIPC),
    ("mnt", libc::CLONE_NEWNS),
    ("net", libc::CLONE_NEWNET),
    ("pid", libc::CLONE_NEWPID),
    ("time", libc::CLONE_NEWTIME),
    ("user", libc::CLONE_NEWUSER),
    ("uts", libc::CLONE_NEWUTS),
];

const PER_LINUX32: u64 = 8;

/// A call, the arguments for which it is refused, and how.
type Refusal = (u32, Region, Outcome);

#[derive(Default)]
pub(super) struct Restrictions {
    switched_on: BTreeSet<String>,
    /// Whether it is an allow list, and its members.
    families: Option<(bool, BTreeSet<u64>)>,
    /// The flags of those that stay allowed.
    namespaces: Option<u64>,
    personality: u64,
}

impl Restrictions {
    pub fn read(&mut self, setting: &Setting) -> Result<()> {
        match (setting.key.as_str(), setting.value.as_str()) {
            ("RestrictAddressFamilies", "") => self.families = None,
            ("RestrictAddressFamilies", "none") => self.families = Some((true, BTreeSet::new())),
            ("RestrictAddressFamilies", _) => self.merge_families(setting)?,
            ("RestrictNamespaces", "") => self.namespaces = None,
            ("RestrictNamespaces", _) => self.namespaces = Some(self.merged_namespaces(setting)?),
            ("Personality", name) => self.personality = if name == "x86" { PER_LINUX32 } else { 0 },
            (key, value) if self.switch(key).is_some() => {
                let is_on = match (key, value.split(':').next()) {
                    ("ProtectHostname", Some("private")) => Some(false),
                    ("ProtectHostname", Some("yes")) => Some(true),
                    _ => setting.boolean(),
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

    fn merge_families(&mut self, setting: &Setting) -> Result<()> {
        let (refuses, words) = setting.list();
        let (is_allow_list, members) = self.families.get_or_insert((!refuses, BTreeSet::new()));
        for word in words {
            let name = word.trim_matches(['"', '\'']).to_ascii_uppercase();
            let name = name.replace("DECNET", "DECnet");
            let family = constants::lookup(&name).filter(|_| name.starts_with("AF_"));
            let family = family.with_context(|| format!("unknown address family {word:?}"))?;
            if refuses != *is_allow_list {
                members.insert(family);
            } else {
                members.remove(&family);
            }
        }
        Ok(())
    }

    fn merged_namespaces(&self, setting: &Setting) -> Result<u64> {
        if let Some(refuses_all) = setting.boolean() {
            return Ok(if refuses_all { 0 } else { all_namespaces() });
        }
        let (refuses, words) = setting.list();
        let mut flags = 0;
        for word in words {
            let found = NAMESPACES.iter().find(|(name, _)| *name == word);
            flags |= found
                .with_context(|| format!("unknown namespace {word:?}"))?
                .1 as u64;
        }
        Ok(match refuses {
            true => self.namespaces.unwrap_or(all_namespaces()) & !flags,
            false => self.namespaces.unwrap_or(0) | flags,
        })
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
                .map(|call| (call, Region::new(), Outcome::EPERM))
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
        let Some((is_allow_list, members)) = &self.families else {
            return Vec::new();
        };
        let regions = if *is_allow_list {
            // systemd never allows AF_UNSPEC.
            let members = members.iter().filter(|&&family| family != 0);
            vec![members.map(|&family| compare(0, Op::Ne, family)).collect()]
        } else {
            // The kernel reads an int, so the upper half must not make a difference.
            let is = |&family| Condition {
                width: Width::Bits32,
                ..Condition::equals(0, family)
            };
            Vec::from_iter(members.iter().map(|family| vec![is(family)]))
        };
        let unsupported = Outcome::Errno(libc::EAFNOSUPPORT as u16);
        regions
            .into_iter()
            .map(|region| (socket as u32, region, unsupported))
            .collect()
    }

    fn namespace_refusals(&self) -> Vec<Refusal> {
        let refused = self
            .namespaces
            .map_or(0, |allowed| all_namespaces() & !allowed);
        if refused == 0 {
            return Vec::new();
        }
        let mut refusals = vec![
            deny(unshare, [any_bit(0, refused)]),
            deny(clone, [any_bit(0, refused)]),
            // Its flags are behind a pointer, where no filter can look.
            (clone3 as u32, Region::new(), Outcome::ENOSYS),
        ];
        if refused == all_namespaces() {
            refusals.push(deny(setns, []));
        } else {
            refusals.push(deny(setns, [Condition::equals(1, 0)]));
            refusals.push(deny(setns, [any_bit(1, refused)]));
        }
        refusals
    }
}

fn all_namespaces() -> u64 {
    NAMESPACES.iter().map(|&(_, flag)| flag as u64).sum()
}

fn deny(call: Sysno, when: impl Into<Region>) -> Refusal {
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
        (openat2 as u32, Region::new(), Outcome::ENOSYS),
    ];
    [&second[..], &third, &opens].concat()
}
