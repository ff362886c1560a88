//! `cargo xtask dist`: a .deb and a tarball of one tree.

mod deb;
pub mod rehearsal;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::command::Checked;
use crate::{cargo, install};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMAND: &str = "bin/syscomb";
const LIBRARY: &str = "lib/syscomb/libsyscomb.so";
const DOCUMENTS: &str = "share/doc/syscomb";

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

pub struct Archives {
    deb: PathBuf,
    tarball: PathBuf,
}

pub fn run() -> Result<()> {
    let archives = build(&cargo::target_directory()?.join("dist"))?;
    println!("{}\n{}", archives.deb.display(), archives.tarball.display());
    Ok(())
}

fn build(output: &Path) -> Result<Archives> {
    install::missing(&[install::DPKG_DEV])?;
    let release = cargo::build_release()?;
    fs::create_dir_all(output)?;
    let scratch = TempDir::new_in(output)?;
    let name = format!("syscomb-{VERSION}-x86_64-linux");
    let prefix = scratch.path().join(&name);
    lay_out(&release, &prefix)?;

    let tarball = format!("{name}.tar.gz");
    Command::new("tar")
        .current_dir(&scratch)
        .args(["--owner=root:0", "--group=root:0", "--sort=name"])
        .args(["--create", "--gzip", "--file", &tarball, &name])
        .succeed()?;
    let deb = deb::build(&prefix, scratch.path())?;
    let publish = |name: &str| {
        let archive = output.join(name);
        fs::rename(scratch.path().join(name), &archive).map(|()| archive)
    };
    Ok(Archives {
        deb: publish(&deb)?,
        tarball: publish(&tarball)?,
    })
}

/// Fills `prefix` as `/usr` or `/usr/local` would be.
fn lay_out(release: &Path, prefix: &Path) -> Result<()> {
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
    open_to_all(prefix)
}

fn copy(source: &Path, target: &Path) -> Result<()> {
    fs::create_dir_all(target.parent().context("a copy needs a name")?)?;
    let mut copy = Command::new("cp");
    copy.arg("-RL").args([source, target]).succeed()
}

/// Whatever the umask was.
fn open_to_all(tree: &Path) -> Result<()> {
    let mut chmod = Command::new("chmod");
    chmod.args(["-R", "u=rwX,go=rX,g-s"]).arg(tree).succeed()
}
