//! Files, read with the calls that the dynamic loader makes too, which a state that can load or
//! execute a program allows.

use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::ops::{Deref, Range};

use syscomb_config::FileVersion;
use syscomb_config::handover::PassedFile;
use syscomb_symbols::ReadAt;

use super::Thread;
use crate::sys::{Errno, Syscall, Text, call};

/// How far to look for a descriptor of the program's: up to this number, or this many closed ones.
const SEARCH_LIMIT: u64 = 1024;
const SEARCH_GAP: u64 = 16;

pub struct File<'a> {
    thread: &'a Thread,
    pub descriptor: u64,
    /// Otherwise it is the program's, and stays open.
    pub is_ours: bool,
}

impl<'a> File<'a> {
    /// `path` is the address of a C string.
    pub fn open_at(
        thread: &'a Thread,
        directory: i32,
        path: u64,
        mode: i32,
    ) -> Result<Self, Errno> {
        File::open_for_exec(thread, directory, path, mode | libc::O_CLOEXEC)
    }

    /// Likewise, but an exec leaves it open.
    pub fn open_for_exec(
        thread: &'a Thread,
        directory: i32,
        path: u64,
        flags: i32,
    ) -> Result<Self, Errno> {
        let open = call!(SYS_openat, directory, path, flags);
        if !thread.may_make(&call!(SYS_close)) {
            return Err(Errno(libc::EPERM));
        }
        // SAFETY: the kernel only reads `path`.
        let descriptor = unsafe { thread.syscall(open) }?;
        Ok(File {
            thread,
            descriptor,
            is_ours: true,
        })
    }

    pub fn borrowed(thread: &'a Thread, descriptor: u64) -> Self {
        File {
            thread,
            descriptor,
            is_ours: false,
        }
    }

    /// It is closed when this is dropped, if it `is_ours`.
    pub fn passed(thread: &'a Thread, PassedFile { number, is_ours }: PassedFile) -> Self {
        File {
            thread,
            descriptor: number as u64,
            is_ours,
        }
    }

    /// A descriptor through which the program can read the file with this device and inode.
    /// Closing one of our own would drop the program's POSIX locks on that file.
    pub fn held_by_program(thread: &'a Thread, identity: (u64, u64)) -> Option<Self> {
        let mut last_open = 0;
        for descriptor in 0..SEARCH_LIMIT {
            let file = File::borrowed(thread, descriptor);
            match file.identity() {
                Ok(found) if found == identity && file.read_at(0, &mut [0]).is_ok() => {
                    return Some(file);
                }
                Ok(_) => last_open = descriptor,
                Err(_) if descriptor - last_open >= SEARCH_GAP => break,
                Err(_) => {}
            }
        }
        None
    }

    pub fn identity(&self) -> Result<(u64, u64), Errno> {
        self.status().map(|status| (status.st_dev, status.st_ino))
    }

    /// Allocates.
    pub fn open(thread: &'a Thread, path: &[u8], mode: i32) -> Result<Self, Errno> {
        let path = [path, b"\0"].concat();
        File::open_at(thread, libc::AT_FDCWD, path.as_ptr() as u64, mode)
    }

    pub fn status(&self) -> Result<libc::stat, Errno> {
        // Which of the two the loader uses depends on its version.
        let (descriptor, empty) = (self.descriptor, c"".as_ptr() as u64);
        status_at(self.thread, descriptor as i32, empty, libc::AT_EMPTY_PATH).or_else(|errno| {
            match errno.0 {
                libc::EBADF => Err(errno),
                _ => status_by(self.thread, |status| call!(SYS_fstat, descriptor, status)),
            }
        })
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, Errno> {
        let read = call!(
            SYS_pread64,
            self.descriptor,
            buffer.as_mut_ptr(),
            buffer.len(),
            offset
        );
        // SAFETY: the kernel writes within `buffer`.
        unsafe { self.thread.syscall(read) }.map(|length| length as usize)
    }

    pub fn reader(&self) -> impl ReadAt {
        |offset, buffer: &mut [u8]| self.read_at(offset, buffer).unwrap_or(0)
    }

    /// Its link in `/proc`.
    pub fn link(&self) -> Text<32> {
        Text::new(format_args!("/proc/self/fd/{}", self.descriptor))
    }

    /// Allocates.
    pub fn read_to_end(&self) -> Result<Vec<u8>, Errno> {
        let mut contents = Vec::new();
        let mut chunk = [0; 4096];
        loop {
            let read = call!(SYS_read, self.descriptor, chunk.as_mut_ptr(), chunk.len());
            // SAFETY: the kernel writes within `chunk`.
            match unsafe { self.thread.syscall(read) }? {
                0 => return Ok(contents),
                length => contents.extend_from_slice(&chunk[..length as usize]),
            }
        }
    }

    pub fn map(&self) -> Result<Mapping<'a>, Errno> {
        let size = self.status()?.st_size as usize;
        let map = call!(
            SYS_mmap,
            0,
            size,
            libc::PROT_READ,
            libc::MAP_PRIVATE,
            self.descriptor
        );
        // SAFETY: maps at a fresh address.
        let address = unsafe { self.thread.syscall(map) }?;
        Ok(Mapping {
            thread: self.thread,
            address,
            size,
        })
    }
}

impl Drop for File<'_> {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: touches no memory.
            let _ = unsafe { self.thread.syscall(call!(SYS_close, self.descriptor)) };
        }
    }
}

/// `path` is the address of a C string.
pub fn status_at(
    thread: &Thread,
    directory: i32,
    path: u64,
    flags: i32,
) -> Result<libc::stat, Errno> {
    status_by(thread, |status| {
        call!(SYS_newfstatat, directory, path, status, flags)
    })
}

/// The file that a link in `/proc` names, even if that is deleted. Allocates.
pub fn linked_path(thread: &Thread, link: *const u8) -> Option<Vec<u8>> {
    let mut path = [0; libc::PATH_MAX as usize];
    let read_link = call!(SYS_readlink, link, path.as_mut_ptr(), path.len());
    // SAFETY: the kernel reads the name, and writes within `path`.
    let path = &path[..unsafe { thread.syscall(read_link) }.ok()? as usize];
    Some(path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec())
}

fn status_by(thread: &Thread, call: impl FnOnce(u64) -> Syscall) -> Result<libc::stat, Errno> {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: the kernel writes one `stat`, for which zeros are valid too.
    unsafe {
        thread
            .syscall(call(status.as_mut_ptr() as u64))
            .map(|_| status.assume_init())
    }
}

pub struct Mapping<'a> {
    thread: &'a Thread,
    address: u64,
    size: usize,
}

impl Deref for Mapping<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: mapped readable until `drop`.
        unsafe { core::slice::from_raw_parts(self.address as *const u8, self.size) }
    }
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no longer borrowed.
        let _ = unsafe {
            self.thread
                .syscall(call!(SYS_munmap, self.address, self.size))
        };
    }
}

impl<'a> syscomb_symbols::Files for &'a Thread {
    type Bytes = Mapping<'a>;

    fn map(&self, path: &[u8]) -> Option<Mapping<'a>> {
        // Later only libraries are read, which the dynamic loader has just closed itself.
        let held = match self.is_exempt.get() {
            true => {
                File::held_by_program(self, self.version(path).map(|it| (it.device, it.inode))?)
            }
            false => None,
        };
        let file = held.or_else(|| File::open(self, path, libc::O_RDONLY).ok());
        file?.map().ok()
    }

    fn version(&self, path: &[u8]) -> Option<FileVersion> {
        let name = [path, b"\0"].concat();
        let status = status_at(self, libc::AT_FDCWD, name.as_ptr() as u64, 0)
            .or_else(|errno| match errno.0 {
                libc::ENOENT => Err(errno),
                _ => File::open(self, path, libc::O_RDONLY)?.status(),
            })
            .ok()?;
        Some(FileVersion {
            device: status.st_dev,
            inode: status.st_ino,
            changed: (status.st_ctime, status.st_ctime_nsec),
        })
    }
}

/// As `/proc` spells them.
type Rights = [u8; 4];

/// Each mapping of the process. Allocates.
pub fn mappings(thread: &Thread) -> Result<Vec<(Range<u64>, Rights)>, Errno> {
    let maps = File::open(thread, b"/proc/self/maps", libc::O_RDONLY)?.read_to_end()?;
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(3, |&byte| byte == b' ' || byte == b'-');
        let mut address = || u64::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok();
        Some((address()?..address()?, *fields.next()?.first_chunk()?))
    };
    Ok(Vec::from_iter(
        maps.split(|&byte| byte == b'\n').filter_map(parse),
    ))
}
