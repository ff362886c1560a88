//! The process that is about to exec, and the files that it names.

use core::ffi::CStr;

use libc::{EACCES, EPERM, S_IFMT, S_IFREG};

use crate::headers::{ReadAt, reader_of};
use crate::image::{Image, classify};

/// Enough for the program headers of most files, which then take no further call.
const HEAD_SIZE: usize = 1024;

/// A file that an exec involves.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    /// The one that the call names.
    Target,
    /// From a `#!` line.
    Interpreter(&'a CStr),
    /// A program's dynamic loader.
    Loader(&'a CStr),
    /// One that the dynamic loader maps: its libc, or its program when it is run as a command.
    Mapped(&'a CStr),
}

#[derive(Clone, Copy)]
pub struct Status {
    pub mode: u32,
    /// The user, then the group.
    pub owner: [u32; 2],
    pub size: u64,
    /// The device and the inode.
    pub identity: (u64, u64),
}

/// The ids that the exec is made with: the user's, then the group's. `None` if one is not known.
#[derive(Clone, Copy)]
pub struct Credentials {
    pub real: [Option<u32>; 2],
    pub effective: [Option<u32>; 2],
    pub no_new_privs: bool,
}

pub trait Host {
    type File;

    /// `EPERM` says that the host may not ask.
    fn status(&mut self, name: Name<'_>) -> Result<Status, i32>;
    /// For reading. It follows [`Host::status`] of the same name.
    fn open(&self, name: Name<'_>) -> Option<Self::File>;
    /// Likewise: the errno with which the kernel would refuse to execute it.
    fn check_execute(&self, name: Name<'_>) -> Result<(), i32>;
    /// Returns how many bytes it read.
    fn read_at(&self, file: &Self::File, offset: u64, buffer: &mut [u8]) -> usize;
    /// Likewise; zero for what is no link.
    fn read_link(&self, path: &CStr, buffer: &mut [u8]) -> usize;
    fn has_capabilities(&self, file: &Self::File) -> bool;
    fn is_on_nosuid_mount(&self, file: &Self::File) -> bool;
    /// `None` past the last, or if it does not fit.
    fn argument<'a>(&self, index: usize, buffer: &'a mut [u8]) -> Option<&'a CStr>;
    /// Whether one of the new program's variables starts so.
    fn has_variable(&self, prefix: &[u8]) -> bool;
    fn credentials(&self) -> Credentials;
    fn address_space_limit(&self) -> u64;
    /// Whether this is the dynamic loader of the machine, for which the library was built.
    fn is_own_loader(&self, identity: (u64, u64)) -> bool;
    /// The `N` of the `GLIBC_2.N` that the library needs.
    fn needed_glibc(&self) -> u32;
}

pub(super) struct Opened<File> {
    /// `None` if it may be executed, but not read.
    pub file: Option<File>,
    pub status: Status,
    head: [u8; HEAD_SIZE],
    head_length: usize,
}

impl<File> Opened<File> {
    /// `None` if the host may not ask.
    pub fn new(host: &mut impl Host<File = File>, name: Name<'_>) -> Result<Option<Self>, i32> {
        // First, because opening a device or a FIFO has effects.
        let status = match host.status(name) {
            Err(EPERM) => return Ok(None),
            status => status?,
        };
        let is_executable = status.mode & 0o111 != 0 || matches!(name, Name::Mapped(_));
        if status.mode & S_IFMT != S_IFREG || !is_executable {
            return Err(EACCES);
        }
        let (file, mut head) = (host.open(name), [0; HEAD_SIZE]);
        let head_length = file.as_ref().map_or(0, |it| host.read_at(it, 0, &mut head));
        Ok(Some(Opened {
            file,
            status,
            head,
            head_length,
        }))
    }

    pub fn reader(&self, host: &impl Host<File = File>) -> impl ReadAt {
        move |offset: u64, buffer: &mut [u8]| match &self.file {
            Some(file) if offset.saturating_add(buffer.len() as u64) > HEAD_SIZE as u64 => {
                host.read_at(file, offset, buffer)
            }
            _ => reader_of(&self.head[..self.head_length])(offset, buffer),
        }
    }

    pub fn image(&self, host: &impl Host<File = File>) -> Image {
        classify(self.reader(host))
    }
}
