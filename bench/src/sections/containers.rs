//! A container's start and its whole life, under plain runc, and under `syscomb runtime` with and without a policy.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::record::record;
use crate::launch;
use crate::processes::{compile, scratch};
use crate::results::{Measurement, Unit, added};
use crate::settings::Settings;
use crate::turns::Turns;

const ROUNDS: usize = 160;
/// With the errno that each gives to `mkdir("/")`.
const CONTENDERS: [(&str, i32); 4] = [
    ("runc", libc::EEXIST),
    ("runc-again", libc::EEXIST),
    ("unannotated", libc::EEXIST),
    ("annotated", libc::EPERM),
];

pub fn measure(settings: &Settings) -> Result<()> {
    if !nix::unistd::geteuid().is_root() {
        eprintln!("bench: NOT RUN HERE: containers, because this is not root");
        return Ok(());
    }
    let directory = scratch()?;
    let folder = directory.path();
    fs::create_dir_all(folder.join("root/proc"))?;
    fs::create_dir_all(folder.join("root/dev"))?;
    compile("contained.c", &["-static"], &folder.join("root/app"))?;
    // As `learn` writes it for a server.
    let states = json!([
        {"id": 0, "syscalls": ["@system-service"], "next": [1]},
        {"id": 1, "probe": {"syscall": "getppid"}, "syscalls": ["@baseline", "openat"],
         "files": {"read": ["@system-files"], "write": [], "execute": []}},
    ]);
    let policy = json!({"version": 2, "scope": "process", "states": states});
    fs::write(folder.join("app.json"), policy.to_string())?;

    for (name, errno) in CONTENDERS {
        let output = command(settings, folder, name, &["/app", "mkdir"])?.output()?;
        ensure!(
            output.status.code() == Some(errno),
            "under {name}, mkdir got a wrong verdict: {output:?}"
        );
    }
    let commands = CONTENDERS.map(|(name, _)| command(settings, folder, name, &["/app"]));
    let mut commands: Vec<_> = Result::from_iter(commands)?;
    let mut turns = Turns::new(CONTENDERS.map(|(name, _)| name));
    turns.take(settings.rounds(ROUNDS), |index| {
        launch::until_output(&mut commands[index])
    })?;
    for (name, times) in ["container-start", "container-life"]
        .into_iter()
        .zip(turns.0)
    {
        let times = [&times[..1], &added(&times)].concat();
        record(name, Measurement::of_values(Unit::Nanoseconds, &times))?;
    }
    Ok(())
}

fn command(settings: &Settings, folder: &Path, name: &str, words: &[&str]) -> Result<Command> {
    let mut config = json!({
        "ociVersion": "1.0.2",
        "root": {"path": folder.join("root"), "readonly": true},
        "process": {"args": words, "cwd": "/", "user": {"uid": 1000, "gid": 1000}},
        "mounts": [
            {"type": "proc", "source": "proc", "destination": "/proc"},
            {"type": "tmpfs", "source": "tmpfs", "destination": "/dev"},
        ],
        "linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}, {"type": "ipc"}]},
    });
    if name == "annotated" {
        config["annotations"] = json!({"syscomb.policy": "app"});
    }
    let bundle = folder.join(name);
    fs::create_dir_all(&bundle)?;
    fs::write(bundle.join("config.json"), config.to_string())?;

    let mut command = Command::new("runc");
    if !name.starts_with("runc") {
        command = Command::new(settings.syscomb()?);
        command.arg("runtime");
    }
    command.env("SYSCOMB_POLICY_DIR", folder);
    command.env("SYSCOMB_LOG_DIR", folder.join("logs"));
    command.arg("--root").arg(folder.join("state"));
    command.args(["run", "--bundle"]).arg(bundle);
    command.arg(format!("syscomb-bench-{}", std::process::id()));
    Ok(command)
}
