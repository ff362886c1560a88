//! Finding the first program as `execvp` would, and how the library gets into it.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io, ptr};

use anyhow::anyhow;
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::{FsFlags, fstatvfs};
use nix::unistd::{AccessFlags, eaccess, getegid, geteuid, getgid, getuid};
use syscomb_session::{glibc_for, own_loader};
use syscomb_symbols::HostFiles;
use syscomb_symbols::exec::{self, Credentials, Host, Launch, Name, NoWay, Reason, Status, Way};

use crate::failure::Failure;
use crate::library;

const DEFAULT_PATH: &str = "/bin:/usr/bin";
const SHELL: &str = "/bin/sh";

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
    /// The file that the kernel loads, after any `#!` lines.
    pub elf: PathBuf,
    /// Why the library cannot get into it, as a sentence.
    pub obstacle: Option<String>,
    pub needs_launcher: bool,
    /// It is setuid or setgid, and would lose the library if that took effect.
    pub needs_no_new_privs: bool,
    /// The uid and gid that the exec will be made with, if not our own.
    new_ids: Option<(u32, u32)>,
    /// The file that the exec check has last looked at.
    last: PathBuf,
}

impl Program {
    /// `no_new_privs` says whether that flag can be set before the exec.
    pub fn find(
        command: Vec<OsString>,
        no_new_privs: bool,
        new_ids: Option<(u32, u32)>,
    ) -> Result<Program, Failure> {
        let name = Path::new(&command[0]);
        let mut program = Program {
            path: search(name).map_err(|cause| Failure::cannot_run(name, cause))?,
            arguments: command,
            elf: PathBuf::new(),
            obstacle: None,
            needs_launcher: false,
            needs_no_new_privs: false,
            new_ids,
            last: PathBuf::new(),
        };
        let mut way = exec::check(&mut program).way;
        // Decided here and not by trying, or binfmt_misc could start a program we never saw.
        if way == Err(NoWay::UnknownFormat) {
            let script = std::mem::replace(&mut program.path, SHELL.into());
            program.arguments.splice(..1, [SHELL.into(), script.into()]);
            way = exec::check(&mut program).way;
        }
        if no_new_privs && way == Err(NoWay::Closed(Reason::Privileged)) {
            program.needs_no_new_privs = true;
            way = exec::check(&mut program).way;
        }
        program.needs_launcher = way == Ok(Way::Launcher);
        match way.and_then(|_| {
            if program.needs_launcher {
                program.prepare_launch().map(drop)
            } else {
                Ok(())
            }
        }) {
            Ok(()) => {}
            Err(NoWay::Closed(reason @ (Reason::Privileged | Reason::Unreadable))) => {
                program.obstacle = Some(format!(
                    "{:?} {reason}, so it cannot be given libsyscomb.so",
                    program.last
                ));
            }
            Err(obstacle) => return Err(program.failure(obstacle)),
        }
        Ok(program)
    }

    pub fn prepare_launch(&mut self) -> Result<Launch<File>, NoWay> {
        exec::prepare_launch(self)
    }

    pub fn failure(&self, obstacle: NoWay) -> Failure {
        match obstacle {
            NoWay::ExecFails(errno) => self.cannot_run(errno),
            NoWay::UnknownFormat => self.cannot_run(libc::ENOEXEC),
            NoWay::Damaged(damage) => Failure::cannot_run(
                &self.path,
                io::Error::other(format!("{:?} {damage}", self.elf)),
            ),
            NoWay::Closed(reason) => anyhow!("{:?} {reason}", self.last).into(),
        }
    }

    fn cannot_run(&self, errno: i32) -> Failure {
        let mut cause = io::Error::from_raw_os_error(errno);
        if self.last != self.path && errno != libc::ELOOP {
            cause = io::Error::new(
                cause.kind(),
                format!("its interpreter {:?}: {cause}", self.last),
            );
        }
        Failure::cannot_run(&self.path, cause)
    }
}

impl Host for Program {
    type File = File;

    fn status(&mut self, name: Name<'_>) -> Result<Status, i32> {
        self.last = match name {
            Name::Target => self.path.clone(),
            Name::Interpreter(path) | Name::Loader(path) | Name::Mapped(path) => {
                OsStr::from_bytes(path.to_bytes()).into()
            }
        };
        if matches!(name, Name::Target | Name::Interpreter(_)) {
            self.elf = self.last.clone();
        }
        let found = fs::metadata(&self.last).map_err(|error| error.raw_os_error().unwrap_or(0))?;
        Ok(Status {
            mode: found.mode(),
            owner: [found.uid(), found.gid()],
            size: found.size(),
            identity: (found.dev(), found.ino()),
        })
    }

    fn open(&self, _: Name<'_>) -> Option<File> {
        File::open(&self.last).ok()
    }

    fn check_execute(&self, _: Name<'_>) -> Result<(), i32> {
        let path = CString::new(self.last.as_os_str().as_bytes()).map_err(|_| libc::EINVAL)?;
        let bad = ptr::without_provenance(usize::MAX);
        // SAFETY: it fails. Since Linux 6.8 that is only after the kernel's checks of the file.
        unsafe { libc::execve(path.as_ptr(), bad, bad) };
        match Errno::last() {
            Errno::EFAULT => eaccess(&self.last, AccessFlags::X_OK),
            refusal => Err(refusal),
        }
        .map_err(|errno| errno as i32)
    }

    fn read_link(&self, path: &CStr, buffer: &mut [u8]) -> usize {
        rustix::fs::readlinkat_raw(rustix::fs::CWD, path, buffer).unwrap_or(0)
    }

    fn is_own_loader(&self, identity: (u64, u64)) -> bool {
        identity == own_loader()
    }

    /// If there is no library, that is said later.
    fn needed_glibc(&self) -> u32 {
        let library = library::locate().and_then(|path| Ok(HostFiles::open(&path)?));
        library.map_or(0, |(contents, _)| glibc_for(&contents).version)
    }

    fn read_at(&self, file: &File, offset: u64, buffer: &mut [u8]) -> usize {
        file.read_at(buffer, offset).unwrap_or(0)
    }

    fn has_capabilities(&self, file: &File) -> bool {
        let name = c"security.capability".as_ptr();
        // SAFETY: with a size of zero, the call only measures the value.
        unsafe { libc::fgetxattr(file.as_raw_fd(), name, ptr::null_mut(), 0) > 0 }
    }

    fn is_on_nosuid_mount(&self, file: &File) -> bool {
        fstatvfs(file).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_NOSUID))
    }

    fn argument<'a>(&self, index: usize, buffer: &'a mut [u8]) -> Option<&'a CStr> {
        let argument = [self.arguments.get(index)?.as_bytes(), b"\0"].concat();
        buffer.get_mut(..argument.len())?.copy_from_slice(&argument);
        CStr::from_bytes_until_nul(buffer).ok()
    }

    /// The variables that matter would have acted on this command first.
    fn has_variable(&self, _: &[u8]) -> bool {
        false
    }

    fn credentials(&self) -> Credentials {
        let ids = |uid, gid| <[u32; 2]>::from(self.new_ids.unwrap_or((uid, gid))).map(Some);
        Credentials {
            real: ids(getuid().as_raw(), getgid().as_raw()),
            effective: ids(geteuid().as_raw(), getegid().as_raw()),
            no_new_privs: self.needs_no_new_privs || prctl::get_no_new_privs() == Ok(true),
        }
    }

    fn address_space_limit(&self) -> u64 {
        getrlimit(Resource::RLIMIT_AS).map_or(u64::MAX, |(soft, _)| soft)
    }
}

fn search(name: &Path) -> io::Result<PathBuf> {
    if name.as_os_str().is_empty() || name.as_os_str().as_bytes().contains(&b'/') {
        return executable(name).map(|()| name.to_owned());
    }
    let mut failure = io::Error::from(Errno::ENOENT);
    for directory in env::split_paths(&env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())) {
        let candidate = directory.join(name);
        match executable(&candidate) {
            Ok(()) => return Ok(candidate),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

fn executable(path: &Path) -> io::Result<()> {
    if !fs::metadata(path)?.is_file() {
        return Err(Errno::EACCES.into());
    }
    Ok(eaccess(path, AccessFlags::X_OK)?)
}
