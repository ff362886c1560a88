//! `python3 -c pass` as the first program of a run, under the policy learned from it.
//! Root's runs are `auto`'s alone: with a library that it can write, bare `LD_PRELOAD` makes a copy.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use nix::unistd::geteuid;

use super::launchers::Kit;
use super::record::record;
use crate::contender::{BOTH, Contender, LAYERS};
use crate::launch;
use crate::processes::{PYTHON, succeed};
use crate::results::{Measurement, Unit};
use crate::settings::Settings;
use crate::turns::Turns;

const NOBODY: u32 = 65534;
const ROUNDS: usize = 200;
/// Both layers under bare `LD_PRELOAD`.
const PRELOADED: &str = "preloaded";
/// It answers by its exit status, since the policy need not allow `write`.
const PROOF: &str = "
import posix
try: posix.mkdir('.')
except OSError as error: posix._exit(error.errno)";

pub fn as_first_program(settings: &Settings) -> Result<()> {
    let kit = Kit::new(settings)?;
    let settings = &settings.with_kit(kit.path());
    let policy = kit.path().join("python.json");
    let mut learn = Command::new(settings.syscomb()?);
    learn
        .args(["learn", "--exact", "--layers", BOTH, "-o"])
        .arg(&policy);
    launch::cost(learn.args(["--", PYTHON, "-c", "pass"]))?;
    fs::set_permissions(&policy, Permissions::from_mode(0o644))?;

    let launchers = || launchers(settings, &policy);
    for (name, mut command, expected) in launchers()? {
        let output = command.args(["-c", PROOF]).output()?;
        let (status, messages) = (output.status, String::from_utf8_lossy(&output.stderr));
        ensure!(
            status.code() == Some(expected) && !messages.contains("cannot be preloaded"),
            "under {name}, mkdir got a wrong verdict ({status}):\n{messages}"
        );
    }

    let mut launchers = launchers()?;
    launchers
        .iter_mut()
        .for_each(|(_, command, _)| _ = command.args(["-c", "pass"]));
    let mut turns = Turns::new(launchers.iter().map(|(name, ..)| name.as_str()));
    turns.take(settings.rounds(ROUNDS), |index| {
        launch::cost(&mut launchers[index].1)
    })?;
    let Turns([elapsed, used]) = turns;
    record(
        "python-first",
        Measurement::of_ratios(Unit::Nanoseconds, &elapsed),
    )?;
    record(
        "python-first-cpu",
        Measurement::of_ratios(Unit::Nanoseconds, &used),
    )
}

/// Each with the errno that it gives `mkdir`.
fn launchers(settings: &Settings, policy: &Path) -> Result<Vec<(String, Command, i32)>> {
    let mut launchers = Vec::new();
    for contender in
        settings.field(&settings.with_peers(&[&LAYERS[..], &[Contender::Auto]].concat()))
    {
        let command = contender.whole_command(settings, policy, Path::new(PYTHON))?;
        launchers.push((
            contender.name().to_owned(),
            command,
            contender.errno_of_mkdir(),
        ));
    }
    if settings.wants(PRELOADED) {
        let library = succeed(Command::new(settings.syscomb()?).arg("lib"))?;
        let mut command = Command::new(PYTHON);
        command.env("LD_PRELOAD", library.trim_end());
        command
            .env("SYSCOMB_POLICY", policy)
            .env("SYSCOMB_LAYERS", BOTH);
        launchers.push((PRELOADED.into(), command, libc::EPERM));
    }
    for (name, command, _) in &mut launchers {
        // For `auto` too, as a command with ids is started in a slower way.
        if geteuid().is_root() {
            let id = if name == Contender::Auto.name() {
                0
            } else {
                NOBODY
            };
            command.uid(id).gid(id);
        }
    }
    Ok(launchers)
}
