//! The files and ports that a state may use.

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    Read,
    /// Opening a folder. It comes with reading, and is limited where that is.
    List,
    Write,
    Execute,
    Connect,
    Bind,
}

crate::spell!(Access as "access" {
    Read => "read",
    List => "list",
    Write => "write",
    Execute => "execute",
    Connect => "connect",
    Bind => "bind"
});

impl Access {
    pub const ALL: [Access; 6] = [
        Self::Read,
        Self::List,
        Self::Write,
        Self::Execute,
        Self::Connect,
        Self::Bind,
    ];
    pub const OF_FILES: [Access; 4] = [Self::Read, Self::List, Self::Write, Self::Execute];
    pub const OF_PORTS: [Access; 2] = [Self::Connect, Self::Bind];

    pub fn is_of_files(self) -> bool {
        self < Self::Connect
    }
}

/// For each access `None` if it is unlimited, or else a sorted list: of TCP ports, or of places in
/// a sorted list of paths. Whatever one access implies of another is listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowed {
    pub lists: [Option<Vec<u32>>; Access::ALL.len()],
    /// Whether a filter already refuses each way to truncate a file without opening it for writing.
    pub is_truncation_filtered: bool,
}

impl Allowed {
    pub fn list(&self, access: Access) -> Option<&[u32]> {
        self.lists[access as usize].as_deref()
    }

    pub fn limits(&self, accesses: &[Access]) -> bool {
        accesses.iter().any(|&access| self.list(access).is_some())
    }

    /// Whether the access is limited, and its list has `item`. *Raw.*
    pub fn has(&self, access: Access, item: u32) -> bool {
        self.list(access)
            .is_some_and(|list| list.binary_search(&item).is_ok())
    }

    /// Whether the list has `path` or a folder above it, spelt the same. *Raw.*
    pub fn has_path(&self, access: Access, path: &[u8], paths: &[CString]) -> bool {
        let place = |path| paths.binary_search_by_key(&path, |it| it.as_bytes()).ok();
        ancestors(path)
            .filter_map(place)
            .any(|index| self.has(access, index as u32))
    }
}

/// The folder that holds `path`. That of the root is the root.
pub fn folder_of(path: &[u8]) -> &[u8] {
    let end = path.iter().rposition(|&byte| byte == b'/');
    &path[..end.map_or(0, |end| end.max(1))]
}

pub fn name_of(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// `path`, and then each folder above it.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    core::iter::successors(Some(path), |path| (path.len() > 1).then(|| folder_of(path)))
}

/// Whether `path` is `place`, or lies below it.
pub fn is_within(path: &[u8], place: impl AsRef<[u8]>) -> bool {
    let place = place.as_ref();
    path.strip_prefix(place)
        .is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || place == b"/")
}
