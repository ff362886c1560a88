//! A large server's threads, processes, states and sites, and then ten times as many of each.

use std::fs;
use std::process::Stdio;

use anyhow::Result;

use super::memory;
use super::record::record;
use crate::contender::Contender;
use crate::driver::Worker;
use crate::launch;
use crate::processes::{build_library, scratch};
use crate::results::{Measurement, Series, Unit, added};
use crate::settings::Settings;
use crate::turns::{Turns, time_workers};
use crate::workload::{Operation, Sites, Workload};

const LAUNCHES: usize = 20;
static FIELD: [Contender; 2] = [Contender::Native, Contender::Both];
/// A name, and the numbers of threads, processes, states and sites.
const SCALES: [(&str, usize, usize, usize, usize); 5] = [
    ("usual", 64, 16, 4, 500),
    ("640 threads", 640, 16, 4, 500),
    ("160 processes", 64, 160, 4, 500),
    ("40 states", 64, 16, 40, 500),
    ("5,000 sites", 64, 16, 4, 5000),
];

pub fn measure(settings: &Settings) -> Result<()> {
    let directory = scratch()?;
    let mut workloads = Vec::new();
    for (_, threads, processes, states, count) in SCALES {
        let library = build_library(directory.path(), "sites.S", &[&format!("SITES={count}")])?;
        let sites = Some(Sites { library, count });
        workloads.push(Workload {
            operation: Operation::Getpid,
            threads,
            processes,
            states,
            sites,
        });
    }

    for (name, operation) in [
        ("growth-getpid", Operation::Getpid),
        ("growth-thread", Operation::Thread),
    ] {
        let workloads = Vec::from_iter(workloads.iter().map(|own| Workload {
            operation,
            ..own.clone()
        }));
        record(name, by_scale(&time_workers(settings, &pairs(&workloads))?))?;
    }

    let mut commands = Vec::new();
    for (index, (contender, workload)) in pairs(&workloads).into_iter().enumerate() {
        let policy = directory.path().join(format!("{index}.json"));
        fs::write(&policy, workload.policy().to_string())?;
        commands.push(contender.worker(settings, &policy, workload)?);
    }
    let mut turns = Turns::new(commands.iter().map(|_| ""));
    turns.take(settings.rounds(LAUNCHES), |index| {
        launch::cost(commands[index].stdin(Stdio::null()))
    })?;
    let costs = turns.0[0].chunks(2).flat_map(added);
    record(
        "growth-launch",
        named(Measurement::of_values(
            Unit::Nanoseconds,
            &Vec::from_iter(costs),
        )),
    )?;

    let mut sizes = Vec::new();
    for workload in &workloads {
        let start = |contender: &Contender| Worker::start(settings, contender, workload);
        sizes.extend(added(&memory::sizes(settings, &FIELD, start)?));
    }
    record(
        "growth-memory",
        named(Measurement::of_values(Unit::Bytes, &sizes)),
    )
}

fn pairs(workloads: &[Workload]) -> Vec<(&Contender, &Workload)> {
    let pair = |workload| FIELD.each_ref().map(|contender| (contender, workload));
    workloads.iter().flat_map(pair).collect()
}

/// Each scale's ratio is to a native worker of that scale.
fn by_scale(pairs: &[Series]) -> Measurement {
    let row = |pair| {
        Measurement::of_ratios(Unit::Nanoseconds, pair)
            .rows
            .remove(1)
    };
    named(Measurement {
        rows: pairs.chunks(2).map(row).collect(),
        ..Measurement::of_values(Unit::Nanoseconds, pairs)
    })
}

fn named(mut measurement: Measurement) -> Measurement {
    for (row, (name, ..)) in measurement.rows.iter_mut().zip(SCALES) {
        row.contender = name.into();
    }
    measurement
}
