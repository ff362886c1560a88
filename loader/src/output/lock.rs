//! Writers of one file take turns.
//!
//! The lock is on the file itself, so every name of it shares the lock and nothing is left
//! behind. It is not `flock`'s, which a caller may hold around the whole command.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

/// The wait must end: anyone who can read the file can lock it, and `learn` has its signals blocked.
const TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// `None` if there is no such file.
pub fn open(path: &Path, access: Access) -> io::Result<Option<File>> {
    let mut options = File::options();
    options.read(true).write(access == Access::Write);
    match options.custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// The file at `path`, which no writer changes or replaces until it is dropped.
pub fn locked(path: &Path, access: Access) -> io::Result<Option<File>> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        let Some(file) = open(path, access)? else {
            return Ok(None);
        };
        // The last holder may have renamed another file into place.
        if try_lock(&file, access)? && is_at(&file, path)? {
            return Ok(Some(file));
        }
        thread::sleep(PAUSE);
    }
    Err(io::Error::other(format!(
        "another process has kept it locked for {} s",
        TIMEOUT.as_secs()
    )))
}

fn try_lock(file: &File, access: Access) -> io::Result<bool> {
    let whole = libc::flock {
        l_type: match access {
            Access::Read => libc::F_RDLCK,
            Access::Write => libc::F_WRLCK,
        } as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    match fcntl(file, FcntlArg::F_OFD_SETLK(&whole)) {
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        // A filesystem without locks is no reason not to write.
        Ok(_) | Err(Errno::ENOLCK | Errno::EOPNOTSUPP | Errno::ENOSYS) => Ok(true),
        Err(error) => Err(error.into()),
    }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let held = file.metadata()?;
    let named = fs::metadata(path);
    Ok(named.is_ok_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())))
}
