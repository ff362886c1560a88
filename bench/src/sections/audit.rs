//! Auditing the workload of the tests. A run without work is subtracted from each.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::record::record;
use crate::contender::Contender;
use crate::launch;
use crate::processes::{scratch, succeed};
use crate::results::{Measurement, Unit};
use crate::settings::Settings;
use crate::turns::Turns;

const ROUNDS: usize = 31;

struct Load {
    name: &'static str,
    kind: &'static str,
    count: usize,
    bytes: usize,
    /// What the record has once for each piece of work.
    event: &'static str,
}

#[rustfmt::skip]
const LOADS: [Load; 4] = [
    Load { name: "files", kind: "files", count: 400, bytes: 512 << 10, event: "removed" },
    Load { name: "tiny", kind: "files", count: 5000, bytes: 64, event: "removed" },
    Load { name: "connections", kind: "connections", count: 5000, bytes: 0, event: "accepted" },
    Load { name: "execs", kind: "execs", count: 100, bytes: 0, event: "spawned" },
];

pub fn measure(settings: &Settings) -> Result<()> {
    let directory = scratch()?;
    succeed(
        Command::new("clang")
            .args(["-O2", "-Wall", "-Werror", "-D_GNU_SOURCE", "-o", "workload"])
            .arg(crate::processes::workspace().join("tests/programs/workload.c"))
            .current_dir(&directory),
    )?;
    let policy = r#"{"version": 2, "states": [{"id": 0, "syscalls": ["@system-service"]}]}"#;
    fs::write(directory.path().join("policy.json"), policy)?;
    for load in LOADS {
        let mut field = settings.field(&settings.with_peers(&[Contender::PlainSeccomp]));
        // A peer that disassembles libc at each exec would take minutes.
        field.retain(|it| load.kind != "execs" || !matches!(it, Contender::Preloaded(_)));
        let mut turns = Turns::new(field.iter().map(Contender::name).chain(["audit"]));
        turns.take(settings.rounds(ROUNDS), |index| {
            let run = |count| load.cost(settings, field.get(index), count, directory.path());
            let (without, with) = (run(0)?, run(load.count)?);
            Ok([0, 1].map(|figure| (with[figure] - without[figure]) / load.count as f64))
        })?;
        let Turns(figures) = turns;
        for (suffix, series) in ["", "-cpu"].into_iter().zip(figures) {
            let measurement = Measurement::of_ratios(Unit::Nanoseconds, &series);
            record(&format!("audit-{}{suffix}", load.name), measurement)?;
        }
    }
    Ok(())
}

impl Load {
    fn cost(
        &self,
        settings: &Settings,
        unaudited: Option<&Contender>,
        count: usize,
        directory: &Path,
    ) -> Result<[f64; 2]> {
        let (workload, file) = (directory.join("workload"), directory.join("record"));
        let mut command = Command::new(settings.syscomb()?);
        command.args(["audit", "--layers", "interposer", "-o"]);
        command.arg(&file).arg("--").arg(&workload);
        if let Some(contender) = unaudited {
            command = contender.whole_command(settings, Path::new("policy.json"), &workload)?;
        }
        command
            .arg(self.kind)
            .arg(count.to_string())
            .arg(self.bytes.to_string());
        let cost = launch::cost(command.current_dir(directory))?;
        if unaudited.is_none() {
            let event = format!("{{\"event\":\"{}\"", self.event);
            let recorded = fs::read_to_string(&file)?.matches(&event).count();
            ensure!(
                recorded == count,
                "the record has {recorded} of {count} {}",
                self.kind
            );
            fs::remove_file(file)?;
        }
        Ok(cost)
    }
}
