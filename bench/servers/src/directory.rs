//! A scratch directory with one server's configuration and data, and its ports.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nix::unistd::geteuid;
use tempfile::TempDir;

use crate::{programs, reserve_port};

/// The uid and gid of `www-data`, who stands in for root. Unlike `nobody`'s, its groups are looked
/// up as those of any server's account are.
const ORDINARY: u32 = 33;

/// How a server is started. By default: in the foreground, by an ordinary user.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StartMode {
    /// It detaches, if it knows how.
    pub daemon: bool,
    /// Root starts it, and it gives up root by itself. This holds only for a caller who is root
    /// and a server that accepts root.
    pub as_root: bool,
}

pub struct Directory {
    root: TempDir,
    /// The server's, and one for its control channel.
    ports: [u16; 2],
}

impl Directory {
    pub(crate) fn new(server: &str) -> Result<Self> {
        let root = TempDir::with_prefix(format!("syscomb-{server}-"))?;
        fs::set_permissions(&root, Permissions::from_mode(0o755))?;
        hand_over(root.path())?;
        let ports = [reserve_port()?, reserve_port()?];
        Ok(Self { root, ports })
    }

    /// A file of the site, which the server may create. Each start empties `logs`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Where the server listens, on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    /// Fills in `@DIR@`, `@TREE@`, `@PORT@` and `@CONTROL@`.
    pub(crate) fn expand(&self, template: &str) -> String {
        template
            .replace("@PORT@", &self.ports[0].to_string())
            .replace("@CONTROL@", &self.ports[1].to_string())
            .replace("@TREE@", &programs::tree().to_string_lossy())
            .replace("@DIR@", &self.root.path().to_string_lossy())
    }

    pub(crate) fn expand_all(&self, words: &[&str]) -> Vec<String> {
        words.iter().map(|word| self.expand(word)).collect()
    }

    pub fn write(&self, name: &str, template: &str) -> Result<()> {
        fs::write(self.path(name), self.expand(template))?;
        hand_over(&self.path(name))
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub(crate) fn make_empty(&self, directory: &str) -> Result<()> {
        let directory = self.path(directory);
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        fs::create_dir(&directory)?;
        hand_over(&directory)
    }

    /// Runs a client, which must succeed, and returns its output.
    pub(crate) fn run(&self, program: &str, arguments: &[&[&str]]) -> Result<String> {
        let mut command = self.command(programs::find(program)?.as_ref(), false);
        command.args(self.expand_all(&arguments.concat()));
        programs::output(&mut command).context(program.to_owned())
    }

    pub(crate) fn command(&self, program: &OsStr, as_root: bool) -> Command {
        let mut command = Command::new(program);
        programs::isolate(&mut command);
        command
            .current_dir(self.path(""))
            .env("HOME", self.path(""));
        if geteuid().is_root() && !as_root {
            command.uid(ORDINARY).gid(ORDINARY);
        }
        command
    }
}

fn hand_over(path: &Path) -> Result<()> {
    if geteuid().is_root() {
        chown(path, Some(ORDINARY), Some(ORDINARY))?;
    }
    Ok(())
}
