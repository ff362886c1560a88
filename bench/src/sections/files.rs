//! What Landlock costs: nginx under one policy with and without files, and starts with many paths.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use syscomb_servers::{Recipe, Site, StartMode};

use super::launchers::Kit;
use super::record::record;
use super::servers::{Instance, prepare, unpack};
use crate::launch;
use crate::processes::{scratch, set_affinity};
use crate::results::{Measurement, Unit};
use crate::settings::Settings;
use crate::turns::Turns;

/// Naming `landlock` makes a kernel without it an error.
const LAYERS: &str = "interposer,seccomp,landlock";
const POLICIES: [&str; 3] = ["without-files", "without-again", "with-files"];
const PATHS: [(&str, usize); 4] = [
    ("10 paths", 10),
    ("100 paths", 100),
    ("1,000 paths", 1000),
    ("10,000 paths", 10_000),
];

pub fn measure(settings: &Settings) -> Result<()> {
    starts(settings)?;
    nginx(settings)
}

fn starts(settings: &Settings) -> Result<()> {
    let (directory, mut commands) = (scratch()?, Vec::new());
    for (_, count) in PATHS {
        let paths = Vec::from_iter(
            (0..count).map(|index| directory.path().join(format!("folder-{index}"))),
        );
        paths.iter().try_for_each(fs::create_dir_all)?;
        let state = json!({"id": 0, "syscalls": ["@baseline"], "files": {"read": paths}});
        let policy = directory.path().join(format!("{count}.json"));
        fs::write(
            &policy,
            json!({"version": 2, "states": [state]}).to_string(),
        )?;
        let mut command = Command::new(settings.syscomb()?);
        command
            .args(["run", "--layers", LAYERS, "--policy"])
            .arg(policy)
            .args(["--", "true"]);
        commands.push(command);
    }
    let mut turns = Turns::new(PATHS.map(|(name, _)| name));
    turns.take(settings.rounds(40), |index| {
        launch::cost(&mut commands[index])
    })?;
    record(
        "files-start",
        Measurement::of_values(Unit::Nanoseconds, &turns.0[0]),
    )
}

fn nginx(settings: &Settings) -> Result<()> {
    let (kit, recipe) = (Kit::new(settings)?, Recipe::named("nginx")?);
    let processors = prepare(&kit)?;
    unpack(&kit, recipe)?;
    let (for_load, for_servers) = processors.split_at(processors.len() - 1);
    let shipped: Value = serde_json::from_slice(&fs::read(kit.add_policy("nginx")?)?)?;
    let mut sites: Vec<Site> = Result::from_iter(POLICIES.map(|_| Site::new(recipe)))?;
    let mut turns = Turns::new(POLICIES);
    for _ in 0..settings.generations(4) {
        set_affinity(for_servers)?;
        let mut instances = Vec::new();
        for (name, site) in POLICIES.into_iter().zip(&mut sites) {
            let mut policy = shipped.clone();
            if name == "with-files" {
                let read = json!(["@system-files", site.path("html")]);
                policy["states"][1]["files"] =
                    json!({"read": read, "write": [site.path("logs")], "execute": []});
                policy["states"][1]["ports"] = json!({"connect": [], "bind": []});
            }
            site.write("policy.json", &policy.to_string())?;
            let options = [
                "run",
                "--layers",
                LAYERS,
                "--action",
                "kill",
                "--log",
                "logs/violations",
                "--policy",
                "policy.json",
                "--",
            ];
            let words = Vec::from_iter(
                [kit.path().join("syscomb").into_os_string()]
                    .into_iter()
                    .chain(options.map(Into::into)),
            );
            instances.push(Instance::start(|| {
                site.start(&words, StartMode::default())
            })?);
        }
        set_affinity(for_load)?;
        turns.take(settings.rounds(20), |index| instances[index].take_load(0))?;
        instances.into_iter().try_for_each(Instance::stop)?;
        ensure!(
            sites
                .iter()
                .all(|site| site.read("logs/violations").is_empty()),
            "a policy refused something"
        );
    }
    record(
        "files-nginx",
        Measurement::of_ratios(Unit::Nanoseconds, &turns.0[0]),
    )
}
