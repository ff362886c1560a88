//! The file system, through the standard library.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use memmap2::Mmap;
use syscomb_config::FileVersion;

use crate::Files;

pub struct HostFiles;

impl HostFiles {
    /// Maps a regular file, and says which file that was.
    pub fn open(path: &Path) -> io::Result<(Mmap, Metadata)> {
        // Without O_NONBLOCK, opening a FIFO waits for a writer.
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok((HostFiles::map_file(&file)?, metadata))
    }

    pub fn map_file(file: &File) -> io::Result<Mmap> {
        #[allow(unsafe_code)]
        // SAFETY: programs and libraries are replaced by renaming, not changed
        // in place; the dynamic loader maps them on the same assumption.
        unsafe {
            Mmap::map(file)
        }
    }

    pub fn version_of(file: &Metadata) -> FileVersion {
        FileVersion {
            device: file.dev(),
            inode: file.ino(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Files for HostFiles {
    type Bytes = Mmap;

    fn map(&self, path: &[u8]) -> Option<Mmap> {
        let (bytes, _) = HostFiles::open(Path::new(OsStr::from_bytes(path))).ok()?;
        Some(bytes)
    }

    fn version(&self, path: &[u8]) -> Option<FileVersion> {
        let metadata = Path::new(OsStr::from_bytes(path)).metadata().ok()?;
        Some(HostFiles::version_of(&metadata))
    }
}
