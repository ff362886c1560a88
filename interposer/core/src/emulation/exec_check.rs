//! The process that is about to exec, as the preload check asks about it.

use core::ffi::CStr;
use core::mem::MaybeUninit;

use syscomb_symbols::preload::{Credentials, Host, Name};

use super::exec_environment::Environment;
use crate::state::Thread;
use crate::state::file::{File, status_at};
use crate::state::run::run;
use crate::sys::{Errno, Syscall, Text, call, memory, number};

/// An `execve` or an `execveat`.
pub struct Exec<'a> {
    thread: &'a Thread,
    directory: i32,
    /// The address of a C string.
    pub path: u64,
    flags: i32,
    arguments: u64,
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
        Exec {
            thread,
            directory: if is_at {
                call.args[0] as i32
            } else {
                libc::AT_FDCWD
            },
            path: call.args[first],
            flags: if is_at { call.args[4] as i32 } else { 0 },
            arguments: call.args[first + 1],
            environment: Environment::at(call.args[first + 2]),
            environment_index: first + 2,
            last: (0, 0),
        }
    }

    /// The directory, path and flags with which to look a file up.
    fn place(&self, name: Name<'_>) -> (i32, u64, i32) {
        let lookup = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW;
        match name {
            Name::Target => (self.directory, self.path, self.flags & lookup),
            Name::Interpreter(path) | Name::Argument(path) => {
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

    fn status(&mut self, name: Name<'_>) -> Result<(u32, [u32; 2]), i32> {
        let (directory, path, flags) = self.place(name);
        let status =
            status_at(self.thread, directory, path, flags).map_err(|Errno(errno)| errno)?;
        self.last = (status.st_dev, status.st_ino);
        Ok((status.st_mode, [status.st_uid, status.st_gid]))
    }

    fn open(&self, name: Name<'_>) -> Option<File<'a>> {
        let open =
            |directory, path| File::open_at(self.thread, directory, path, libc::O_RDONLY).ok();
        let (directory, path, _) = self.place(name);
        let file = File::held_by_program(self.thread, self.last).or_else(|| {
            if memory::read::<u8>(path).ok()? != 0 {
                return open(directory, path);
            }
            // The program's descriptor is O_PATH, or far from the others.
            let link = Text::<32>::new(format_args!("/proc/self/fd/{directory}"));
            open(libc::AT_FDCWD, link.bytes().as_ptr() as u64)
        });
        // The state may allow opening, but not reading.
        file.filter(|file| file.read_at(0, &mut [0]).is_ok())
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
        let mut pointers = Environment::at(self.arguments).variables();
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
