//! The process that is about to exec, as the exec check asks about it.

use core::ffi::CStr;
use core::fmt::Display;
use core::mem::MaybeUninit;

use syscomb_config::handover::PassedFile;
use syscomb_symbols::exec::{Credentials, Host, Name, Status};

use super::environment::Environment;
use crate::policy::resources;
use crate::state::Thread;
use crate::state::file::{File, status_at};
use crate::state::own_executable::{self, Link};
use crate::state::run::run;
use crate::sys::{Errno, Syscall, call, memory, number};

/// An `execve` or an `execveat`.
pub struct Exec<'a> {
    thread: &'a Thread,
    pub call: Syscall,
    pub directory: i32,
    /// The address of a C string.
    pub path: u64,
    flags: i32,
    /// What `path` stands for, if that is the launcher's link in `/proc`.
    link: Option<Link>,
    /// Whether the files that are opened are to stay open across the exec.
    pub is_launch: bool,
    pub arguments: Environment,
    pub environment: Environment,
    /// Which argument of the call that is.
    pub environment_index: usize,
    /// The device and inode of the file that was last asked about.
    last: (u64, u64),
}

impl<'a> Exec<'a> {
    pub fn of(thread: &'a Thread, call: &Syscall) -> Exec<'a> {
        let is_at = call.number == number!(SYS_execveat);
        let first = usize::from(is_at);
        let directory = if is_at {
            call.args[0] as i32
        } else {
            libc::AT_FDCWD
        };
        Exec {
            thread,
            call: *call,
            directory,
            link: own_executable::link_for(thread, directory, call.args[first]),
            is_launch: false,
            path: call.args[first],
            flags: if is_at { call.args[4] as i32 } else { 0 },
            arguments: Environment::at(call.args[first + 1]),
            environment: Environment::at(call.args[first + 2]),
            environment_index: first + 2,
            last: (0, 0),
        }
    }

    pub fn path_in<'b>(&self, buffer: &'b mut [u8]) -> impl Display + use<'b> {
        memory::read_string(self.path, buffer)
            .unwrap_or_default()
            .escape_ascii()
    }

    fn real_path(&self) -> u64 {
        self.link
            .as_ref()
            .map_or(self.path, |link| link.bytes().as_ptr() as u64)
    }

    /// The call as the kernel is to get it. Valid while `self` does not move.
    pub fn real_call(&self) -> Syscall {
        self.call.with(self.environment_index - 2, self.real_path())
    }

    /// An exec of the file, in the program's own kind of call, that cannot succeed. Since Linux 6.8
    /// the kernel opens the file, and so makes all its checks, before it finds the arguments bad.
    fn try_exec(&self, name: Name<'_>) -> Result<(), i32> {
        let attempt = self
            .as_call(name)
            .with(self.environment_index - 1, u64::MAX);
        // SAFETY: it fails.
        let make = || unsafe { attempt.make() };
        match self.thread.may_make(&attempt).then(make) {
            Some(Err(Errno(errno))) if errno != libc::EFAULT => Err(errno),
            _ => Ok(()),
        }
    }

    fn as_call(&self, name: Name<'_>) -> Syscall {
        let (directory, path, flags) = self.place(name);
        match self.environment_index {
            2 => call!(SYS_execve, path),
            _ if matches!(name, Name::Target) => {
                call!(SYS_execveat, directory, path, 0, 0, self.flags)
            }
            _ => call!(SYS_execveat, directory, path, 0, 0, flags),
        }
    }

    /// Whether [`Host::check_execute`] has the kernel's own word.
    pub fn is_checked_by_kernel(&self) -> bool {
        self.try_exec(Name::Interpreter(c"/")) == Err(libc::EACCES)
    }

    /// Whether an exec closes this descriptor, as far as the state can ask.
    pub fn closes(&self, descriptor: u64) -> Option<bool> {
        let flags = self.ask(call!(SYS_fcntl, descriptor, libc::F_GETFD))?;
        Some(flags as i32 & libc::FD_CLOEXEC != 0)
    }

    /// The directory, path and flags with which to look a file up.
    fn place(&self, name: Name<'_>) -> (i32, u64, i32) {
        let lookup = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW;
        match name {
            Name::Target => (self.directory, self.real_path(), self.flags & lookup),
            Name::Interpreter(path) | Name::Loader(path) | Name::Mapped(path) => {
                (libc::AT_FDCWD, path.as_ptr() as u64, 0)
            }
        }
    }

    /// The result of a call that writes no memory, if the state allows it.
    fn ask(&self, call: Syscall) -> Option<u64> {
        // SAFETY: only ids, a flag and an attribute's size are asked for.
        unsafe { self.thread.syscall(call) }.ok()
    }
}

impl<'a> Host for Exec<'a> {
    type File = File<'a>;

    fn status(&mut self, name: Name<'_>) -> Result<Status, i32> {
        let (directory, path, flags) = self.place(name);
        let status =
            status_at(self.thread, directory, path, flags).map_err(|Errno(errno)| errno)?;
        self.last = (status.st_dev, status.st_ino);
        Ok(Status {
            mode: status.st_mode,
            owner: [status.st_uid, status.st_gid],
            size: status.st_size as u64,
            identity: self.last,
        })
    }

    fn open(&self, name: Name<'_>) -> Option<File<'a>> {
        let flags = if self.is_launch {
            libc::O_RDONLY
        } else {
            libc::O_CLOEXEC
        };
        let open = |directory, path| File::open_for_exec(self.thread, directory, path, flags).ok();
        let (directory, path, _) = self.place(name);
        let open_anew = || {
            if memory::read::<u8>(path).ok()? != 0 {
                return open(directory, path);
            }
            // The program's descriptor is O_PATH, or far from the others.
            let link = File::borrowed(self.thread, directory as u64).link();
            open(libc::AT_FDCWD, link.bytes().as_ptr() as u64)
        };
        let file = match File::held_by_program(self.thread, self.last) {
            // The exec drops the program's locks on that file in any case.
            Some(held) if self.is_launch && self.closes(held.descriptor) != Some(false) => {
                open_anew().or_else(|| {
                    let number = self.ask(call!(SYS_dup, held.descriptor))? as i32;
                    Some(File::passed(
                        self.thread,
                        PassedFile {
                            number,
                            is_ours: true,
                        },
                    ))
                })
            }
            held => held.or_else(open_anew),
        };
        // The state may allow opening, but not reading.
        file.filter(|file| file.read_at(0, &mut [0]).is_ok())
    }

    fn check_execute(&self, name: Name<'_>) -> Result<(), i32> {
        self.try_exec(name)?;
        // For older kernels.
        let is_allowed =
            resources::kernel_would_execute(self.thread, &self.as_call(name), self.place(name));
        is_allowed.then_some(()).ok_or(libc::EACCES)
    }

    fn read_link(&self, path: &CStr, buffer: &mut [u8]) -> usize {
        let read = call!(
            SYS_readlink,
            path.as_ptr(),
            buffer.as_mut_ptr(),
            buffer.len()
        );
        // SAFETY: the kernel writes within `buffer`.
        unsafe { self.thread.syscall(read) }.unwrap_or(0) as usize
    }

    fn is_own_loader(&self, identity: (u64, u64)) -> bool {
        // Without a collector there is no other way in.
        run()
            .config
            .glibc
            .is_none_or(|glibc| glibc.loader == identity)
    }

    fn needed_glibc(&self) -> u32 {
        run().config.glibc.map_or(0, |glibc| glibc.version)
    }

    fn read_at(&self, file: &File<'a>, offset: u64, buffer: &mut [u8]) -> usize {
        file.read_at(offset, buffer).unwrap_or(0)
    }

    fn has_capabilities(&self, file: &File<'a>) -> bool {
        let name = c"security.capability".as_ptr();
        self.ask(call!(SYS_fgetxattr, file.descriptor, name))
            .is_some()
    }

    fn is_on_nosuid_mount(&self, file: &File<'a>) -> bool {
        let mut mount = MaybeUninit::<libc::statfs64>::zeroed();
        // SAFETY: the kernel writes one `statfs`, for which zeros are valid too.
        let mount = unsafe {
            let _ = (self.thread).syscall(call!(SYS_fstatfs, file.descriptor, mount.as_mut_ptr()));
            mount.assume_init()
        };
        mount.f_flags as u64 & libc::ST_NOSUID != 0
    }

    fn argument<'b>(&self, index: usize, buffer: &'b mut [u8]) -> Option<&'b CStr> {
        let mut pointers = self.arguments.variables();
        let length = memory::read_some(pointers.nth(index)?.ok()?, buffer);
        CStr::from_bytes_until_nul(&buffer[..length]).ok()
    }

    fn has_variable(&self, prefix: &[u8]) -> bool {
        self.environment.has(prefix)
    }

    fn credentials(&self) -> Credentials {
        let id = |call| self.ask(call).map(|id| id as u32);
        let is_inherited = || self.ask(call!(SYS_prctl, libc::PR_GET_NO_NEW_PRIVS)) == Some(1);
        Credentials {
            real: [call!(SYS_getuid), call!(SYS_getgid)].map(id),
            effective: [call!(SYS_geteuid), call!(SYS_getegid)].map(id),
            no_new_privs: run().config.no_new_privs || is_inherited(),
        }
    }

    fn address_space_limit(&self) -> u64 {
        let mut limits = [u64::MAX; 2];
        let ask = call!(SYS_prlimit64, 0, libc::RLIMIT_AS, 0, limits.as_mut_ptr());
        // SAFETY: the kernel writes the two limits.
        let _ = unsafe { self.thread.syscall(ask) };
        limits[0]
    }
}
