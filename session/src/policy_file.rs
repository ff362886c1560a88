//! The one place where a policy file is read.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use syscomb_policy::{MAX_BYTES, Policy};

use crate::SessionError;

/// `path` may be a pipe. One that never ends is refused at the size limit.
pub fn read_policy(path: &Path) -> Result<Policy, SessionError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| SessionError::Unreadable {
            path: path.to_owned(),
            cause,
        })?;
    Policy::from_json(&bytes).map_err(|cause| SessionError::Invalid {
        path: path.to_owned(),
        cause: cause.into(),
    })
}
