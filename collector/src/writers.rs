//! Whether any other process still holds a pipe open for writing.

use std::ffi::CStr;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// What a detached collector calls itself.
pub(crate) const PROCESS_NAME: &CStr = c"syscomb-collect";

pub(crate) struct Writers {
    /// What `/proc` shows for a descriptor of the pipe, such as `pipe:[1234]`.
    target: PathBuf,
    /// The descriptor found last time, which usually saves a search.
    known: Option<PathBuf>,
}

impl Writers {
    /// `None` unless a reader may be waiting for `file` to close. Some runtimes
    /// give their children a socket where a shell gives a pipe.
    pub(crate) fn of(file: &File) -> Option<Writers> {
        let kind = file.metadata().ok()?.file_type();
        let target = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        (kind.is_fifo() || kind.is_socket()).then_some(Writers {
            target,
            known: None,
        })
    }

    /// Collectors do not count, or two of them would keep each other waiting.
    pub(crate) fn any(&mut self) -> bool {
        if !self.known.as_ref().is_some_and(|link| self.writes(link)) {
            self.known = (entries(Path::new("/proc")))
                .filter(|process| is_program(process))
                .flat_map(|process| entries(&process.join("fd")))
                .find(|link| self.writes(link));
        }
        self.known.is_some()
    }

    fn writes(&self, link: &Path) -> bool {
        fs::read_link(link).is_ok_and(|target| target == self.target)
            && link
                .symlink_metadata()
                .is_ok_and(|link| link.mode() & libc::S_IWUSR != 0)
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn is_program(process: &Path) -> bool {
    fs::read(process.join("comm"))
        .is_ok_and(|name| name.trim_ascii_end() != PROCESS_NAME.to_bytes())
}
