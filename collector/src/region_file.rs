//! The file behind the region, and its directory.
//!
//! Anyone may open the file, so that a child which dropped its uid still can
//! after an exec; but its name is random and its directory cannot be listed.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Release;
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use nix::sys::resource::{Resource, getrlimit};
use syscomb_events::Region;

use crate::{CollectorError, truncation};

const SIZE: usize = size_of::<Region>();
const PREFIX: &str = "syscomb-events-";
/// A younger directory may not have been locked by its collector yet.
const STALE_AGE: Duration = Duration::from_secs(60);

pub(crate) struct RegionFile {
    path: PathBuf,
    file: File,
    mapping: MmapRaw,
    directory: Directory,
}

/// Removed when dropped, and locked until then to tell it from a leftover.
struct Directory {
    /// `None` once it is gone, or another process's to remove.
    path: Option<PathBuf>,
    lock: Option<File>,
}

impl RegionFile {
    pub(crate) fn create() -> Result<RegionFile, CollectorError> {
        // Growing a file past the limit raises SIGXFSZ, which would kill the caller.
        if let Ok((limit, _)) = getrlimit(Resource::RLIMIT_FSIZE)
            && limit < SIZE as u64
        {
            return Err(CollectorError::FileSizeLimit {
                needed: SIZE as u64,
                limit,
            });
        }
        RegionFile::create_in(Path::new("/dev/shm")).or_else(|shm| {
            RegionFile::create_in(Path::new("/tmp"))
                .map_err(|tmp| CollectorError::Region { shm, tmp })
        })
    }

    fn create_in(parent: &Path) -> io::Result<RegionFile> {
        let folder = parent.join(format!("{PREFIX}{:016x}", random()? as u64));
        DirBuilder::new().mode(0o700).create(&folder)?;
        let mut directory = Directory {
            path: Some(folder.clone()),
            lock: None,
        };
        fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
        directory.lock.insert(File::open(&folder)?).lock_shared()?;

        let path = folder.join(format!("{:032x}", random()?));
        let file = File::create_new(&path)?;
        file.set_permissions(Permissions::from_mode(0o666))?;
        // If the file were sparse, a full file system would be a SIGBUS in the program.
        nix::fcntl::posix_fallocate(&file, 0, SIZE as i64)?;
        let mapping = map(&file)?;
        Ok(RegionFile {
            path,
            file,
            mapping,
            directory,
        })
    }

    /// Removes what killed collectors have left beside this region. It uses libc's
    /// malloc, so it is not for the program's own process.
    pub(crate) fn tidy_up(&self) {
        self.path
            .ancestors()
            .nth(2)
            .into_iter()
            .for_each(remove_leftovers);
    }

    /// Installs a signal handler, so it is not for the program's own process.
    pub(crate) fn survive_truncation(&self) {
        truncation::survive(self.region(), self.file.as_raw_fd());
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn region(&self) -> &Region {
        region_in(&self.mapping)
    }

    pub(crate) fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        (self.directory.lock.iter().chain([&self.file])).map(File::as_raw_fd)
    }

    /// Whether `in_use` is false at a moment when no program maps the region.
    pub(crate) fn is_deserted(&self, in_use: impl Fn() -> bool) -> bool {
        // Asking first keeps the lock out of the way of a program that is starting.
        if in_use() || self.file.try_lock().is_err() {
            return false;
        }
        let deserted = !in_use();
        let _ = self.file.unlock();
        deserted
    }

    /// No later program can open the region.
    pub(crate) fn remove(&mut self) {
        self.directory.remove();
    }

    /// Leaves the region to a forked copy of this value.
    pub(crate) fn disown(&mut self) {
        self.directory.path = None;
    }

    pub(crate) fn announce_end(&self) {
        self.region()
            .collector_word()
            .store(Region::COLLECTOR_GONE, Release);
    }
}

impl Drop for RegionFile {
    fn drop(&mut self) {
        if self.directory.path.is_some() {
            self.announce_end();
        }
    }
}

impl Directory {
    fn remove(&mut self) {
        if let Some(path) = self.path.take() {
            // What is left is removed by a later collector.
            let _ = fs::remove_dir_all(path);
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        self.remove();
    }
}

/// After [`crate::Collector::detach`], when the library will not run in this
/// process after all: its exec failed, or the program is static. The collector
/// then ends without reporting that.
pub fn cancel_own_exec(region: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(region)?;
    region_in(&map(&file)?).cancel_exec(std::process::id());
    Ok(())
}

fn map(file: &File) -> io::Result<MmapRaw> {
    MmapOptions::new().len(SIZE).map_raw(file)
}

fn region_in(mapping: &MmapRaw) -> &Region {
    // SAFETY: `map` gives a region's worth of page-aligned memory, and a region
    // is made of atomics, which any contents and any other writer leave valid.
    unsafe { &*mapping.as_ptr().cast() }
}

fn random() -> io::Result<u128> {
    let mut bytes = [0; 16];
    // SAFETY: the length is the buffer's.
    let length = unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), 0) };
    if length == 16 {
        Ok(u128::from_ne_bytes(bytes))
    } else {
        Err(io::Error::last_os_error())
    }
}

/// A collector that was killed, as service managers do, leaves its region behind.
fn remove_leftovers(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()) {
            let _ = remove_if_stale(&entry.path());
        }
    }
}

fn remove_if_stale(folder: &Path) -> io::Result<()> {
    let open = |path: &Path| {
        File::options()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(path)
    };
    let directory = open(folder)?;
    let metadata = directory.metadata()?;
    if metadata.uid() == nix::unistd::geteuid().as_raw()
        && metadata
            .modified()?
            .elapsed()
            .is_ok_and(|age| age > STALE_AGE)
    {
        directory.try_lock()?;
        for entry in fs::read_dir(folder)? {
            open(&entry?.path())?.try_lock()?;
        }
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn others_can_open_the_file_but_not_find_it() {
        let region = RegionFile::create().unwrap();
        let folder = region.path().parent().unwrap().to_owned();
        assert_eq!(region.path().metadata().unwrap().mode() & 0o7777, 0o666);
        assert_eq!(folder.metadata().unwrap().mode() & 0o7777, 0o711);
        drop(region);
        assert!(!folder.exists());
    }

    #[test]
    fn only_old_regions_that_nobody_holds_are_swept_away() {
        let parent = tempfile::tempdir().unwrap();
        let [held, mut mapped, mut young, mut stale] =
            [(); 4].map(|()| RegionFile::create_in(parent.path()).unwrap());
        let paths = [&held, &mapped, &young, &stale].map(|region| region.path().to_owned());
        for region in [&held, &mapped, &stale] {
            let directory = region.directory.lock.as_ref().unwrap();
            directory
                .set_modified(SystemTime::now() - 2 * STALE_AGE)
                .unwrap();
        }
        let program = File::open(mapped.path()).unwrap();
        program.lock_shared().unwrap();
        for killed in [&mut mapped, &mut young, &mut stale] {
            killed.disown();
            killed.directory.lock = None;
        }
        remove_leftovers(parent.path());
        assert_eq!(paths.map(|path| path.exists()), [true, true, true, false]);
    }
}
