//! `cargo xtask dist`: a .deb and a tarball of one tree.

mod deb;
pub mod rehearsal;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use self::tree::{VERSION, lay_out};
use crate::command::Checked;
use crate::{cargo, install};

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
