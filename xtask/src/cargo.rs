//! Builds with cargo and finds what it built.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::command::Checked;
use crate::install;

pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask lies in the workspace")
}

pub fn command() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace());
    cargo
}

pub fn home() -> Result<PathBuf> {
    home_given(std::env::var_os("CARGO_HOME"))
}

/// rustup sets the variable, but cargo itself does not.
fn home_given(variable: Option<OsString>) -> Result<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".cargo"));
    (variable.map(PathBuf::from).or_else(usual)).context("cargo has no home directory")
}

pub fn target_directory() -> Result<PathBuf> {
    // This program is TARGET/PROFILE/xtask.
    let xtask = std::env::current_exe()?;
    let target = xtask.ancestors().nth(2);
    Ok(target.context("xtask is not in a target directory")?.into())
}

/// Returns the directory that holds `syscomb` and `libsyscomb.so`. Without clang the build
/// would succeed, but have no eBPF layer.
pub fn build_release() -> Result<PathBuf> {
    let clang = install::unpacked_clang_if_needed()?.map(|path| ("CLANG", path));
    command()
        .args(["build", "--release"])
        .envs(clang)
        .succeed()?;
    Ok(target_directory()?.join("release"))
}

/// The example hooks and the program without libc, beside the release build.
pub fn build_test_programs() -> Result<()> {
    let hooks = ["--package", "syscomb-hook", "--examples"];
    let no_libc = ["--package", "syscomb-no-libc", "--features", "alone"];
    let build = |what: &[&str]| command().args(["build", "--release"]).args(what).succeed();
    build(&hooks).and_then(|()| build(&no_libc))
}

pub struct TestBinary {
    /// Its package's directory in the workspace.
    pub package: String,
    /// Its file under `tests`, or else `lib` or `bin`.
    pub name: String,
    pub path: PathBuf,
}

impl TestBinary {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(workspace().join(&self.package));
        command
    }
}

/// One build for all packages, so that their dependencies are compiled once.
pub fn build_tests() -> Result<Vec<TestBinary>> {
    let messages = command()
        .args(["test", "--no-run", "--workspace"])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .text()?;
    let mut binaries = Vec::new();
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        if message["profile"]["test"] == true
            && let Some(path) = message["executable"].as_str()
            && let Some(kind) = message["target"]["kind"][0].as_str()
            && let Some(target) = message["target"]["name"].as_str()
            && let Some(manifest) = message["manifest_path"].as_str()
            && let Some(package) = Path::new(manifest).strip_prefix(workspace())?.parent()
        {
            binaries.push(TestBinary {
                package: package.display().to_string(),
                name: if kind == "test" { target } else { kind }.into(),
                path: path.into(),
            });
        }
    }
    binaries.sort_by(|a, b| (&a.package, &a.name).cmp(&(&b.package, &b.name)));
    Ok(binaries)
}

#[test]
fn cargos_home_is_found_without_rustup() -> Result<()> {
    assert!(home_given(None)?.ends_with(".cargo"));
    assert_eq!(
        home_given(Some("/opt/cargo".into()))?,
        Path::new("/opt/cargo")
    );
    Ok(())
}
