//! The names that a call's relative paths start from, as they were when it began.

use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};

/// Absolute paths, by descriptor or `AT_FDCWD`.
pub(super) type Bases = Vec<(i32, Vec<u8>)>;

/// A thread whose state does not let it ask the kernel, and which waits while we do.
pub(super) struct Waiter {
    pub(super) tid: u32,
    /// It keeps `mark` at this address for as long as it waits.
    pub(super) address: u64,
    pub(super) mark: u64,
}

impl Waiter {
    pub(super) fn path_of(&self, descriptor: i32) -> Option<Vec<u8>> {
        let link = match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.tid),
            _ => format!("/proc/{}/fd/{descriptor}", self.tid),
        };
        let path = fs::read_link(&link)
            .ok()
            .filter(|path| path.is_absolute())?;
        let open = identity(&fs::metadata(&link).ok()?);
        let leads_there = fs::symlink_metadata(&path).is_ok_and(|named| identity(&named) == open);
        let path = path.into_os_string().into_vec();
        let path = match path.strip_suffix(b" (deleted)") {
            _ if leads_there => path,
            Some(name) if name.starts_with(b"/memfd:") => name.to_vec(),
            _ => return None,
        };
        self.still_waits().then_some(path)
    }

    /// It may have given up and gone elsewhere, and in a pid namespace its id is another's.
    fn still_waits(&self) -> bool {
        let mut found = [0; 8];
        let memory = File::open(format!("/proc/{}/mem", self.tid));
        let read = memory.and_then(|memory| memory.read_exact_at(&mut found, self.address));
        read.is_ok() && u64::from_ne_bytes(found) == self.mark
    }
}

pub(super) fn identity(file: &Metadata) -> [u8; 16] {
    (u128::from(file.dev()) << 64 | u128::from(file.ino())).to_ne_bytes()
}
