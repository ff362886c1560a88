//! Builds with cargo and finds what it built.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::command::Checked;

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

/// Returns the directory that holds `syscomb` and `libsyscomb.so`.
pub fn build_release() -> Result<PathBuf> {
    command().args(["build", "--release"]).succeed()?;
    Ok(target_directory()?.join("release"))
}

/// Leaves them in `examples`, under the release build.
pub fn build_example_hooks() -> Result<()> {
    let examples = ["--package", "syscomb-hook", "--examples"];
    command()
        .args(["build", "--release"])
        .args(examples)
        .succeed()
}

/// Returns the binary of each file in `tests/tests`, by name.
pub fn build_end_to_end_tests() -> Result<BTreeMap<String, PathBuf>> {
    let messages = command()
        .args(["test", "--no-run", "--package", "syscomb-tests"])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .text()?;
    let mut binaries = BTreeMap::new();
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        if message["target"]["kind"][0] == "test"
            && let Some(name) = message["target"]["name"].as_str()
            && let Some(binary) = message["executable"].as_str()
        {
            binaries.insert(name.to_owned(), binary.into());
        }
    }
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
