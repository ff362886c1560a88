//! Files in memory, and short ways to ask what a converted policy does.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use syscomb_formats::{Converted, Files, Inputs, Unknown, minijail, oci, systemd};
use syscomb_policy::{Policy, Verdict, syscalls};

pub type Imported = Result<Converted<Policy>>;

pub const MAIN: &str = "/here/main";
pub const EPERM: Verdict = Verdict::Errno(1);
pub const ENOSYS: Verdict = Verdict::Errno(38);

pub struct Memory(BTreeMap<PathBuf, Vec<u8>>);

impl Memory {
    pub fn new(main: impl AsRef<[u8]>) -> Self {
        Self(BTreeMap::new()).with(MAIN, main)
    }

    pub fn with(mut self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.0.insert(path.into(), bytes.as_ref().to_vec());
        self
    }

    pub fn oci(&self, options: &oci::Options) -> Imported {
        oci::import(&mut Inputs::new(self), MAIN.as_ref(), options)
    }

    pub fn systemd(&self) -> Imported {
        self.unit(MAIN, Unknown::Fail)
    }

    pub fn unit(&self, path: &str, unknown: Unknown) -> Imported {
        systemd::import(&mut Inputs::new(self), path.as_ref(), unknown)
    }

    pub fn minijail(&self, options: &minijail::Options) -> Imported {
        minijail::import(&mut Inputs::new(self), MAIN.as_ref(), options)
    }
}

impl Files for Memory {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0
            .get(path)
            .cloned()
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn is_file(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        let inside = self
            .0
            .keys()
            .filter(|path| path.parent() == Some(directory));
        Ok(inside.cloned().collect())
    }
}

pub fn from_oci(text: impl AsRef<[u8]>) -> Imported {
    Memory::new(text).oci(&oci::Options::default())
}

pub fn from_systemd(text: impl AsRef<[u8]>) -> Imported {
    Memory::new(text).systemd()
}

pub fn from_minijail(text: impl AsRef<[u8]>) -> Imported {
    Memory::new(text).minijail(&minijail::Options::default())
}

/// A policy of one state.
pub fn policy(entries: Value) -> Policy {
    let text = json!({"states": [{"id": 0, "syscalls": entries}]}).to_string();
    Policy::from_json(text.as_bytes()).unwrap()
}

/// The calls that are allowed, in order of name and without those that every policy allows.
pub fn allowed(imported: &Converted<Policy>) -> String {
    let table = &imported.result.compile().states[0].table;
    let own = table
        .numbers()
        .filter(|call| !syscalls::ALWAYS_ALLOWED.contains(call));
    let mut names = Vec::from_iter(own.filter_map(syscalls::name));
    names.sort();
    names.join(" ")
}

/// Each row is a call, its leading arguments and the verdict.
#[track_caller]
pub fn assert_verdicts(imported: &Converted<Policy>, rows: &[(&str, &[u64], Verdict)]) {
    let table = &imported.result.compile().states[0].table;
    for &(name, leading, expected) in rows {
        let mut args = [0; 6];
        args[..leading.len()].copy_from_slice(leading);
        let verdict = table.verdict(syscalls::parse(name).unwrap(), &args);
        assert_eq!(verdict, expected, "{name}{leading:x?}");
    }
}

#[track_caller]
pub fn assert_notes<T>(converted: &Converted<T>, text: &str) {
    let notes = &converted.notes;
    assert!(
        notes.iter().any(|note| note.contains(text)),
        "{text:?} is not in {notes:#?}"
    );
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, text: &str) {
    let Err(error) = result else {
        panic!("no error with {text:?}");
    };
    assert!(
        format!("{error:#}").contains(text),
        "{text:?} is not in: {error:#}"
    );
}
