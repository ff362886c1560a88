//! Unpacks the distribution's packages into the user's cache. Unlike installing,
//! that needs no privilege, starts no service and removes nothing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::Result;
use tempfile::TempDir;

use crate::cache;
use crate::command::Checked;

/// Returns the cache's directory `name`, which `fill` makes the first time.
pub fn cached(name: &str, fill: impl FnOnce(&Path, &Apt) -> Result<()>) -> Result<PathBuf> {
    cache::entry(name, |root, scratch| fill(root, &Apt::new(scratch)?))
}

/// apt with the machine's sources, but with lists and downloads of its own.
pub struct Apt(TempDir);

const APT_CONFIGURATION: &str = r#"
Debug::NoLocking "true";
APT::Install-Recommends "false";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"#;

impl Apt {
    pub fn new(parent: &Path) -> Result<Self> {
        let apt = Self(TempDir::new_in(parent)?);
        fs::create_dir_all(apt.path("lists/partial"))?;
        fs::create_dir_all(apt.path("archives/partial"))?;
        fs::write(apt.path("apt.conf"), APT_CONFIGURATION)?;
        // One unreachable third-party source fails the update, but not the download.
        if let Err(error) = apt.command("apt-get").arg("update").bytes() {
            eprintln!("xtask: {error:#}");
        }
        Ok(apt)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn scratch(&self) -> io::Result<TempDir> {
        TempDir::new_in(&self.0)
    }

    fn command(&self, program: &str) -> Command {
        let mut apt = Command::new(program);
        apt.current_dir(self.path("archives")).env("LC_ALL", "C");
        apt.arg("-c").arg(self.path("apt.conf"));
        for (option, name) in [("Dir::State::Lists", "lists"), ("Dir::Cache", "")] {
            apt.arg("-o");
            apt.arg(format!("{option}={}", self.path(name).display()));
        }
        apt
    }

    /// The direct dependencies; none if there is no such package.
    pub fn dependencies(&self, package: &str) -> Vec<String> {
        let mut query = self.command("apt-cache");
        query.args(["-o", "APT::Cmd::Pattern-Only=true", "depends", package]);
        let listing = query.text().unwrap_or_default();
        let names = listing
            .lines()
            .filter_map(|line| line.strip_prefix("  Depends: "));
        names.map(str::to_owned).collect()
    }

    pub fn download(&self, packages: &[impl AsRef<str>]) -> Result<()> {
        let mut apt = self.command("apt-get");
        apt.arg("download").args(packages.iter().map(AsRef::as_ref));
        apt.bytes().map(drop)
    }

    /// Downloads what installing would: nothing that the machine already has.
    pub fn download_with_dependencies(&self, packages: &[&str]) -> Result<()> {
        let mut apt = self.command("apt-get");
        apt.args(["install", "--download-only", "--yes"]);
        apt.args(packages).bytes().map(drop)
    }

    pub fn unpack_downloads(&self, root: &Path) -> Result<()> {
        for entry in fs::read_dir(self.path("archives"))? {
            let archive = entry?.path();
            if archive.extension().is_some_and(|suffix| suffix == "deb") {
                let mut dpkg = Command::new("dpkg-deb");
                dpkg.arg("--extract").arg(&archive).arg(root).bytes()?;
                fs::remove_file(archive)?;
            }
        }
        Ok(())
    }
}
