//! The private memory that a policy adds to a process, and that of a run's collector.

use std::path::Path;

use anyhow::{Context, Result};
use nix::sys::prctl::set_child_subreaper;
use serde_json::json;

use super::record::record;
use crate::contender::Contender;
use crate::driver::Worker;
use crate::processes::{PYTHON, children, collectors, private_memory};
use crate::results::{Measurement, Series, Unit, added};
use crate::settings::Settings;
use crate::turns::Turns;
use crate::workload::{Operation, Workload};

const ROUNDS: usize = 5;
/// It enters the narrow state at getppid, has a denial reported, and answers as a worker does.
const SCRIPT: &str = "
import os, ssl, sqlite3
os.getppid()
try: os.mkdir('.')
except OSError: pass
while os.read(0, 1): os.write(1, bytes(8))
os._exit(0)";

pub fn measure(settings: &Settings) -> Result<()> {
    let field = settings.field(&[Contender::Interposer, Contender::Both]);
    let [narrow, wide] = [Operation::Getpid, Operation::Thread].map(Workload::of);
    for (name, workload) in [("memory-wide", &wide), ("memory-narrow", &narrow)] {
        let sizes = sizes(settings, &field, |contender| {
            Worker::start(settings, contender, workload)
        })?;
        record(name, Measurement::of_values(Unit::Bytes, &added(&sizes)))?;
    }

    let mut policy = narrow.policy();
    policy["states"][1]["probe"] = json!({"syscall": "getppid"});
    let python = |contender: &Contender| {
        Worker::start_other(contender, &policy, |file| {
            let mut command = contender.command(settings, file, Path::new(PYTHON))?;
            command.args(["-c", SCRIPT]);
            Ok(command)
        })
    };
    record(
        "memory-python",
        Measurement::of_values(Unit::Bytes, &added(&sizes(settings, &field, python)?)),
    )?;

    set_child_subreaper(true)?;
    let mut worker = Worker::start(settings, &Contender::Both, &narrow)?;
    worker.time_batch()?;
    let mut collector = Series::new(Contender::Both.name());
    collector.values.push(private_memory(
        *collectors()?.first().context("found no collector")?,
    )?);
    worker.finish()?;
    record(
        "memory-collector",
        Measurement::of_values(Unit::Bytes, &[collector]),
    )
}

pub fn sizes(
    settings: &Settings,
    field: &[Contender],
    start: impl Fn(&Contender) -> Result<Worker>,
) -> Result<Vec<Series>> {
    let mut turns = Turns::new(field.iter().map(Contender::name));
    turns.take(settings.rounds(ROUNDS), |index| {
        let mut worker = start(&field[index])?;
        worker.time_batch()?;
        let pids = [worker.pid()].into_iter().chain(children(worker.pid()));
        let size = pids.map(private_memory).sum::<Result<_>>()?;
        worker.finish()?;
        Ok([size])
    })?;
    let Turns([sizes]) = turns;
    Ok(sizes)
}
