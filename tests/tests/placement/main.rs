//! Wherever the command lies, its library is one that all can load and no other can replace.
#![forbid(unsafe_code)]

mod machine;
mod named;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use syscomb_tests::*;

const VARIABLE: &str = "SYSCOMB_LIBRARY_DIR";
const NOBODY: u32 = 65534;
const STRANGER: u32 = 65533;

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Copies the build to `directory`, and returns the command.
fn install_in(directory: &Path) -> PathBuf {
    let mut install = native("install");
    install.arg("-Dt").arg(directory);
    let outcome = install.args([syscomb_path(), library()]).run();
    outcome.assert_success();
    directory.join("syscomb")
}

#[track_caller]
fn library_of(command: &mut Command) -> PathBuf {
    let outcome = command.arg("lib").run();
    outcome.assert_success().stdout.trim_end().into()
}

/// After `prelude` and an exec, `steps` is still held by `command`'s library.
#[track_caller]
fn assert_follows_exec(command: &mut Command, steps: &Path, prelude: &str) {
    let scratch = Scratch::new();
    let policy = Policy::denying_after("serve", &["mkdir"]).save(&scratch);
    // With this layer alone, nothing but the library can deny the call.
    command.args(["run", "--layers", "interposer", "--policy"]);
    command.arg(policy).arg("--").arg(steps);
    let script = format!("serve {prelude} exec {} mkdir a symlink b", steps.display());
    Trial::of(command, &script)
        .assert_made("b")
        .assert_success()
        .assert_stdout_has("a: EPERM");
}
