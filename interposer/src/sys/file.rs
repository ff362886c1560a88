//! Files, read with the calls that the dynamic loader makes too: a state that
//! can load or execute a program can afford them.

use std::mem::MaybeUninit;
use std::ops::Deref;

use syscomb_session::locate::VersionedFiles;
use syscomb_session::plan::FileVersion;

use super::{Call, Errno, call};
use crate::thread::Thread;

pub struct File<'a> {
    thread: &'a Thread,
    pub descriptor: u64,
}

impl<'a> File<'a> {
    /// `path` is the address of a C string.
    pub fn open_at(
        thread: &'a Thread,
        directory: i32,
        path: u64,
        mode: i32,
    ) -> Result<Self, Errno> {
        let open = call!(SYS_openat, directory, path, mode | libc::O_CLOEXEC);
        if !thread.may(&call!(SYS_close)) {
            return Err(Errno(libc::EPERM));
        }
        // SAFETY: the kernel only reads `path`.
        let descriptor = unsafe { thread.spend(open) }?;
        Ok(File { thread, descriptor })
    }

    /// Allocates.
    pub fn open(thread: &'a Thread, path: &[u8], mode: i32) -> Result<Self, Errno> {
        let path = [path, b"\0"].concat();
        File::open_at(thread, libc::AT_FDCWD, path.as_ptr() as u64, mode)
    }

    pub fn status(&self) -> Result<libc::stat, Errno> {
        // Which of the two the loader uses depends on its version.
        let (descriptor, empty) = (self.descriptor, c"".as_ptr() as u64);
        status_at(self.thread, descriptor as i32, empty, libc::AT_EMPTY_PATH)
            .or_else(|_| status_by(self.thread, |status| call!(SYS_fstat, descriptor, status)))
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
        unsafe { self.thread.spend(read) }.map(|length| length as usize)
    }

    /// Allocates.
    pub fn read_to_end(&self) -> Result<Vec<u8>, Errno> {
        let mut contents = Vec::new();
        let mut chunk = [0; 4096];
        loop {
            let read = call!(SYS_read, self.descriptor, chunk.as_mut_ptr(), chunk.len());
            // SAFETY: the kernel writes within `chunk`.
            match unsafe { self.thread.spend(read) }? {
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
        let address = unsafe { self.thread.spend(map) }?;
        Ok(Mapping {
            thread: self.thread,
            address,
            size,
        })
    }
}

impl Drop for File<'_> {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { self.thread.spend(call!(SYS_close, self.descriptor)) };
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

fn status_by(thread: &Thread, call: impl FnOnce(u64) -> Call) -> Result<libc::stat, Errno> {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: the kernel writes one `stat`, for which zeros are valid too.
    unsafe {
        thread
            .spend(call(status.as_mut_ptr() as u64))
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
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size) }
    }
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no longer borrowed.
        let _ = unsafe {
            self.thread
                .spend(call!(SYS_munmap, self.address, self.size))
        };
    }
}

impl<'a> syscomb_symbols::Files for &'a Thread {
    type Bytes = Mapping<'a>;

    fn map(&self, path: &[u8]) -> Option<Mapping<'a>> {
        File::open(self, path, libc::O_RDONLY).ok()?.map().ok()
    }
}

impl VersionedFiles for &Thread {
    fn version(&self, path: &[u8]) -> Option<FileVersion> {
        let name = [path, b"\0"].concat();
        let status = status_at(self, libc::AT_FDCWD, name.as_ptr() as u64, 0)
            .or_else(|_| File::open(self, path, libc::O_RDONLY)?.status())
            .ok()?;
        Some(FileVersion {
            device: status.st_dev,
            inode: status.st_ino,
            changed: (status.st_ctime, status.st_ctime_nsec),
        })
    }
}
