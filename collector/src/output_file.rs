//! Opening an output by its name: at the start, and again once it has been rotated.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;

use crate::stream;

/// Reports hold command lines, paths and the first bytes of what a program reads.
const OWNER_ONLY: u32 = 0o600;
/// The kernel's own limit.
const LINK_LIMIT: usize = 40;

/// Where a regular file lay when it was opened, without symbolic links.
pub(crate) struct Location(PathBuf);

/// Opens `path` for appending. One of our descriptors, such as `/dev/stdout`, is used as it is.
pub(crate) fn open(path: &Path, truncate: bool) -> io::Result<(File, Option<Location>)> {
    if let Some(descriptor) = own_descriptor(path) {
        // SAFETY: /proc has just shown it to be open, and it is only duplicated.
        let descriptor = unsafe { BorrowedFd::borrow_raw(descriptor) };
        if !stream::is_open_for_writing(descriptor) {
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        if stream::is_connection(descriptor) {
            return Err(io::Error::other("it is a network or a client's socket"));
        }
        return Ok((descriptor.try_clone_to_owned()?.into(), None));
    }
    let file = File::options()
        .append(true)
        .create(true)
        .mode(OWNER_ONLY)
        .custom_flags(libc::O_NOCTTY | if truncate { libc::O_TRUNC } else { 0 })
        .open(path)?;
    let location = file.metadata()?.is_file().then(|| {
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        Location(fs::read_link(link).unwrap_or_else(|_| path.to_owned()))
    });
    Ok((file, location))
}

/// For a file that was there before, and now gets all its content from us.
pub(crate) fn make_private(file: &File) {
    // Only the owner may, and another owner has chosen who reads it.
    let _ = file.set_permissions(Permissions::from_mode(OWNER_ONLY));
}

impl Location {
    pub(crate) fn holds(&self, file: &Metadata) -> bool {
        fs::symlink_metadata(&self.0).is_ok_and(|found| is_same(&found, file))
    }

    /// The file that has taken the place of `old`, or a new one. The confined program may be able
    /// to write to the directories, so no link is followed and no other user's file is taken.
    pub(crate) fn reopen(&self, old: &Metadata) -> io::Result<File> {
        let flags = OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let to_search = flags | OFlag::O_PATH | OFlag::O_DIRECTORY;
        let mut steps = self.0.iter();
        let name = steps.next_back().ok_or(io::ErrorKind::NotFound)?;
        let mut directory = openat(AT_FDCWD, "/", to_search, Mode::empty())?;
        for step in steps {
            directory = openat(directory, step, to_search, Mode::empty())?;
        }
        let to_append = OFlag::O_WRONLY | OFlag::O_APPEND | OFlag::O_CREAT;
        let flags = flags | to_append | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let mode = Mode::from_bits_truncate(OWNER_ONLY);
        let file = File::from(openat(directory, name, flags, mode)?);
        let found = file.metadata()?;
        let owners = [0, nix::unistd::geteuid().as_raw(), old.uid()];
        if !found.is_file() || found.nlink() != 1 || !owners.contains(&found.uid()) {
            return Err(io::Error::other(
                "a link, a special file or another user's file has its name",
            ));
        }
        Ok(file)
    }
}

fn is_same(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// A socket cannot be opened through `/proc`, and a file would get a second offset.
fn own_descriptor(path: &Path) -> Option<RawFd> {
    // Held open, since a directory of /proc keeps its inode number only while it is in use.
    let ours = File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open("/proc/self/fd")
        .ok()?;
    let mut path = path.to_owned();
    for _ in 0..LINK_LIMIT {
        let (target, directory) = (fs::read_link(&path).ok()?, path.parent()?);
        let is_ours = |found| ours.metadata().is_ok_and(|ours| is_same(&ours, &found));
        if fs::metadata(directory).is_ok_and(is_ours) {
            let descriptor = path.file_name()?.to_str()?.parse().ok()?;
            return (descriptor != ours.as_raw_fd()).then_some(descriptor);
        }
        path = directory.join(target);
    }
    None
}
