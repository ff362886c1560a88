//! The files whose code a subject runs.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use procfs::FromBufRead;
use procfs::process::{MMPermissions, MMapPath, MemoryMaps, Status, all_processes};
use syscomb_symbols::{GLIBC_LOADER, HostFiles, Image, classify, reader_of};

use crate::{Subject, cgroup};

pub struct Mapping {
    /// As the process knows it.
    pub name: PathBuf,
    /// Leads to the same file from any mount namespace, and after it was deleted.
    pub handle: PathBuf,
    pub inode: u64,
    pub start: u64,
    pub offsets: std::ops::Range<u64>,
}

/// procfs gives up on a whole file for one name in it that is not UTF-8.
pub fn read_proc<T: FromBufRead>(pid: u32, file: &str) -> Option<T> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    T::from_buf_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()
}

/// The executable file mappings of a process; none if it has ended.
pub fn mapped_by(pid: u32) -> Vec<Mapping> {
    let maps = read_proc::<MemoryMaps>(pid, "maps");
    let mappings = maps.into_iter().flatten().filter_map(|map| {
        let (MMapPath::Path(name), (start, end)) = (map.pathname, map.address) else {
            return None;
        };
        map.perms.contains(MMPermissions::EXECUTE).then(|| Mapping {
            name,
            handle: format!("/proc/{pid}/map_files/{start:x}-{end:x}").into(),
            inode: map.inode,
            start,
            offsets: map.offset..map.offset + (end - start),
        })
    });
    mappings.collect()
}

/// A thread's id serves for its process.
pub fn processes_of(subject: &Subject) -> Vec<u32> {
    match *subject {
        Subject::Launch { .. } => Vec::new(),
        Subject::Process(id) | Subject::Thread(id) => vec![id],
        Subject::Cgroup(ref path) => cgroup::members(path),
        Subject::User(uid) => {
            let processes = all_processes().into_iter().flatten().flatten();
            let pids = processes.map(|process| process.pid.cast_unsigned());
            let owner = |pid| read_proc::<Status>(pid, "status").map(|status| status.ruid);
            pids.filter(|&pid| owner(pid) == Some(uid)).collect()
        }
    }
}

pub fn image_of(elf: &[u8]) -> Image {
    classify(reader_of(elf))
}

/// The libraries that glibc's loader would give `program`. It is asked with the program's own ids.
pub fn libraries_of(program: &Path, (uid, gid): (u32, u32)) -> Vec<PathBuf> {
    if !HostFiles::open(program).is_ok_and(|(elf, _)| image_of(&elf) == Image::Glibc) {
        return Vec::new();
    }
    let mut loader = Command::new(Path::new("/lib64").join(GLIBC_LOADER));
    loader.arg("--list").arg(program).uid(uid).gid(gid);
    let listing = loader
        .stdin(Stdio::null())
        .output()
        .map(|output| output.stdout);
    let listing = String::from_utf8_lossy(listing.as_deref().unwrap_or_default());
    let paths = listing.lines().filter_map(|line| {
        let (place, _address) = line.rsplit_once(" (0x")?;
        let path = place
            .split_once(" => ")
            .map_or(place.trim(), |(_, path)| path);
        path.contains('/').then(|| PathBuf::from(path))
    });
    paths.filter(|path| !path.ends_with(GLIBC_LOADER)).collect()
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::{env, io, process};

    use super::*;

    const LATIN_1: &[u8] = b"caf\xe9";

    #[test]
    fn a_file_whose_name_is_not_utf8_hides_no_mapping() -> io::Result<()> {
        let file = tempfile::NamedTempFile::with_prefix(OsStr::from_bytes(LATIN_1))?;
        let _mapped = memmap2::MmapOptions::new().len(1).map_raw(file.as_file())?;
        let (mappings, program) = (mapped_by(process::id()), env::current_exe()?);
        assert!(mappings.iter().any(|mapping| mapping.name == program));
        Ok(())
    }

    #[test]
    fn a_process_whose_name_is_not_utf8_is_still_its_users() -> io::Result<()> {
        fs::write("/proc/self/comm", LATIN_1)?;
        let user = Subject::User(nix::unistd::getuid().as_raw());
        assert!(processes_of(&user).contains(&process::id()));
        Ok(())
    }
}
