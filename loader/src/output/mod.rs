//! Writing a policy so that nothing is lost: not the old file, nor another writer's work.

mod attributes;
mod copies;
mod lock;
mod new_file;
mod rewrite;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{self, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{AccessFlags, eaccess};
use syscomb_collector::is_connection;
use syscomb_policy::MAX_BYTES;
use syscomb_session::refuse_program;

pub use self::copies::save_aside;
use self::lock::Access;
use self::new_file::{NewFile, directory_of};

/// Enough for what a short run teaches.
const SMALL_POLICY: usize = 4096;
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
            Ok(existing) if existing.is_file() => {
                refuse_program(&path).map_err(io::Error::other)?;
                lock::open(&path, Access::Write)?;
            }
            Ok(_) => return File::options().write(true).open(&path).map(Output::Stream),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.as_os_str().as_bytes().ends_with(b"/") => {
                return Err(Errno::EISDIR.into());
            }
            Err(_) => eaccess(directory_of(&path), AccessFlags::W_OK)?,
        }
        Ok(Output::Replace(path))
    }

    /// Before long work: fails if the disk or a limit leaves no room for a policy, or, if it is
    /// to be `kept`, for a copy of the present one.
    pub fn check_room(&self, kept: bool) -> io::Result<()> {
        let Output::Replace(path) = self else {
            return Ok(());
        };
        let Some(old) = lock::open(path, Access::Write)? else {
            let mut new = NewFile::new(directory_of(path), 0o600)?;
            return new.file.write_all(&[0; SMALL_POLICY]);
        };
        let size = old.metadata()?.len() as usize;
        rewrite::check_room(&old, path, size.clamp(SMALL_POLICY, MAX_BYTES))?;
        match kept && size > 0 {
            true => copies::check_room(&old, path),
            false => Ok(()),
        }
    }

    pub fn write(self, json: &str) -> io::Result<()> {
        self.modify(|| io::Result::Ok((json, ())))?
    }

    /// Writes the text that `make` returns, and passes on what comes with it. No other writer
    /// changes the file in between, so `make` may read it, and should wait for nothing. It is
    /// called again if another writer has created the file meanwhile.
    pub fn modify<J: AsRef<str>, T, E>(
        mut self,
        mut make: impl FnMut() -> Result<(J, T), E>,
    ) -> io::Result<Result<T, E>> {
        loop {
            let old = self.lock()?;
            let (json, rest) = match make() {
                Ok(made) => made,
                Err(error) => return Ok(Err(error)),
            };
            if self.commit(old.as_ref(), json.as_ref())? {
                return Ok(Ok(rest));
            }
        }
    }

    /// As [`Self::write`], and returns the path of a copy of what the file held, if that was
    /// something else.
    pub fn write_keeping(mut self, json: &str) -> io::Result<Option<PathBuf>> {
        loop {
            let old = self.lock()?;
            let copy = match (&old, &self) {
                (Some(old), Output::Replace(path)) if !holds(old, "") && !holds(old, json) => {
                    Some(copies::keep(old, path)?)
                }
                _ => None,
            };
            if self.commit(old.as_ref(), json)? {
                return Ok(copy);
            }
        }
    }

    fn lock(&self) -> io::Result<Option<File>> {
        match self {
            Output::Replace(path) => lock::locked(path, Access::Write),
            Output::Stream(_) => Ok(None),
        }
    }

    /// False if there was no `old` file, and now there is one.
    fn commit(&mut self, old: Option<&File>, json: &str) -> io::Result<bool> {
        if json.len() > MAX_BYTES {
            return Err(io::Error::other(format!(
                "it would be larger than the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        }
        match (self, old) {
            (Output::Stream(stream), _) => stream.write_all(json.as_bytes())?,
            (Output::Replace(path), Some(old)) => rewrite::rewrite(old, path, json.as_bytes())?,
            (Output::Replace(path), None) => {
                let mut new = NewFile::new(directory_of(path), 0o666)?;
                new.file.write_all(json.as_bytes())?;
                match new.create(path) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.exists() => {
                        return Ok(false);
                    }
                    created => created?,
                }
            }
        }
        Ok(true)
    }
}

/// Keeps writers from the file at `path` while `read` runs, so that it finds none half done.
pub fn between_writes<T>(path: &Path, read: impl FnOnce() -> T) -> T {
    let _lock = path.is_file().then(|| lock::locked(path, Access::Read));
    read()
}

fn holds(file: &File, text: &str) -> bool {
    let mut found = vec![0; text.len()];
    (file.metadata()).is_ok_and(|file| file.len() == text.len() as u64)
        && file.read_exact_at(&mut found, 0).is_ok()
        && found == text.as_bytes()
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
    if is_connection(descriptor) {
        return Err(io::Error::other("it is a network or a client's socket"));
    }
    Ok(descriptor.try_clone_to_owned()?.into())
}
