//! The guard's cost to its target, and to an unrelated process.
//!
//! A guard may slow every process down, the native worker too. So each round
//! loads one afresh, and native is timed before it comes and after it has gone.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::record::record;
use crate::contender::Contender;
use crate::driver::Worker;
use crate::empty_tracepoint;
use crate::processes::{succeed, wait_until};
use crate::results::{Measurement, Series, Unit};
use crate::settings::Settings;
use crate::statistics::Spread;
use crate::turns::Turns;
use crate::workload::{Operation, Workload};

const ROUNDS: usize = 20;
const BATCHES: usize = 15;

pub fn measure(settings: &Settings) -> Result<()> {
    if !nix::unistd::geteuid().is_root() {
        eprintln!("bench: NOT RUN HERE: the guard, because this is not root");
        return Ok(());
    }
    for (name, guard) in [
        ("guard-kill", Contender::Ebpf),
        ("guard-log", Contender::EbpfLog),
    ] {
        if settings.wants(guard.name()) {
            let mut series = ["native", "guarded", "unrelated", "empty-program"].map(Series::new);
            for _ in 0..settings.rounds(ROUNDS) {
                for (own, time) in series.iter_mut().zip(round(settings, &guard)?) {
                    own.values.push(time);
                }
            }
            record(name, Measurement::of_ratios(Unit::Nanoseconds, &series))?;
        }
    }
    Ok(())
}

fn round(settings: &Settings, guard: &Contender) -> Result<[f64; 4]> {
    let workload = Workload::of(Operation::Getpid);
    let mut unrelated = Worker::start(settings, &Contender::Native, &workload)?;
    let [before] = medians([&mut unrelated])?;
    let mut target = Worker::start(settings, guard, &workload)?;
    let [guarded, beside] = medians([&mut target, &mut unrelated])?;

    let policy = target.directory().to_string_lossy().into_owned();
    target.finish()?;
    wait_until(
        || Ok(!succeed(Command::new(settings.syscomb()?).arg("status"))?.contains(&policy)),
    )?;
    // `status` drops a guard before the kernel has released its links.
    std::thread::sleep(Duration::from_millis(700));

    let [after] = medians([&mut unrelated])?;
    let _empty = empty_tracepoint::attach()?;
    let [floor] = medians([&mut unrelated])?;
    unrelated.finish()?;
    Ok([f64::midpoint(before, after), guarded, beside, floor])
}

fn medians<const COUNT: usize>(workers: [&mut Worker; COUNT]) -> Result<[f64; COUNT]> {
    let mut turns = Turns::new([""; COUNT]);
    turns.take(BATCHES, |index| Ok([workers[index].time_batch()?]))?;
    let Turns([times]) = turns;
    Ok(std::array::from_fn(|index| {
        Spread::of(times[index].values.clone()).median
    }))
}
