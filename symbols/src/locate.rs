//! Which points a loaded file holds. It need not be the file that was there at the start: it may
//! be a copy, or an upgrade may have replaced it.

use alloc::string::String;
use alloc::vec::Vec;
use core::cell::LazyCell;

use libc::{Elf64_Phdr, PF_X, PT_LOAD};
use siphasher::sip::SipHasher13;
use syscomb_config::resources::name_of;
use syscomb_config::{Build, CodePoint, Resolved};
use thiserror::Error;

use crate::{Files, SymbolError, build_id, find_symbol};

#[derive(Clone, Copy)]
pub struct LoadedFile<'a> {
    pub path: &'a [u8],
    /// Opens that very file, even if `path` has come to name another.
    pub handle: &'a [u8],
    /// As [`crate::code_size`] gives it.
    pub code_size: u64,
}

impl<'a> LoadedFile<'a> {
    pub fn new(path: &'a [u8], handle: &'a [u8], headers: &[Elf64_Phdr]) -> Self {
        let code = (headers.iter()).filter(|it| it.p_type == PT_LOAD && it.p_flags & PF_X != 0);
        LoadedFile {
            path,
            handle,
            code_size: code.map(|it| it.p_filesz).fold(0, u64::saturating_add),
        }
    }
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
pub fn locate_points<'a>(
    files: &impl Files,
    points: impl Iterator<Item = (usize, &'a CodePoint)> + Clone,
    file: LoadedFile<'_>,
    had_point: impl Fn(usize) -> bool,
) -> Vec<(usize, Result<Vec<u64>, Lost>)> {
    let version = LazyCell::new(|| files.version(file.handle));
    let contents = LazyCell::new(|| files.map(file.handle));
    let is_unchanged = |first: &Resolved| *version == Some(first.version);
    let is_named = |first: &Resolved| {
        let now = || files.version(&first.path);
        is_unchanged(first) || first.path == file.path || version.is_some() && *version == now()
    };
    // A policy may give two copies of one program different points.
    let all_resolved = points.clone().flat_map(|(_, point)| &point.resolved);
    let is_named_at_all = LazyCell::new(|| all_resolved.clone().any(is_named));
    let look_up = |symbol: Option<&(String, u64)>| {
        let elf = contents.as_ref().ok_or(Lost::Unreadable)?;
        let (name, offset) = symbol.ok_or(Lost::Rebuilt)?;
        let found = find_symbol(files, file.path, elf, name)?;
        let addresses = Vec::from_iter(found.iter().map(|it| it.address.wrapping_add(*offset)));
        (!addresses.is_empty())
            .then_some(addresses)
            .ok_or(Lost::Undefined)
    };
    let locate_again = |point: &'a CodePoint, first: &Resolved| {
        if is_unchanged(first) {
            return Some(Ok(first.addresses.clone()));
        }
        let is_named = is_named(first);
        // So most files are never opened.
        let is_alike =
            file.code_size.abs_diff(first.code_size) <= file.code_size.min(first.code_size);
        if !is_named && (!is_alike || *is_named_at_all) {
            return None;
        }
        if (contents.as_ref()).is_some_and(|elf| is_build(&first.build, elf)) {
            return Some(Ok(first.addresses.clone()));
        }
        // The name alone would not do: a launcher often has its program's, and so have unrelated plugins.
        let is_successor = || {
            contents.is_some()
                && name_without_version(&first.path).eq(name_without_version(file.path))
        };
        // In another build, the same count of bytes leads to other code.
        let symbol = point.symbol.as_ref().filter(|(_, offset)| *offset == 0);
        (is_named || is_successor()).then(|| look_up(symbol))
    };
    let locate = |id: usize, point: &'a CodePoint| match &point.resolved {
        Some(first) => locate_again(point, first),
        None => match look_up(point.symbol.as_ref()) {
            Err(Lost::Unreadable | Lost::Undefined) if !had_point(id) => None,
            found => Some(found),
        },
    };
    (points.filter_map(|(id, point)| Some((id, locate(id, point)?)))).collect()
}

pub fn build_of(elf: &[u8]) -> Build {
    build_id(elf).map_or_else(|| by_contents(elf), Build::Id)
}

fn by_contents(elf: &[u8]) -> Build {
    Build::Contents {
        size: elf.len(),
        hash: SipHasher13::new().hash(elf),
    }
}

fn is_build(build: &Build, elf: &[u8]) -> bool {
    match build {
        Build::Id(id) => build_id(elf).as_ref() == Some(id),
        Build::Contents { size, .. } => *size == elf.len() && *build == by_contents(elf),
    }
}

/// `app-1.2` is `app`, and `libssl.so.3` is `libssl` and `so`.
fn name_without_version(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = name_of(path).split(|byte| b"-.".contains(byte));
    parts.filter(|part| !part.iter().all(u8::is_ascii_digit))
}
