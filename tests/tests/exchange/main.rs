//! `import`, `export` and groups, against the programs whose formats they are.
#![forbid(unsafe_code)]

mod command;
mod containers;
mod entries;
mod libseccomp;
mod limits;
mod profiles;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::Command;

use syscomb_policy::Policy;
use syscomb_tests::*;

/// `syscomb import --from FORMAT SOURCE -o OUTPUT`
fn import(format: &str, source: &Path, output: &Path) -> Command {
    let mut command = syscomb();
    command.args(["import", "--from", format]).arg(source);
    command.arg("-o").arg(output);
    command
}

/// `syscomb export --to FORMAT POLICY`
fn export(format: &str, policy: &Path) -> Command {
    let mut command = syscomb();
    command.args(["export", "--to", format]).arg(policy);
    command
}

fn load(policy: &Path) -> Policy {
    Policy::from_json(&std::fs::read(policy).unwrap()).unwrap()
}

/// Learns `steps` with the words of `script`, in two states.
fn learn_steps(scratch: &Scratch, script: &str) -> PathBuf {
    let policy = scratch.path("learned.json");
    let mut learn = syscomb();
    learn
        .args(["learn", "--state", "serve=serve", "-o"])
        .arg(&policy);
    Trial::of(learn.arg("--").arg(steps()), script).assert_success();
    policy
}
