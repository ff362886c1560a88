//! Tracing `dd bs=1` to a file. A run without calls is subtracted from each, which
//! leaves the cost of the calls.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::record::record;
use crate::launch;
use crate::processes::scratch;
use crate::results::{Measurement, Unit};
use crate::settings::Settings;
use crate::turns::Turns;

const ROUNDS: usize = 11;
const TRACERS: [&str; 3] = ["native", "trace", "strace"];

pub fn measure(settings: &Settings) -> Result<()> {
    let directory = scratch()?;
    let file = directory.path().join("trace");
    let mut turns = Turns::new(TRACERS);
    turns.take(settings.rounds(ROUNDS), |index| {
        per_call(settings, TRACERS[index], &file)
    })?;
    let Turns(figures) = turns;
    for (name, series) in ["trace-elapsed", "trace-cpu"].into_iter().zip(figures) {
        record(name, Measurement::of_ratios(Unit::Nanoseconds, &series))?;
        let mut gain = series[2].combined(&series[1], |strace, trace| strace / trace);
        gain.contender = "strace / trace".into();
        record(
            &format!("{name}-gain"),
            Measurement::of_values(Unit::Times, &[gain]),
        )?;
    }
    Ok(())
}

fn per_call(settings: &Settings, tracer: &str, file: &Path) -> Result<[f64; 2]> {
    // Enough to go round syscomb's ring many times; strace has no such buffer, and is slow.
    let calls = if tracer == "strace" { 20_000 } else { 400_000 };
    let run = |calls: usize| {
        let mut command = Command::new("dd");
        if tracer != "native" {
            let is_ours = tracer == "trace";
            command = Command::new(if is_ours {
                settings.syscomb()?
            } else {
                tracer.into()
            });
            command.arg(if is_ours { "trace" } else { "-f" });
            command.arg("-o").arg(file).args(["--", "dd"]);
        }
        command.args(["if=/dev/zero", "of=/dev/null", "bs=1", "status=none"]);
        let cost = launch::cost(command.arg(format!("count={}", calls / 2)))?;
        if tracer != "native" {
            let is_copy = |line: &&str| line.contains(" read(0") || line.contains(" write(1");
            let traced = fs::read_to_string(file)?.lines().filter(is_copy).count();
            ensure!(traced == calls, "{tracer} wrote {traced} of {calls} calls");
            // Or the next run would pay for truncating it.
            fs::remove_file(file)?;
        }
        Ok(cost)
    };
    let (without, with) = (run(0)?, run(calls)?);
    Ok([0, 1].map(|figure| (with[figure] - without[figure]) / calls as f64))
}
