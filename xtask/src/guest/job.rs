//! What the guest is to run, in the form that its init reads.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use memchr::memmem;

use crate::cargo;
use crate::user::{self, Environment};

pub struct Job {
    pub command: Vec<OsString>,
    pub directory: PathBuf,
    pub environment: Environment,
    pub as_root: bool,
    pub time_limit: Duration,
}

impl Job {
    fn words(&self) -> Vec<OsString> {
        let launcher = ["chroot", ".", "/usr/bin/env", "-i", "-C"];
        let mut words = Vec::from(launcher.map(OsString::from));
        words.extend([self.directory.clone().into(), "HOME=/tmp".into()]);
        for (name, value) in &self.environment {
            words.push([name.as_os_str(), value].join(OsStr::new("=")));
        }
        let (uid, gid) = if self.as_root {
            (0, 0)
        } else {
            user::ordinary_ids()
        };
        let switch = format!("/usr/bin/setpriv --reuid {uid} --regid {gid} --clear-groups --");
        words.extend(switch.split(' ').map(OsString::from));
        words.extend(self.command.iter().cloned());
        words
    }

    /// A shell script, which starts in the host's root.
    pub(super) fn script(&self) -> Vec<u8> {
        let mut script = b"exec".to_vec();
        for word in self.words() {
            let pieces: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
            script.extend([b" '", &pieces.join(&br"'\''"[..])[..], b"'"].concat());
        }
        script
    }

    /// The entries of the host's `/tmp`, one a line, that the guest's own must not
    /// hide: those that the job mentions or that hold the checkout or its build.
    pub(super) fn kept_in_tmp(&self) -> Result<Vec<u8>> {
        let mut words = self.words();
        words.extend([cargo::workspace().into(), cargo::target_directory()?.into()]);
        let mut list = Vec::new();
        for entry in fs::read_dir("/tmp")? {
            let entry = entry?;
            let path = entry.path().into_os_string();
            if words.iter().any(|word| mentions(word, &path)) && !entry.file_type()?.is_symlink() {
                list.extend(entry.file_name().as_bytes());
                list.push(b'\n');
            }
        }
        Ok(list)
    }
}

fn mentions(word: &OsStr, path: &OsStr) -> bool {
    let continues_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let word = word.as_bytes();
    memmem::find_iter(word, path.as_bytes())
        .any(|start| !word.get(start + path.len()).is_some_and(continues_name))
}
