//! Installs syscomb in each of the three ways, for `tests/tests/installed.rs`, with
//! nothing written to the machine's own directories.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::build;
use super::tree::open_to_all;
use crate::command::Checked;
use crate::{cargo, install};

pub fn install_into(directory: &Path) -> Result<()> {
    eprintln!("\n==== installing with cargo, from the .deb and from the tarball");
    install::missing(&[install::LINTIAN])?;
    let archives = build(&directory.join("archives"))?;
    install_with_cargo(&directory.join("cargo"))?;
    open_to_all(directory)?;

    // These two keep the modes that their archives give them.
    Command::new("dpkg-deb")
        .arg("--extract")
        .args([archives.deb, directory.join("deb")])
        .succeed()?;
    Command::new("tar")
        .current_dir(directory)
        .args(["--extract", "--preserve-permissions"])
        .args(["--transform=s,^[^/]*,tarball,S", "--file"])
        .arg(archives.tarball)
        .succeed()
}

/// From a repository of the working tree. It and cargo's checkout of it are then removed.
fn install_with_cargo(root: &Path) -> Result<()> {
    let repository = TempDir::with_prefix("syscomb-repository-")?;
    commit_working_tree(repository.path())?;
    let installed = cargo::command()
        // Set by the checkout's configuration, which a user's `cargo install` does not read.
        .env_remove("SYSCOMB_CARRY_LIBRARY")
        .args(["install", "--locked", "--git"])
        .arg(format!("file://{}", repository.path().display()))
        .args(["syscomb", "--root"])
        .arg(root)
        .arg("--target-dir")
        .arg(seeded_target_directory()?)
        .succeed();
    forget(repository.path())?;
    installed
}

fn commit_working_tree(repository: &Path) -> Result<()> {
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(cargo::workspace())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_DIR", repository.join(".git"))
            .env("GIT_WORK_TREE", cargo::workspace())
            .args(["-c", "user.name=xtask", "-c", "user.email="]);
        git.args(arguments).bytes()
    };
    git(&["init"])?;
    git(&["add", "--all"])?;
    git(&["commit", "--message=The working tree"]).map(drop)
}

/// Apart from the release build, whose command must not become one that carries
/// the library, but starting with its compiled dependencies.
fn seeded_target_directory() -> Result<PathBuf> {
    let target = cargo::target_directory()?;
    let own = target.join("install");
    if !own.exists() {
        fs::create_dir(&own)?;
        let mut copy = Command::new("cp");
        copy.arg("-a").arg(target.join("release")).arg(&own);
        copy.succeed()?;
    }
    Ok(own)
}

/// Cargo names its clone and its checkout after the repository.
fn forget(repository: &Path) -> Result<()> {
    let name = repository.file_name().context("a repository has a name")?;
    for store in ["git/db", "git/checkouts"] {
        let entries = fs::read_dir(cargo::home()?.join(store));
        for entry in entries.into_iter().flatten().flatten() {
            if (entry.file_name().as_encoded_bytes()).starts_with(name.as_encoded_bytes()) {
                fs::remove_dir_all(entry.path())?;
            }
        }
    }
    Ok(())
}
