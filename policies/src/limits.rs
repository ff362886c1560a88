//! How large a policy may be.

use syscomb_config::MAX_STATES;
use thiserror::Error;

/// The largest policy file. A reader need not take in more than one byte beyond it.
pub const MAX_BYTES: usize = 16 << 20;
/// The most entries with argument conditions in one policy, not counting a state's repeats.
pub const MAX_CONDITIONAL_ENTRIES: usize = 8192;
/// The most conditions in one entry.
pub const MAX_CONDITIONS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub most: usize,
    what: &'static str,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("more than the limit of {} {}", .0.most, .0.what)]
pub struct PastLimit(pub Limit);

impl Limit {
    pub const STATES: Self = Self::new(MAX_STATES, "states");
    pub const BUILDS: Self = Self::new(4096, "files in \"builds\"");
    pub const BUILD_ID: Self = Self::new(1024, "digits in a build-id");
    pub const TOGETHER: Self = Self::new(4096, "sets in \"together\"");
    pub const EXTRA_KEYS: Self = Self::new(4096, "extra top-level keys");
    pub const NOTES: Self = Self::new(4096, "notes and \"x-\" keys in a state");
    pub const RULES: Self = Self::new(16384, "paths and ports");
    pub const KEY: Self = Self::new(4096, "bytes in a top-level key");
    pub const NAME: Self = Self::new(4096, "bytes in a name");
    /// The kernel's own.
    pub const PATH: Self = Self::new(4096, "bytes in a path");
    /// Names of C++ templates run to many kilobytes.
    pub const SYMBOL: Self = Self::new(65536, "bytes in a symbol");

    const fn new(most: usize, what: &'static str) -> Self {
        Self { most, what }
    }

    pub(crate) fn check(self, count: usize) -> Result<(), PastLimit> {
        match count <= self.most {
            true => Ok(()),
            false => Err(PastLimit(self)),
        }
    }
}
