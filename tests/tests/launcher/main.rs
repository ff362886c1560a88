//! Programs that would not load the library: static, musl and Go ones, and those of an older glibc.
#![forbid(unsafe_code)]

mod commands;
mod damaged;
mod exec;
mod go;
mod identity;

use std::path::PathBuf;
use std::process::Command;

use syscomb_tests::*;

fn built(source: &str, build: Build) -> PathBuf {
    Source::new(source).build(build).compile()
}

fn steps_as(build: Build) -> PathBuf {
    built("programs/steps.c", build)
}

/// Those that this machine can make.
fn launched_builds() -> &'static [Build] {
    &Build::LAUNCHED[..if tool("musl-gcc").is_some() { 4 } else { 2 }]
}

/// `syscomb run`, with a policy that takes `mkdir` away at `serve`. The guard is left out, because
/// its probes would reach other tests of the same program.
fn narrowing(scratch: &Scratch) -> Command {
    let policy = Policy::denying_after("serve", &["mkdir"]).save(scratch);
    enforce(&policy, &["--layers", "interposer,seccomp"])
}

/// Only a program that has the core inside can take the transition, and name the state.
#[track_caller]
fn assert_narrows(command: &mut Command) {
    Trial::of(command, "mkdir a serve mkdir b")
        .assert_made("a")
        .assert_success()
        .assert_stderr_has("denied mkdir");
}
