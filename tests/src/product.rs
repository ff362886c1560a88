//! The release build, and the ways to start a program with and without it.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static BUILD: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("SYSCOMB_TEST_BUILD") {
    Some(directory) => std::path::absolute(directory).unwrap(),
    None => build_release(),
});

/// Cargo's target directory: a test binary lies in `TARGET/PROFILE/deps`.
pub(crate) fn target_directory() -> PathBuf {
    let test = env::current_exe().unwrap();
    test.ancestors().nth(3).unwrap().to_owned()
}

fn build_release() -> PathBuf {
    let target = target_directory();
    let hooks = ["--package", "syscomb-hook", "--examples"];
    let no_libc = ["--package", "syscomb-no-libc", "--features", "alone"];
    for what in [&[][..], &hooks, &no_libc] {
        let build = Command::new(env!("CARGO"))
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
            .args(["build", "--release", "--target-dir"])
            .arg(&target)
            .args(what)
            .output()
            .expect("cannot start cargo");
        let messages = String::from_utf8_lossy(&build.stderr);
        assert!(build.status.success(), "the build failed:\n{messages}");
    }
    target.join("release")
}

pub fn syscomb_path() -> PathBuf {
    BUILD.join("syscomb")
}

pub fn library() -> PathBuf {
    BUILD.join("libsyscomb.so")
}

/// The program in `tests/no-libc`.
pub fn program_without_libc() -> PathBuf {
    BUILD.join("no-libc")
}

/// One of the Rust hooks in `hook/examples`.
pub fn example_library(name: &str) -> PathBuf {
    BUILD.join(format!("examples/lib{name}.so"))
}

/// `program`, in the C locale and free of the caller's syscomb and loader settings.
pub fn native(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let bytes = name.as_encoded_bytes();
        if bytes.starts_with(b"SYSCOMB_") || bytes.starts_with(b"LD_") {
            command.env_remove(name);
        }
    }
    command.env("LC_ALL", "C");
    if env::var_os("SYSCOMB_TEST_BUILD").is_none() {
        // A private checkout's library is copied, and /var/lib is no place for a test's.
        let copies = format!("/tmp/syscomb-test-libraries-{}", nix::unistd::geteuid());
        command.env("SYSCOMB_LIBRARY_DIR", copies);
    }
    command
}

/// `LD_PRELOAD=libsyscomb.so program`
pub fn preloaded(program: impl AsRef<OsStr>) -> Command {
    let mut command = native(program);
    command.env("LD_PRELOAD", library());
    command
}

/// The `syscomb` command, with no arguments yet.
pub fn syscomb() -> Command {
    native(syscomb_path())
}

/// `syscomb run --policy POLICY OPTIONS --`; the caller adds the program.
pub fn enforce(policy: &Path, options: &[&str]) -> Command {
    let mut command = syscomb();
    command.args(["run", "--policy"]).arg(policy);
    command.args(options).arg("--");
    command
}
