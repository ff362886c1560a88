//! A guard's directory in the BPF file system, which keeps it in force after its holder has gone.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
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
            .prefix(&prefix(id))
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

fn prefix(id: u32) -> String {
    format!("syscomb-{id}-")
}

/// Whether [`Pins::create`] could have made `directory` for that guard.
pub fn belong_to(id: u32, directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default();
    let is_roots = |found: fs::Metadata| found.is_dir() && found.uid() == 0;
    name.as_encoded_bytes().starts_with(prefix(id).as_bytes())
        && directory.as_os_str() == Path::new(BPF_FILESYSTEM).join(name).as_os_str()
        && fs::symlink_metadata(directory).map_or(true, is_roots)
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_can_name_only_its_own_directory() {
        assert!(super::belong_to(7, "/sys/fs/bpf/syscomb-7-abc".as_ref()));
        for other in [
            "/etc",
            "/sys/fs/bpf",
            "/sys/fs/bpf/syscomb-77-abc",
            "/tmp/syscomb-7-abc",
            "/sys/fs/bpf/syscomb-7-abc/..",
            "/sys/fs/bpf/syscomb-7-abc/",
        ] {
            assert!(!super::belong_to(7, other.as_ref()), "{other}");
        }
    }
}
