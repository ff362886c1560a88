//! The file behind the region.
//!
//! It is open twice. The programs share one description, with a lock on it that lasts while any
//! of them has it open or mapped. The collector tries for that lock through the other.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::Ordering::Release;

use memmap2::MmapRaw;
use syscomb_events::Region;

use crate::memory_file;

pub(crate) struct RegionFile {
    file: File,
    mapping: MmapRaw,
    /// Until the caller takes it.
    pub(crate) for_programs: Option<File>,
    is_disowned: bool,
}

impl RegionFile {
    /// Its ring has up to `ring` bytes, as the file size limit allows.
    pub(crate) fn create(mut ring: usize) -> io::Result<RegionFile> {
        while ring > Region::SMALLEST_RING
            && Region::size_with(ring) as u64 > memory_file::size_limit()
        {
            ring /= 2;
        }
        let size = Region::size_with(ring);
        let file = memory_file::of_size(c"syscomb-events", size)?;
        let (file, for_programs) = match reopen(&format!("/proc/self/fd/{}", file.as_raw_fd())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                unlinked_in("/dev/shm", size).or_else(|_| unlinked_in("/tmp", size))?
            }
            reopened => (file, reopened?),
        };
        for_programs.lock_shared()?;
        Ok(RegionFile {
            mapping: MmapRaw::map_raw(&file)?,
            file,
            for_programs: Some(for_programs),
            is_disowned: false,
        })
    }

    pub(crate) fn region(&self) -> &Region {
        region_in(&self.mapping)
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// Whether no program has it any more, and so none ever will.
    pub(crate) fn is_unused(&self) -> bool {
        self.file.try_lock().is_ok()
    }

    /// Leaves the region to a forked copy of this value.
    pub(crate) fn disown(&mut self) {
        self.is_disowned = true;
    }

    pub(crate) fn announce_end(&self) {
        self.region()
            .collector_word()
            .store(Region::COLLECTOR_GONE, Release);
    }
}

impl Drop for RegionFile {
    fn drop(&mut self) {
        if !self.is_disowned {
            self.announce_end();
        }
    }
}

fn reopen(path: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// Without `/proc`, only a file that has a name can be opened twice.
fn unlinked_in(folder: &str, size: usize) -> io::Result<(File, File)> {
    let path = format!("{folder}/syscomb-events-{:x}", syscomb_events::cycles());
    let mut options = File::options();
    let file = options
        .read(true)
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?;
    let second = reopen(&path);
    fs::remove_file(path)?;
    // If the file were sparse, a full file system would be a SIGBUS in the program.
    memory_file::growing(size, || {
        Ok(nix::fcntl::posix_fallocate(&file, 0, size as i64)?)
    })?;
    Ok((file, second?))
}

/// After [`crate::Collector::detach`], when the exec has failed. The collector then ends without
/// reporting that the library never ran.
pub fn cancel_own_exec(region: &File) -> io::Result<()> {
    region_in(&MmapRaw::map_raw(region)?).cancel_exec(std::process::id());
    Ok(())
}

fn region_in(mapping: &MmapRaw) -> &Region {
    let region = Region::at(mapping.as_mut_ptr(), mapping.len()).expect("the file is a region's");
    // SAFETY: a region is made of atomics, which any contents and any other writer leave valid.
    unsafe { &*region }
}
