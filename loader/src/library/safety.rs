//! Whether every user can load a file, and none but root and us can replace it.

use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

const OTHERS_READ: u32 = libc::S_IRGRP | libc::S_IROTH;
const OTHERS_SEARCH: u32 = libc::S_IXGRP | libc::S_IXOTH;

/// Under an access control list the group's bits are its mask, so this covers those too.
const OTHERS_WRITE: u32 = libc::S_IWGRP | libc::S_IWOTH;

pub fn is_trusted(owner: u32) -> bool {
    owner == 0 || owner == geteuid().as_raw()
}

/// `library` is absolute and free of symbolic links.
pub fn check_library(library: &Path) -> anyhow::Result<()> {
    check_spelling(library)?;
    check_path(library)?;
    check_mount(library)
}

pub fn check_spelling(path: &Path) -> anyhow::Result<()> {
    let mut bytes = path.as_os_str().as_bytes().iter();
    ensure!(
        !bytes.any(|byte| b" :$".contains(byte)),
        "LD_PRELOAD cannot hold {path:?}, for a space, a colon or a dollar sign"
    );
    Ok(())
}

pub fn check_mount(path: &Path) -> anyhow::Result<()> {
    ensure!(
        !statvfs(path)?.flags().contains(FsFlags::ST_NOEXEC),
        "{path:?} is on a file system mounted noexec"
    );
    Ok(())
}

/// From the root down, so that no other user can undo a step once it has passed.
pub fn check_path(path: &Path) -> anyhow::Result<()> {
    // In a user namespace, root's files and every other user's show one unmapped owner.
    // That is taken for root until a directory in which other users can make entries.
    let mut apparent_root = Some(fs::metadata("/")?.uid());
    for step in Vec::from_iter(path.ancestors()).into_iter().rev() {
        let entry = step.symlink_metadata();
        let entry = entry.with_context(|| format!("cannot examine {step:?}"))?;
        let owner = entry.uid();
        ensure!(
            is_trusted(owner) || Some(owner) == apparent_root,
            "{step:?} belongs to uid {owner}"
        );
        check_mode(step, &entry)?;
        apparent_root = apparent_root.filter(|_| entry.mode() & OTHERS_WRITE == 0);
    }
    Ok(())
}

fn check_mode(path: &Path, entry: &Metadata) -> anyhow::Result<()> {
    let (mode, is_directory) = (entry.mode(), entry.is_dir());
    ensure!(
        is_directory || entry.is_file(),
        "{path:?} is a link or a special file"
    );
    let keeps_entries = is_directory && mode & libc::S_ISVTX != 0;
    ensure!(
        mode & OTHERS_WRITE == 0 || keeps_entries,
        "other users can write to {path:?}"
    );
    let needed = match is_directory {
        true => OTHERS_SEARCH,
        false => OTHERS_READ,
    };
    ensure!(mode & needed == needed, "{path:?} is closed to other users");
    Ok(())
}
