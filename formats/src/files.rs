//! The files that an import reads: the one it was given, and those which that one refers to.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use syscomb_policy::MAX_BYTES;

pub trait Files {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Whether `path` is a regular file. A reference to a pipe or a device could block for ever.
    fn is_file(&self, path: &Path) -> bool;

    /// The regular files of a directory in order of name; none if there is no such directory.
    fn list(&self, directory: &Path) -> io::Result<Vec<PathBuf>>;
}

/// This machine's files.
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut limited = File::open(path)?.take(MAX_BYTES as u64 + 1);
        limited.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        if !directory.is_dir() {
            return Ok(Vec::new());
        }
        let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.is_file());
        paths.sort();
        Ok(paths)
    }
}

/// UTF-8, or what a byte-order mark says, with `\n` for every kind of line end.
pub(crate) fn read_text(files: &dyn Files, path: &Path) -> Result<String> {
    let bytes = files.read(path);
    let bytes = bytes.with_context(|| format!("cannot read {path:?}"))?;
    ensure!(
        bytes.len() <= MAX_BYTES,
        "{path:?} is larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != "");
    parent.unwrap_or(Path::new("."))
}
