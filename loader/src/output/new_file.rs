//! A file that gets its name only once it is whole.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::{Builder, TempPath};

const DESCRIPTORS: &str = "/proc/self/fd";

pub struct NewFile {
    pub file: File,
    /// Only where the filesystem has no nameless files.
    temporary: Option<TempPath>,
    /// Last, so that a signal strikes when no temporary name is left.
    _signals: BlockedSignals,
}

impl NewFile {
    /// The umask applies to `mode`.
    pub fn new(directory: &Path, mode: u32) -> io::Result<NewFile> {
        let _signals = BlockedSignals::new()?;
        let mut options = File::options();
        options.write(true).mode(mode).custom_flags(libc::O_TMPFILE);
        let (file, temporary) = match options.open(directory) {
            Ok(file) if Path::new(DESCRIPTORS).exists() => (file, None),
            _ => {
                let mut builder = Builder::new();
                builder.prefix(".syscomb-");
                builder.permissions(Permissions::from_mode(mode));
                let (file, name) = builder.tempfile_in(directory)?.into_parts();
                (file, Some(name))
            }
        };
        Ok(NewFile {
            file,
            temporary,
            _signals,
        })
    }

    /// Fails if `path` exists.
    pub fn create(mut self, path: &Path) -> io::Result<()> {
        self.link(path).inspect(|()| sync_directory_of(path))
    }

    /// A nameless file cannot be renamed, so it passes through the name `via`. The caller holds
    /// a lock that makes that name its own: a file there is what a killed writer left.
    pub fn replace(mut self, path: &Path, via: &Path) -> io::Result<()> {
        let _ = fs::remove_file(via);
        self.link(via)?;
        fs::rename(via, path).inspect_err(|_| drop(fs::remove_file(via)))?;
        sync_directory_of(path);
        Ok(())
    }

    fn link(&mut self, path: &Path) -> io::Result<()> {
        self.file.sync_all()?;
        if let Some(temporary) = self.temporary.take() {
            return Ok(temporary.persist_noclobber(path)?);
        }
        let source = format!("{DESCRIPTORS}/{}", self.file.as_raw_fd());
        Ok(linkat(CWD, source, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

/// The file is in place by now, and not every directory can be opened or synced.
fn sync_directory_of(path: &Path) {
    let _ = File::open(super::directory_of(path)).and_then(|directory| directory.sync_all());
}

/// Until it is dropped.
pub struct BlockedSignals(SigSet);

impl BlockedSignals {
    pub fn new() -> io::Result<BlockedSignals> {
        let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(BlockedSignals(before))
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        let _ = self.0.thread_set_mask();
    }
}

pub fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
