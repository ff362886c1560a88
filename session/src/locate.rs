//! Which points a loaded file holds. It need not be the file that was there at the start: it may
//! be a copy, or an upgrade may have replaced it.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use syscomb_policy::{Point, Policy};
use syscomb_symbols::{Files, HostFiles, SymbolError, build_id, code_size, find_symbol};
use thiserror::Error;

use crate::plan::{Build, FileVersion, Pin};

pub trait VersionedFiles: Files {
    fn version(&self, path: &[u8]) -> Option<FileVersion>;
}

impl VersionedFiles for HostFiles {
    fn version(&self, path: &[u8]) -> Option<FileVersion> {
        Some(FileVersion::of(&as_path(path).metadata().ok()?))
    }
}

impl FileVersion {
    pub fn of(file: &std::fs::Metadata) -> FileVersion {
        FileVersion {
            device: file.dev(),
            inode: file.ino(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Build {
    pub(crate) fn of(elf: &[u8]) -> Build {
        build_id(elf).map_or_else(|| Build::by_contents(elf), Build::Id)
    }

    fn by_contents(elf: &[u8]) -> Build {
        let mut hasher = DefaultHasher::new();
        hasher.write(elf);
        Build::Contents {
            size: elf.len(),
            hash: hasher.finish(),
        }
    }

    fn is_that_of(&self, elf: &[u8]) -> bool {
        match self {
            Build::Id(id) => build_id(elf).as_ref() == Some(id),
            Build::Contents { size, .. } => *size == elf.len() && *self == Build::by_contents(elf),
        }
    }
}

impl Pin {
    /// Whether a file elsewhere is another version of this one. The name alone would not do: a
    /// launcher often has its program's, and so have unrelated plugins.
    fn resembles(&self, path: &[u8], elf: &[u8]) -> bool {
        let size = code_size(elf);
        name_without_version(self.path.as_bytes()).eq(name_without_version(path))
            && size.abs_diff(self.code_size) <= size.min(self.code_size)
    }
}

/// `app-1.2` is `app`, and `libssl.so.3` is `libssl` and `so`.
fn name_without_version(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let name = as_path(path).file_name().unwrap_or_default().as_bytes();
    let parts = name.split(|byte| b"-.".contains(byte));
    parts.filter(|part| !part.iter().all(u8::is_ascii_digit))
}

#[derive(Clone, Copy)]
pub struct LoadedFile<'a> {
    pub path: &'a [u8],
    /// Opens that very file, even if `path` has come to name another.
    pub handle: &'a [u8],
}

/// Why a point is not found in a file that should hold it.
#[derive(Debug, Error)]
pub enum Lost {
    #[error("the file cannot be read")]
    Unreadable,
    #[error(
        "it is another build than the one that this address or offset is for; \
         learn the policy again"
    )]
    Rebuilt,
    #[error("this build does not define that function; name another, or install its debug symbols")]
    Undefined,
    #[error(transparent)]
    Symbols(#[from] SymbolError),
}

/// For each state whose point `file` holds or should hold, the ELF virtual addresses.
/// `had_point` says whether a state's point without a path was found at this path earlier.
pub fn locate_points(
    files: &impl VersionedFiles,
    (policy, pins): (&Policy, &[Option<Pin>]),
    file: LoadedFile<'_>,
    had_point: impl Fn(usize) -> bool,
) -> Vec<(usize, Result<Vec<u64>, Lost>)> {
    let version = LazyCell::new(|| files.version(file.handle));
    let contents = LazyCell::new(|| files.map(file.handle));
    let is_pinned = |pin: &Pin| *version == Some(pin.version);
    let is_named = |pin: &Pin| {
        let now = || files.version(pin.path.as_bytes());
        is_pinned(pin) || pin.path.as_bytes() == file.path || version.is_some() && *version == now()
    };
    // A policy may give two copies of one program different points.
    let is_named_at_all = LazyCell::new(|| pins.iter().flatten().any(is_named));
    let look_up = |point: &Point| match (point, &*contents) {
        (_, None) => Err(Lost::Unreadable),
        (Point::Symbol { symbol, offset, .. }, Some(elf)) => {
            let found = find_symbol(files, file.path, elf, symbol)?;
            let starts = found.iter().map(|definition| definition.address);
            let addresses = Vec::from_iter(starts.map(|start| start.wrapping_add(*offset)));
            (!addresses.is_empty())
                .then_some(addresses)
                .ok_or(Lost::Undefined)
        }
        _ => Err(Lost::Rebuilt),
    };
    let find_again = |point: &Point| match point.is_positional() && contents.is_some() {
        true => Err(Lost::Rebuilt),
        false => look_up(point),
    };
    let locate_pinned = |point: &Point, pin: &Pin| {
        if is_pinned(pin) {
            return Some(Ok(pin.addresses.clone()));
        }
        let is_named = is_named(pin);
        if !is_named && *is_named_at_all {
            return None;
        }
        if (contents.as_ref()).is_some_and(|elf| pin.build.is_that_of(elf)) {
            return Some(Ok(pin.addresses.clone()));
        }
        let is_successor = || (contents.as_ref()).is_some_and(|elf| pin.resembles(file.path, elf));
        (is_named || is_successor()).then(|| find_again(point))
    };
    let locate = |id: usize, point: &Point| match (point, &pins[id]) {
        (Point::Syscall(_), _) => None,
        (_, Some(pin)) => locate_pinned(point, pin),
        (_, None) => match look_up(point) {
            Err(Lost::Unreadable | Lost::Undefined) if !had_point(id) => None,
            found => Some(found),
        },
    };
    let states = policy.states().iter().enumerate();
    states
        .filter_map(|(id, state)| Some((id, locate(id, state.probe.as_ref()?)?)))
        .collect()
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
