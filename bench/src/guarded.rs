//! The guard's cost to its target, and to an unrelated process.
//!
//! A guard may slow every process down, the native worker too. So each round
//! loads one afresh, and native is timed before it comes and after it has gone.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::benchmark::Benchmark;
use crate::contender::{Contender, Worker};
use crate::{name, report};

const ROUNDS: usize = 20;
const BATCHES: usize = 15;

pub fn measure(benchmark: Benchmark, contender: Contender, syscomb: &Path) -> Result<()> {
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        let directory = TempDir::with_prefix("syscomb-bench-")?;
        let start = |contender| Worker::start(contender, benchmark, syscomb, directory.path());
        let mut unrelated = start(Contender::Native)?;
        let [before] = medians([&mut unrelated])?;
        let mut target = start(contender)?;
        let [guarded, beside] = medians([&mut target, &mut unrelated])?;
        let messages = target.abandon()?;
        await_unloading(syscomb, directory.path())?;
        let [after] = medians([&mut unrelated])?;
        unrelated.finish()?;

        // A run in which nothing is judged must fail, not look fast.
        let messages = fs::read_to_string(messages)?;
        ensure!(
            messages.contains("mkdir in state \"serve\""),
            "the guard did not see mkdir:\n{messages}"
        );
        let round = [f64::midpoint(before, after), guarded, beside];
        times
            .iter_mut()
            .zip(round)
            .for_each(|(all, time)| all.push(time));
    }
    let names = [
        name(&Contender::Native),
        name(&contender),
        "an unrelated process".to_owned(),
    ];
    report::print(benchmark, &names, &times);
    Ok(())
}

/// The workers take turns.
fn medians<const COUNT: usize>(mut workers: [&mut Worker; COUNT]) -> Result<[f64; COUNT]> {
    let mut times = [const { Vec::new() }; COUNT];
    for _ in 0..BATCHES {
        for (worker, own) in workers.iter_mut().zip(&mut times) {
            own.push(worker.time_batch()?);
        }
    }
    Ok(times.map(|own| report::quartiles(own)[1]))
}

fn await_unloading(syscomb: &Path, directory: &Path) -> Result<()> {
    let (asked, policy) = (Instant::now(), directory.to_string_lossy());
    while String::from_utf8_lossy(&Command::new(syscomb).arg("status").output()?.stdout)
        .contains(&*policy)
    {
        ensure!(
            asked.elapsed() < Duration::from_secs(60),
            "the guard was not unloaded"
        );
    }
    // A link that was pinned is released a moment after its label.
    std::thread::sleep(Duration::from_millis(100));
    Ok(())
}
