//! The servers that tests drive. Installing them would start a service, so one
//! that the machine lacks is only unpacked.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::command::{self, Checked};
use crate::{install, unpack};

pub const REDIS_PROGRAMS: [&str; 3] = ["redis-server", "redis-cli", "redis-benchmark"];

/// The machine's nginx, or else the distribution's, from the cache.
pub fn nginx() -> Result<PathBuf> {
    if let Some(installed) = command::find("nginx") {
        return Ok(installed);
    }
    let root = unpack::cached("nginx", |root, apt| {
        apt.download_with_dependencies(&["nginx"])?;
        apt.unpack_downloads(root)
    })?;
    Ok(root.join("usr/sbin/nginx"))
}

/// A directory with the distribution's redis in `bin`, and in `lib` the libraries
/// that the machine lacks. A copy of it works anywhere, in any environment.
pub fn redis() -> Result<PathBuf> {
    const PACKAGES: [&str; 2] = ["redis-server", "redis-tools"];
    install::missing(&[install::PATCHELF])?;
    unpack::cached("redis", |root, apt| {
        apt.download_with_dependencies(&PACKAGES)?;
        apt.download(&PACKAGES)?;
        let unpacked = apt.scratch()?;
        apt.unpack_downloads(unpacked.path())?;
        let libraries = unpacked.path().join("usr/lib/x86_64-linux-gnu");
        fs::create_dir_all(&libraries)?;
        fs::rename(libraries, root.join("lib"))?;
        fs::rename(unpacked.path().join("usr/bin"), root.join("bin"))?;
        // A wrapper script or LD_LIBRARY_PATH would show in what the tests learn.
        Command::new("patchelf")
            .args(["--force-rpath", "--set-rpath", "$ORIGIN/../lib"])
            .args(REDIS_PROGRAMS.map(|program| root.join("bin").join(program)))
            .succeed()
    })
}
