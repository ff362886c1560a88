//! Where a copy of the library goes, and how it gets there whole.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use anyhow::{Context, bail, ensure};
use nix::sys::stat::{Mode, umask};
use nix::unistd::geteuid;
use syscomb_symbols::HostFiles;
use tempfile::{Builder, NamedTempFile};

use super::original::{NAME, Original};
use super::safety;

pub const VARIABLE: &str = "SYSCOMB_LIBRARY_DIR";

const BUILD_PREFIX: &str = concat!(env!("CARGO_PKG_VERSION"), "-");
const DIRECTORY_MODE: u32 = 0o755;

/// systemd-tmpfiles does not remove a sticky file for its age. A confined program of the same user
/// cannot write to this one without `chmod`.
const FILE_MODE: u32 = libc::S_ISVTX | 0o444;

enum Place {
    Directory(&'static str),
    InHome(&'static str),
    /// A directory in which every user makes entries.
    InShared(&'static str),
}

/// Those that outlast a restart come first.
const PLACES: [Place; 6] = [
    Place::Directory("/var/lib/syscomb"),
    Place::InHome(".local/lib/syscomb"),
    Place::InShared("/var/tmp"),
    Place::Directory("/run/syscomb"),
    Place::InShared("/tmp"),
    Place::InShared("/dev/shm"),
];

pub fn is_temporary(library: &Path) -> bool {
    let is_within = |top| library.starts_with(top);
    let is_our_choice = named_place().is_none() && library.parent().is_some_and(is_build_directory);
    is_our_choice && ["/run", "/tmp", "/dev/shm"].into_iter().any(is_within)
}

fn is_build_directory(directory: &Path) -> bool {
    let name = directory.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| name.starts_with(BUILD_PREFIX))
}

fn named_place() -> Option<PathBuf> {
    let name = env::var_os(VARIABLE).filter(|name| !name.is_empty());
    name.map(PathBuf::from)
}

/// Finds the copy, or makes it. No copy is ever removed: a program may yet exec with it.
pub fn copy(original: &Original) -> anyhow::Result<PathBuf> {
    // A directory must be born open: another run may look at it before a `chmod`.
    let callers = umask(Mode::S_IWGRP | Mode::S_IWOTH);
    let copy = match named_place() {
        Some(place) => copy_into(&place, original)
            .with_context(|| format!("{VARIABLE} names no safe place for {NAME}")),
        None => copy_into_first_safe_place(original),
    };
    umask(callers);
    copy
}

fn copy_into_first_safe_place(original: &Original) -> anyhow::Result<PathBuf> {
    let mut causes = String::new();
    for place in PLACES {
        match (place.directory()).and_then(|directory| copy_into(&directory, original)) {
            Ok(copy) => return Ok(copy),
            Err(cause) => causes += &format!("\n  {cause:#}"),
        }
    }
    bail!(
        "there is no safe place for {NAME}:{causes}\n\
         set {VARIABLE} to a directory that all users can reach and only you can write to, \
         or install the .deb or the tarball"
    )
}

impl Place {
    fn directory(&self) -> anyhow::Result<PathBuf> {
        match self {
            Place::Directory(path) => Ok(path.into()),
            Place::InHome(path) => {
                let home = env::home_dir().filter(|home| home.is_absolute() && home.is_dir());
                Ok(home.context("there is no home directory")?.join(path))
            }
            Place::InShared(shared) => own_directory_in(&settle(shared.as_ref())?),
        }
    }
}

/// Another user can take any name that is known beforehand, but not a random one.
fn own_directory_in(shared: &Path) -> anyhow::Result<PathBuf> {
    let name = format!("syscomb-{}", geteuid());
    let is_usable = |path: &PathBuf| {
        let is_ours = |entry: fs::Metadata| entry.is_dir() && entry.uid() == geteuid().as_raw();
        path.symlink_metadata().is_ok_and(is_ours) && safety::check_path(path).is_ok()
    };
    let usual = shared.join(&name);
    make_directory(&usual)?;
    if is_usable(&usual) {
        return Ok(usual);
    }
    let prefix = format!("{name}-");
    let entries = fs::read_dir(shared).into_iter().flatten().flatten();
    let earlier = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    if let Some(earlier) = earlier.map(|entry| entry.path()).filter(is_usable).min() {
        return Ok(earlier);
    }
    let mode = Permissions::from_mode(DIRECTORY_MODE);
    let mut builder = Builder::new();
    Ok((builder
        .prefix(&prefix)
        .permissions(mode)
        .tempdir_in(shared)?)
    .keep())
}

fn copy_into(place: &Path, original: &Original) -> anyhow::Result<PathBuf> {
    let name = format!("{BUILD_PREFIX}{}", original.build_hash);
    let copy = settle(&path::absolute(place)?.join(name))?.join(NAME);
    if !is_whole(&copy, original) {
        write(&copy, original).with_context(|| format!("cannot write {copy:?}"))?;
    }
    Ok(copy)
}

/// Returns `directory` without symbolic links, made and found safe. Nothing is made
/// below what is not safe, nor where another user's link leads.
fn settle(directory: &Path) -> anyhow::Result<PathBuf> {
    let existing = directory.ancestors().find(|step| step.exists());
    let existing = existing.context("there is no root directory")?;
    let root = fs::metadata("/")?.uid();
    for step in existing.ancestors().filter(|step| step.is_symlink()) {
        let owner = step.symlink_metadata()?.uid();
        ensure!(
            safety::is_trusted(owner) || owner == root,
            "{step:?} is a link that belongs to uid {owner}"
        );
    }
    let mut settled = fs::canonicalize(existing)?;
    let missing = directory.strip_prefix(existing)?;
    safety::check_spelling(&settled.join(missing))?;
    safety::check_path(&settled)?;
    safety::check_mount(&settled)?;
    for name in missing {
        settled.push(name);
        make_directory(&settled)?;
        safety::check_path(&settled)?;
    }
    Ok(settled)
}

fn make_directory(path: &Path) -> anyhow::Result<()> {
    match DirBuilder::new().mode(DIRECTORY_MODE).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made.with_context(|| format!("cannot create {path:?}")),
    }
}

/// A confined program of the same user may have changed it.
fn is_whole(copy: &Path, original: &Original) -> bool {
    let has_content = |(bytes, _)| AsRef::<[u8]>::as_ref(&bytes) == original.bytes();
    safety::check_path(copy).is_ok() && HostFiles::open(copy).is_ok_and(has_content)
}

fn write(copy: &Path, original: &Original) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(copy.parent().unwrap_or(copy))?;
    draft.write_all(original.bytes())?;
    let file = draft.as_file();
    file.set_permissions(Permissions::from_mode(FILE_MODE))?;
    file.sync_all()?;
    match draft.persist_noclobber(copy) {
        Ok(_) => Ok(()),
        // The file of a run that won the race stays, since a guard's probe is on its inode.
        Err(_) if is_whole(copy, original) => Ok(()),
        Err(damaged) => Ok(damaged.file.persist(copy).map(drop)?),
    }
}
