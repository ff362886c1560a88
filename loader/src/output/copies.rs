//! Copies of the policies that `learn` replaces: `app.json.replaced-1`, and so on.
//!
//! None is ever removed, since no exit status tells which of them holds the work that matters.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::Builder;

use super::attributes;
use super::new_file::{NewFile, directory_of};

/// Fails if [`keep`] would.
pub fn check_room(old: &File, path: &Path) -> io::Result<()> {
    let beside = next_name(path).and_then(|_| fill(old, directory_of(path)));
    let anywhere = beside.or_else(|_| fill(old, &env::temp_dir()));
    anywhere.map(drop).map_err(no_room)
}

/// Copies `old`, which is the locked file at `path`: beside it, or else aside.
pub fn keep(old: &File, path: &Path) -> io::Result<PathBuf> {
    let kept = keep_beside(old, path).or_else(|_| save_aside(rewound(old)?));
    kept.map_err(no_room)
}

/// Makes a private file in the temporary directory.
pub fn save_aside(mut policy: impl Read) -> io::Result<PathBuf> {
    let mut builder = Builder::new();
    let mut file = builder
        .prefix("syscomb-policy-")
        .suffix(".json")
        .tempfile()?;
    io::copy(&mut policy, &mut file)?;
    file.as_file().sync_all()?;
    Ok(file.keep()?.1)
}

fn keep_beside(old: &File, path: &Path) -> io::Result<PathBuf> {
    let name = next_name(path)?;
    let new = fill(old, directory_of(path))?;
    // Where the owner cannot be set, the copy stays private.
    let _ = attributes::copy(old, &new.file);
    new.create(&name).map(|()| name)
}

fn fill(old: &File, directory: &Path) -> io::Result<NewFile> {
    let mut new = NewFile::new(directory, 0o600)?;
    io::copy(&mut rewound(old)?, &mut new.file)?;
    Ok(new)
}

fn rewound(mut file: &File) -> io::Result<&File> {
    file.rewind().map(|()| file)
}

/// With a number above those of all copies so far.
fn next_name(path: &Path) -> io::Result<PathBuf> {
    let mut name = path.file_name().unwrap_or_default().to_owned();
    name.push(".replaced-");
    let number = |other: OsString| -> Option<u32> {
        let digits = other.as_bytes().strip_prefix(name.as_bytes())?;
        str::from_utf8(digits).ok()?.parse().ok()
    };
    let entries = fs::read_dir(directory_of(path))?.flatten();
    let last = entries.filter_map(|entry| number(entry.file_name())).max();
    name.push((u64::from(last.unwrap_or(0)) + 1).to_string());
    let next = path.with_file_name(name);
    // Fails if the name is too long.
    fs::exists(&next).map(|_| next)
}

fn no_room(cause: io::Error) -> io::Error {
    io::Error::other(format!(
        "no copy of it can be kept, beside it or in {:?}: {cause}; set TMPDIR",
        env::temp_dir()
    ))
}
