//! Writing the policy so that a reader sees the old file or the whole new one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{self, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{AccessFlags, eaccess};
use tempfile::{Builder, NamedTempFile};

use crate::console;

/// The kernel's own limit.
const LINK_LIMIT: usize = 40;

pub enum Output {
    /// A regular file, or a name for one, behind any symbolic links.
    Replace(PathBuf),
    /// A device, a pipe or one of our descriptors, such as `/dev/stdout`.
    Stream(File),
}

impl Output {
    /// Fails now if writing is bound to fail later, and changes nothing.
    pub fn prepare(path: &Path) -> io::Result<Output> {
        let mut path = path::absolute(path)?;
        for _ in 0..LINK_LIMIT {
            let Ok(target) = fs::read_link(&path) else {
                return Output::at(path);
            };
            if let Some(descriptor) = own_descriptor(&path) {
                return duplicate_for_writing(descriptor).map(Output::Stream);
            }
            path = directory_of(&path).join(target);
        }
        Err(Errno::ELOOP.into())
    }

    fn at(path: PathBuf) -> io::Result<Output> {
        match fs::metadata(&path) {
            Ok(existing) if existing.is_file() => eaccess(&path, AccessFlags::W_OK)?,
            Ok(_) => return File::options().write(true).open(&path).map(Output::Stream),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.as_os_str().as_bytes().ends_with(b"/") => {
                return Err(Errno::EISDIR.into());
            }
            Err(_) => {}
        }
        eaccess(directory_of(&path), AccessFlags::W_OK)?;
        temporary_beside(&path)?.write_all(b"{")?;
        Ok(Output::Replace(path))
    }

    /// Copies what a write would replace, and returns where to.
    pub fn keep_earlier(&self) -> Option<PathBuf> {
        let Output::Replace(path) = self else {
            return None;
        };
        let earlier = fs::read(path).ok().filter(|bytes| !bytes.is_empty())?;
        save_aside(&earlier).ok()
    }

    pub fn write(self, json: &str) -> io::Result<()> {
        match self {
            Output::Stream(mut stream) => stream.write_all(json.as_bytes()),
            Output::Replace(path) => replace(&path, json),
        }
    }
}

fn replace(path: &Path, json: &str) -> io::Result<()> {
    let temporary = temporary_beside(path)?;
    let mut file = temporary.as_file();
    if let Ok(existing) = fs::metadata(path) {
        // Only root can give a file away, but a member of its group can keep that.
        let group = fchown(file, None, Some(existing.gid()));
        if fchown(file, Some(existing.uid()), None).and(group).is_err() {
            console::say(format_args!(
                "warning: {path:?} cannot keep its owner and group, {}:{}",
                existing.uid(),
                existing.gid()
            ));
        }
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(json.as_bytes())?;
    file.sync_all()?;
    temporary.persist(path)?;
    // The policy is in place by now, and not every directory can be opened or synced.
    let _ = File::open(directory_of(path)).and_then(|directory| directory.sync_all());
    Ok(())
}

/// Keeps a policy that could not be written where it was wanted.
pub fn rescue(json: &str) {
    match save_aside(json.as_bytes()) {
        Ok(path) => console::say(format_args!("what was learned is kept in {path:?}")),
        Err(_) => {
            console::say("no file can be written, so here is what was learned:");
            console::report(json);
        }
    }
}

fn save_aside(policy: &[u8]) -> io::Result<PathBuf> {
    let mut file = Builder::new()
        .prefix("syscomb-policy-")
        .suffix(".json")
        .tempfile()?;
    file.write_all(policy)?;
    Ok(file.keep()?.1)
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let before_umask = Permissions::from_mode(0o666);
    Builder::new()
        .prefix(".syscomb-")
        .permissions(before_umask)
        .tempfile_in(directory_of(path))
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Replacing the file behind a descriptor would cut off whoever else holds it.
fn own_descriptor(link: &Path) -> Option<RawFd> {
    let ours = fs::canonicalize("/proc/self/fd").ok()?;
    let number = link.file_name()?.to_str()?.parse().ok()?;
    (fs::canonicalize(directory_of(link)).ok()? == ours).then_some(number)
}

fn duplicate_for_writing(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: /proc has just shown it to be open, and this process has one thread.
    let descriptor = unsafe { BorrowedFd::borrow_raw(descriptor) };
    let flags = OFlag::from_bits_truncate(fcntl(descriptor, FcntlArg::F_GETFL)?);
    if flags & OFlag::O_ACCMODE == OFlag::O_RDONLY {
        return Err(Errno::EBADF.into());
    }
    Ok(descriptor.try_clone_to_owned()?.into())
}
