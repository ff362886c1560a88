//! Who runs the tests, and what of the caller's environment they get.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use nix::unistd::{getegid, geteuid};

pub type Environment = BTreeMap<OsString, OsString>;

const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    geteuid().is_root()
}

/// The uid and gid of the caller or, in root's place, of nobody.
pub fn ordinary_ids() -> (u32, u32) {
    if is_root() {
        (NOBODY, NOBODY)
    } else {
        (geteuid().as_raw(), getegid().as_raw())
    }
}

pub fn passed_on_variables() -> Environment {
    let wanted = |name: &str| {
        ["PATH", "LANG", "TERM"].contains(&name)
            || name.starts_with("SYSCOMB_")
            || name.starts_with("RUST_")
    };
    env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(wanted))
        .collect()
}
