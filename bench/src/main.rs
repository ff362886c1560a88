//! Measures what syscomb costs, as ratios to native.
//!
//! A machine's speed drifts by more than the differences sought. So every
//! contender is a long-lived worker pinned to the same processor, the workers
//! take turns at batches of about a millisecond, and each batch is compared only
//! with the native batch of its own round.

mod benchmark;
mod contender;
mod guarded;
mod plain_seccomp;
mod report;
mod worker;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use tempfile::TempDir;

use crate::benchmark::Benchmark;
use crate::contender::{Contender, Worker};

/// Workers are replaced this often, so that no lucky memory layout decides a result.
const GENERATIONS: usize = 5;

/// Compares the cost of each choice of layers with native and plain seccomp.
#[derive(Parser)]
#[command(name = "cargo xtask bench", bin_name = "cargo xtask bench")]
struct Options {
    /// What to measure [default: everything]
    benchmarks: Vec<Benchmark>,
    /// Compare only this with native; may be repeated
    #[arg(long = "only", value_name = "CONTENDER")]
    contenders: Vec<Contender>,
    /// The command to measure [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    syscomb: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: Option<Contender>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(contender) = options.worker {
        let benchmark = options.benchmarks.first().context("no benchmark")?;
        return worker::run(*benchmark, contender);
    }
    let syscomb = match &options.syscomb {
        Some(path) => std::path::absolute(path)?,
        None => std::env::current_exe()?.with_file_name("syscomb"),
    };
    let (mut guards, mut contenders): (Vec<_>, Vec<_>) =
        (chosen(&options.contenders).into_iter()).partition(|contender| contender.is_guard());
    if options.contenders.is_empty() && !nix::unistd::geteuid().is_root() {
        println!("NOT RUN: the guard's contenders, because this is not root\n");
        guards.clear();
    }
    contenders.retain(|&contender| contender != Contender::Native);
    contenders.insert(0, Contender::Native);

    for benchmark in chosen(&options.benchmarks) {
        let mut times = vec![Vec::new(); contenders.len()];
        for _ in 0..GENERATIONS {
            let directory = TempDir::with_prefix("syscomb-bench-")?;
            let start =
                |&contender| Worker::start(contender, benchmark, &syscomb, directory.path());
            let workers = contenders.iter().map(start).collect::<Result<_>>()?;
            take_turns(workers, benchmark.rounds() / GENERATIONS, &mut times)?;
        }
        report::print(
            benchmark,
            &Vec::from_iter(contenders.iter().map(name)),
            &times,
        );
        for &guard in &guards {
            guarded::measure(benchmark, guard, &syscomb)?;
        }
    }
    Ok(())
}

fn chosen<T: ValueEnum>(named: &[T]) -> Vec<T> {
    match named {
        [] => T::value_variants().to_vec(),
        some => some.to_vec(),
    }
}

/// Appends each worker's nanoseconds per operation, round by round, to its `times`.
fn take_turns(mut workers: Vec<Worker>, rounds: usize, times: &mut [Vec<f64>]) -> Result<()> {
    for worker in &mut workers {
        // The first batch meets the sites for the first time.
        worker.time_batch()?;
    }
    for round in 0..rounds {
        // The order rotates and reverses, so that nobody always follows the same neighbour.
        let mut order = Vec::from_iter(0..workers.len());
        order.rotate_left(round / 2 % workers.len());
        if round % 2 == 1 {
            order.reverse();
        }
        for index in order {
            times[index].push(workers[index].time_batch()?);
        }
    }
    workers.into_iter().try_for_each(Worker::finish)
}

/// The name by which the command line knows a value.
fn name(value: &impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no variant is skipped");
    value.get_name().to_owned()
}
