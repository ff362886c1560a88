//! Numbered copies of the policies that `learn` replaces: `app.json.replaced-1`, and so on.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use super::new_file::NewFile;
use super::{attributes, directory_of};

const INFIX: &str = ".replaced-";
/// How many of the newest copies always stay.
const NEWEST: usize = 3;

/// Fails if [`keep`] would.
pub fn check_room(old: &File, path: &Path) -> io::Result<()> {
    in_either_place(path, |stem, _| {
        fill(old, stem)?;
        // The name may be too long.
        fs::exists(numbered(stem, u32::MAX.into())).map(drop)
    })
}

/// Copies `old`, which is the locked file at `path`.
pub fn keep(old: &File, path: &Path) -> io::Result<Copy> {
    in_either_place(path, |stem, is_beside| {
        let new = fill(old, stem)?;
        // Elsewhere, or where this fails, the copy stays private.
        if is_beside {
            let _ = attributes::copy(old, &new.file);
        }
        let mut numbers = numbers(stem)?;
        let number = numbers.last().map_or(1, |last| last.saturating_add(1));
        new.create(&numbered(stem, number))?;
        numbers.push(number);
        let all = numbers.into_iter().map(|number| numbered(stem, number));
        Ok(Copy { all: all.collect() })
    })
}

pub struct Copy {
    /// The earlier copies from the oldest on, and then this one.
    all: Vec<PathBuf>,
}

impl Copy {
    /// Removes earlier copies, and returns this one's path. A command that succeeded leaves only
    /// the newest. After any other, those and the next one stay as well: that next one is the
    /// policy which the last success wrote, however many failures follow.
    pub fn rotate(mut self, has_succeeded: bool) -> PathBuf {
        let oldest = if has_succeeded { 0 } else { NEWEST + 1 };
        let surplus = self.all.get(oldest..self.all.len().saturating_sub(NEWEST));
        for path in surplus.unwrap_or_default() {
            let _ = fs::remove_file(path);
        }
        self.all.pop().unwrap_or_default()
    }
}

/// Beside the policy, or else in the temporary directory. `action` gets the path that is to be
/// numbered, and whether it is the policy's.
fn in_either_place<T>(path: &Path, action: impl Fn(&Path, bool) -> io::Result<T>) -> io::Result<T> {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((geteuid().as_raw(), path));
    let elsewhere = env::temp_dir().join(format!("syscomb-policy-{hash:016x}.json"));
    let kept = action(path, true).or_else(|_| action(&elsewhere, false));
    kept.map_err(|cause| {
        io::Error::other(format!(
            "no copy of it can be kept, beside it or in {:?}: {cause}; set TMPDIR",
            env::temp_dir()
        ))
    })
}

fn fill(mut old: &File, stem: &Path) -> io::Result<NewFile> {
    let mut new = NewFile::new(directory_of(stem), 0o600)?;
    old.rewind()?;
    io::copy(&mut old, &mut new.file)?;
    Ok(new)
}

fn numbered(stem: &Path, number: u64) -> PathBuf {
    let mut path = OsString::from(stem);
    path.push(format!("{INFIX}{number}"));
    path.into()
}

/// Of the copies that exist, in order.
fn numbers(stem: &Path) -> io::Result<Vec<u64>> {
    let prefix = [
        stem.file_name().unwrap_or_default().as_bytes(),
        INFIX.as_bytes(),
    ]
    .concat();
    let number = |name: OsString| -> Option<u64> {
        let digits = name.as_bytes().strip_prefix(&prefix[..])?;
        str::from_utf8(digits).ok()?.parse().ok()
    };
    let entries = fs::read_dir(directory_of(stem))?.flatten();
    let mut numbers = Vec::from_iter(entries.filter_map(|entry| number(entry.file_name())));
    numbers.sort_unstable();
    Ok(numbers)
}
