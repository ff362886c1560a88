//! A cgroup as a subject.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::sys::stat::fstatat;
use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, fstatfs};

use crate::GuardError;
use crate::error::Attempt;

pub fn open(path: &Path) -> Result<File, GuardError> {
    let open = || {
        // The dot keeps a FIFO from blocking the open.
        let directory = File::open(path.join("."))?;
        match fstatfs(&directory)?.filesystem_type() {
            CGROUP2_SUPER_MAGIC => Ok(directory),
            _ => Err(io::Error::other(
                "it is not a directory of a cgroup2 file system",
            )),
        }
    };
    open().trying_to(format!("watch the cgroup {path:?}"))
}

/// One that is made again under the same name is another.
pub fn is_removed(cgroup: &File) -> bool {
    fstatat(cgroup, "cgroup.procs", AtFlags::empty()) == Err(Errno::ENOENT)
}

/// The processes that are now in the cgroup or beneath it.
pub fn members(path: &Path) -> Vec<u32> {
    let listing = fs::read_to_string(path.join("cgroup.procs")).unwrap_or_default();
    let own = listing.lines().filter_map(|pid| pid.parse().ok());
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let children = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    own.chain(children.flat_map(|child| members(&child.path())))
        .collect()
}
