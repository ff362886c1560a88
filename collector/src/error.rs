//! Why a collector could not start.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum CollectorError {
    #[error("cannot open the {role} {path:?}: {cause}")]
    Output {
        role: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{path:?} exists, and cannot be set aside for a new audit record: {cause}")]
    SetAside { path: PathBuf, cause: io::Error },
    #[error("cannot write to {name}: {cause}")]
    Unwritable { name: String, cause: String },
    #[error("cannot create the memory for events: {0}")]
    Region(io::Error),
    #[error("cannot start the collector: {call} failed: {cause}")]
    Detach {
        call: &'static str,
        cause: io::Error,
    },
}
