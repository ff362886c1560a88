//! Giving an existing file new contents, and changing nothing else about it.
//!
//! A rename shows readers the old file or the whole new one, so that comes first. Where a new
//! file cannot stand in for the old, the old one is written in place.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{AtFlags, FallocateFlags, StatxAttributes, StatxFlags, fallocate, statx};
use rustix::io::Errno;
use syscomb_policy::MAX_BYTES;

use super::attributes;
use super::new_file::{BlockedSignals, NewFile, directory_of};

/// `old` is the file at `path`, locked for writing.
pub fn rewrite(old: &File, path: &Path, json: &[u8]) -> io::Result<()> {
    let Some(mut new) = stand_in(old, path) else {
        return in_place(old, json);
    };
    new.file.write_all(json)?;
    let via = path.with_file_name(format!(".syscomb-{}", old.metadata()?.ino()));
    match new.replace(path, &via) {
        Err(error) if is_refusal(&error) => in_place(old, json),
        renamed => renamed,
    }
}

/// Fails if [`rewrite`] would find no room for `size` bytes.
pub fn check_room(old: &File, path: &Path, size: usize) -> io::Result<()> {
    if let Some(mut new) = stand_in(old, path) {
        return new.file.write_all(&vec![0; size]);
    }
    match fallocate(old, FallocateFlags::KEEP_SIZE, 0, size as u64) {
        Err(Errno::NOTSUP) => Ok(()),
        reserved => Ok(reserved?),
    }
}

/// An empty file with the attributes of `old`, unless those or a new file cannot be had, or
/// `old` is a mount point, which no rename replaces.
fn stand_in(old: &File, path: &Path) -> Option<NewFile> {
    let status = statx(old, "", AtFlags::EMPTY_PATH, StatxFlags::empty());
    let is_mounted =
        status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT));
    if is_mounted {
        return None;
    }
    let new = NewFile::new(directory_of(path), 0o600).ok()?;
    attributes::copy(old, &new.file).ok().map(|()| new)
}

/// As by a sticky directory, or a mount elsewhere. A failing disk is no reason to try in place.
fn is_refusal(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ResourceBusy | ErrorKind::AlreadyExists
    )
}

fn in_place(file: &File, json: &[u8]) -> io::Result<()> {
    let _signals = BlockedSignals::new()?;
    let old_size = file.metadata()?.len();
    // Blanks cover the old end, so that the file is a policy after each of these calls.
    let mut padded = json.to_vec();
    padded.resize(json.len().max(MAX_BYTES.min(old_size as usize)), b' ');
    let mut covered = vec![0; padded.len().min(old_size as usize)];
    file.read_exact_at(&mut covered, 0)?;

    let written = file.write_all_at(&padded, 0).and_then(|()| file.sync_all());
    if written.is_err() {
        let _ = (file.write_all_at(&covered, 0), file.set_len(old_size));
        return written;
    }
    file.set_len(json.len() as u64)?;
    file.sync_all()
}
