//! Builds the product and the benchmark, and runs that. See `docs/benchmarks.md`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::command::Checked;
use crate::{cargo, install};

pub fn run(arguments: &[OsString]) -> Result<()> {
    install::missing(&[install::GO, install::PYTHON, install::RUNC, install::STRACE])?;
    let release = cargo::build_release()?;
    // A build of its own, so that its dependencies' features don't reach the product.
    cargo::command()
        .args(["build", "--release", "--package", "syscomb-bench"])
        .succeed()?;
    Command::new(release.join("syscomb-bench"))
        .env_remove("LD_LIBRARY_PATH")
        .args(arguments)
        .succeed()
}
