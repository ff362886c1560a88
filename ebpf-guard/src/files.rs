//! The files whose code a subject runs.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use procfs::process::{MMPermissions, MMapPath, Process, all_processes};
use syscomb_symbols::{GLIBC_LOADER, HEAD_SIZE, HostFiles, Image, classify};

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

/// The executable file mappings of a process; none if it has ended.
pub fn mapped_by(pid: u32) -> Vec<Mapping> {
    let maps = Process::new(pid.cast_signed()).and_then(|process| process.maps());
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
            let owned =
                processes.filter(|process| process.status().is_ok_and(|status| status.ruid == uid));
            owned.map(|process| process.pid.cast_unsigned()).collect()
        }
    }
}

pub fn image_of(elf: &[u8]) -> Image {
    classify(&elf[..elf.len().min(HEAD_SIZE)], |offset, buffer| {
        let mut rest = elf.get(offset as usize..).unwrap_or_default();
        std::io::Read::read(&mut rest, buffer).unwrap_or(0)
    })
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
