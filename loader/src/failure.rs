//! Exit statuses, as in `env`.

use std::io;
use std::path::Path;

pub type Status = libc::c_int;

pub const FINDINGS: Status = 1;
pub const OWN_FAILURE: Status = 125;
const CANNOT_EXECUTE: Status = 126;
const NOT_FOUND: Status = 127;

pub struct Failure {
    pub status: Status,
    pub cause: anyhow::Error,
}

impl Failure {
    pub fn cannot_run(program: &Path, cause: io::Error) -> Failure {
        Failure {
            status: match cause.kind() {
                io::ErrorKind::NotFound => NOT_FOUND,
                _ => CANNOT_EXECUTE,
            },
            cause: anyhow::Error::new(cause).context(format!("cannot run {program:?}")),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(cause: E) -> Failure {
        Failure {
            status: OWN_FAILURE,
            cause: cause.into(),
        }
    }
}
