//! Policies and logs as files: nothing is lost when one is written, each reads as people save
//! it, and each limit is enforced.
#![forbid(unsafe_code)]

mod limits;
mod overwriting;
mod replacing;
mod rewriting;
mod saved;
mod turns;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use syscomb_tests::*;

const POLICY: &str = r#"{"states": [{"id": 0, "name": "old", "syscalls": ["read"]}]}"#;

/// A line of a log.
fn violation(syscall: &str) -> String {
    format!(r#"{{"version":1,"event":"syscall","syscall":"{syscall}","state":"old"}}"#) + "\n"
}

/// A directory with `p.json`, and a `log` that adds `mkdir` to it.
fn files() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.json", POLICY);
    scratch.write("log", violation("mkdir"));
    scratch
}

/// `script` in bash, with the command's path in `$S`.
fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut bash = native("bash");
    bash.args(["-ec", script]).current_dir(scratch.root());
    bash.env("S", syscomb_path()).env("TMPDIR", scratch.root());
    bash
}

#[track_caller]
fn run(scratch: &Scratch, script: &str) -> Outcome {
    shell(scratch, script).run()
}

/// What the state of [`POLICY`] lists in `file`, with spaces between.
#[track_caller]
fn calls(scratch: &Scratch, file: &str) -> String {
    Vec::from_iter(state_syscalls(&read_json(scratch.path(file)), "old")).join(" ")
}

/// The directory's names, with spaces between.
fn listing(scratch: &Scratch) -> String {
    let entries = fs::read_dir(scratch.root()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
}
