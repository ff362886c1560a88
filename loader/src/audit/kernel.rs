//! Capture in the kernel.

use syscomb_session::Session;

use crate::failure::Failure;
use crate::target::{Arrangement, Target};

/// What this machine offers for it.
pub enum Means {}

/// The outer error is the user's. The inner one says why this machine cannot capture in the kernel.
pub fn find() -> anyhow::Result<Result<Means, String>> {
    Ok(Err("this build has no programs for it".into()))
}

/// Loads a guard that delivers each deed of `target` as a witness. The session may have no policy.
pub fn arrange(means: Means, _: Target, _: Session) -> Result<Arrangement, Failure> {
    match means {}
}
