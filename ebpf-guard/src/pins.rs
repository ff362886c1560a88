//! A guard's directory in the BPF file system, which keeps it in force after its holder has gone.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{BPF_FS_MAGIC, statfs};
use nix::sys::statvfs::FsFlags;
use tempfile::TempDir;

const BPF_FILESYSTEM: &str = "/sys/fs/bpf";

/// The error is why nothing can be pinned.
pub fn pinning() -> Result<(), &'static str> {
    match statfs(BPF_FILESYSTEM) {
        Ok(found) if found.filesystem_type() != BPF_FS_MAGIC => {
            Err("no BPF file system is mounted on /sys/fs/bpf")
        }
        Ok(found) if found.flags().contains(FsFlags::ST_RDONLY) => Err("/sys/fs/bpf is read-only"),
        found => found.map(drop).map_err(|_| "there is no /sys/fs/bpf"),
    }
}

/// Removed on drop, until it is [kept](Pins::keep).
pub struct Pins {
    directory: TempDir,
    /// Locked for as long as the guard has a holder.
    _lock: File,
    count: usize,
}

impl Pins {
    /// Anybody may create entries beside ours, so the name cannot be foreseen.
    pub fn create(id: u32) -> io::Result<Pins> {
        let directory = tempfile::Builder::new()
            .prefix(&format!("syscomb-{id}-"))
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(BPF_FILESYSTEM)?;
        let lock = File::open(&directory)?;
        lock.lock()?;
        Ok(Pins {
            directory,
            _lock: lock,
            count: 0,
        })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn next_path(&mut self) -> PathBuf {
        self.count += 1;
        self.path().join(self.count.to_string())
    }

    pub fn keep(&mut self) {
        self.directory.disable_cleanup(true);
    }
}

pub fn has_holder(directory: &Path) -> io::Result<bool> {
    Ok(File::open(directory)?.try_lock_shared().is_err())
}

pub fn remove(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        // The holder and `detach` may both be at it.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
