//! The files that every package holds.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo;
use crate::command::Checked;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const COMMAND: &str = "bin/syscomb";
pub const LIBRARY: &str = "lib/syscomb/libsyscomb.so";
pub const DOCUMENTS: &str = "share/doc/syscomb";

/// They keep their paths, so that links between them hold.
const DOCUMENT_SOURCES: [&str; 8] = [
    "CHANGELOG.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "deploy",
    "docs",
    "policies/policy.schema.json",
    "policies/servers",
];

/// Fills `prefix` as `/usr` or `/usr/local` would be.
pub fn lay_out(release: &Path, prefix: &Path) -> Result<()> {
    let workspace = cargo::workspace();
    copy(&release.join("syscomb"), &prefix.join(COMMAND))?;
    copy(&release.join("libsyscomb.so"), &prefix.join(LIBRARY))?;
    copy(&workspace.join("hook/include"), &prefix.join("include"))?;
    for name in DOCUMENT_SOURCES {
        copy(&workspace.join(name), &prefix.join(DOCUMENTS).join(name))?;
    }
    let in_prefix = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(prefix).args(arguments).succeed()
    };
    in_prefix(&prefix.join(COMMAND), &["manuals", "share"])?;
    in_prefix("gzip".as_ref(), &["-9nr", "share/man"])?;
    in_prefix("strip".as_ref(), &["--strip-unneeded", COMMAND, LIBRARY])?;
    in_prefix("chmod".as_ref(), &["a-x", LIBRARY])?;
    for name in ["syscomb-runc", "syscomb-crun"] {
        symlink("syscomb", prefix.join("bin").join(name))?;
        symlink(
            "syscomb-runtime.1.gz",
            prefix.join(format!("share/man/man1/{name}.1.gz")),
        )?;
    }
    open_to_all(prefix)
}

pub fn copy(source: &Path, target: &Path) -> Result<()> {
    fs::create_dir_all(target.parent().context("a copy needs a name")?)?;
    let mut copy = Command::new("cp");
    copy.arg("-RL").args([source, target]).succeed()
}

/// Whatever the umask was.
pub fn open_to_all(tree: &Path) -> Result<()> {
    let mut chmod = Command::new("chmod");
    chmod.args(["-R", "u=rwX,go=rX,g-s"]).arg(tree).succeed()
}
