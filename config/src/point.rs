//! A point, as far as the command could resolve it before the program started.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::peer::ReadPoint;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Point {
    Syscall(u32),
    Code(CodePoint),
    Read(ReadPoint),
    /// The name of a program.
    Exec(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CodePoint {
    /// A function, and an offset into it. `None` for a bare address.
    pub symbol: Option<(String, u64)>,
    /// `None` for a point without a path, which is looked for in every file.
    pub resolved: Option<Resolved>,
}

/// A point with a path, as it was resolved before the program started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    /// Absolute, with its links as they are.
    pub path: Vec<u8>,
    pub version: FileVersion,
    pub build: Build,
    pub code_size: u64,
    /// ELF virtual addresses, with the point's offset added.
    pub addresses: Vec<u64>,
}

/// An inode alone says too little: it may be written to, or be given to another file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileVersion {
    pub device: u64,
    pub inode: u64,
    /// Seconds and nanoseconds.
    pub changed: (i64, i64),
}

/// What a copy of a file has in common with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Build {
    Id(String),
    Contents { size: usize, hash: u64 },
}
