//! What an import is told beside its file.

use std::path::PathBuf;

use super::Host;
use crate::Unknown;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub host: Host,
    /// Which SeccompProfile to take, if not the first.
    pub profile: Option<String>,
    /// A file that holds the base profile.
    pub base: Option<PathBuf>,
    pub unknown: Unknown,
}
