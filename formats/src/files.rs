//! The files that an import reads: the one it was given, and those which that one refers to.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use syscomb_policy::{decode, refuse_compressed};

use crate::limits;

pub trait Files {
    /// It need not read more than one byte beyond the limit.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Whether `path` is a regular file. A reference to a pipe or a device could block for ever.
    fn is_file(&self, path: &Path) -> bool;

    /// The entries of a directory in order of name; none if there is no such directory.
    fn list(&self, directory: &Path) -> io::Result<Vec<PathBuf>>;

    /// The absolute path without links, or `path` itself if it leads nowhere.
    fn resolve(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}

/// This machine's files.
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut limited = File::open(path)?.take(limits::BYTES as u64 + 1);
        limited.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        let entries = match fs::read_dir(directory) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => {
                return Ok(Vec::new());
            }
            entries => entries?,
        };
        let paths = entries.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
    }
}

/// Reads the files of one import within its limits, and remembers which they were.
pub struct Inputs<'a> {
    pub(crate) files: &'a dyn Files,
    paths: Vec<PathBuf>,
    bytes: usize,
}

impl<'a> Inputs<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self {
            files,
            paths: Vec::new(),
            bytes: 0,
        }
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// With `\n` for every kind of line end.
    pub(crate) fn read(&mut self, path: &Path) -> Result<String> {
        let bytes = self.files.read(path);
        let bytes = bytes.with_context(|| format!("cannot read {path:?}"))?;
        self.paths.push(path.to_owned());
        self.bytes += bytes.len();
        self.check_limits().with_context(|| format!("{path:?}"))?;
        refuse_compressed(&bytes).with_context(|| format!("{path:?}"))?;
        Ok(decode(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub(crate) fn check_limits(&self) -> Result<()> {
        ensure!(
            self.paths.len() <= limits::FILES,
            "more files to read than the limit of {}",
            limits::FILES
        );
        ensure!(
            self.bytes <= limits::BYTES,
            "more to read than the limit of {} MiB",
            limits::BYTES >> 20
        );
        Ok(())
    }

    pub(crate) fn list(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let entries = self.files.list(directory);
        entries.with_context(|| format!("cannot list {directory:?}"))
    }
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != "");
    parent.unwrap_or(Path::new("."))
}

/// Adds `part` to the line that began at `number`.
pub(crate) fn extend_line(line: &mut String, part: &str, number: usize) -> Result<()> {
    ensure!(
        line.len() + part.len() <= limits::LINE_BYTES,
        "line {number} is longer than the limit of {} MiB",
        limits::LINE_BYTES >> 20
    );
    line.push_str(part);
    Ok(())
}
