//! `RestrictNamespaces=`. Versions differ on the time namespace, so what either refuses is refused.

use anyhow::{Context, Result};

use super::unit::{Setting, boolean};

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

const TIME: u64 = libc::CLONE_NEWTIME as u64;

/// The setting as systemd 252 reads it, and as the latest does.
pub(super) struct Namespaces([Reading; 2]);

struct Reading {
    /// What "no" allows, and what a deny list begins with.
    all: u64,
    allowed: Option<u64>,
}

impl Default for Namespaces {
    fn default() -> Self {
        Self([every() & !TIME, every()].map(|all| Reading { all, allowed: None }))
    }
}

impl Namespaces {
    pub fn read(&mut self, setting: &Setting) -> Result<()> {
        let (switch, (refuses, words)) = (boolean(setting.value), setting.list());
        let mut flags = 0;
        for word in words.filter(|_| switch.is_none()) {
            let found = NAMESPACES.iter().find(|(name, _)| *name == word);
            let (_, flag) = found.with_context(|| format!("unknown namespace {word:?}"))?;
            flags |= *flag as u64;
        }
        for Reading { all, allowed } in &mut self.0 {
            *allowed = match switch {
                None if setting.value.is_empty() => None,
                None if refuses => Some(allowed.unwrap_or(*all) & !flags),
                None => Some(allowed.unwrap_or(0) | flags),
                Some(true) => Some(0),
                Some(false) => Some(*all),
            };
        }
        Ok(())
    }

    pub fn refused(&self) -> u64 {
        self.0[0].refused() | self.0[1].refused()
    }

    /// Whatever its arguments.
    pub fn refuses_setns(&self) -> bool {
        self.0
            .iter()
            .any(|each| each.refused() & each.all == each.all)
    }

    pub fn note(&self) -> Option<String> {
        let note = "RestrictNamespaces= refuses the time namespace here, on which versions of \
                    systemd differ";
        (self.0[0].refused() != self.0[1].refused()).then(|| note.into())
    }
}

impl Reading {
    fn refused(&self) -> u64 {
        let restricting = self
            .allowed
            .filter(|allowed| allowed & self.all != self.all);
        restricting.map_or(0, |allowed| every() & !allowed)
    }
}

fn every() -> u64 {
    NAMESPACES.iter().map(|&(_, flag)| flag as u64).sum()
}
