//! What the importers' targets share.

#![forbid(unsafe_code)]

use std::io;
use std::path::{Path, PathBuf};

use syscomb_formats::{Converted, Files};
use syscomb_policy::Policy;

pub const MAIN: &str = "/main";

/// Up to its first form feed the input is the main file, and after it every other file.
pub struct Input<'a>(pub &'a [u8]);

impl Files for Input<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut parts = self.0.splitn(2, |&byte| byte == 0x0c);
        let part = parts.nth(usize::from(path != MAIN));
        Ok(part.unwrap_or_default().to_vec())
    }

    fn is_file(&self, _: &Path) -> bool {
        true
    }

    fn list(&self, _: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(vec!["/other.conf".into(), "/other.yaml".into()])
    }
}

pub fn assert_round_trips(policy: &Policy) {
    let again = Policy::from_json(policy.to_json().as_bytes()).expect("what we write, we read");
    assert_eq!(again.states(), policy.states());
}

pub fn assert_loads<E>(imported: Result<Converted<Policy>, E>) {
    if let Ok(imported) = imported {
        assert_round_trips(&imported.result);
    }
}
