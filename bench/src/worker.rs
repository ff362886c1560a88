//! The measured process: one byte in asks for a batch, eight bytes out are its nanoseconds.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::benchmark::{Benchmark, bench_serve};
use crate::contender::Contender;
use crate::plain_seccomp;

pub fn run(benchmark: Benchmark, contender: Contender) -> Result<()> {
    let (mut requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
    pin_to_last_processor()?;
    Benchmark::set_up()?;
    ensure!(!mkdir_is_denied(), "mkdir is denied in the first state");

    if contender == Contender::PlainSeccomp {
        plain_seccomp::allow_only(&benchmark.allowed())?;
    }
    bench_serve();
    // A run in which nothing is enforced must fail, not look fast.
    let is_filtered = contender != Contender::Native;
    ensure!(
        contender.is_guard() || mkdir_is_denied() == is_filtered,
        "mkdir got a wrong verdict"
    );

    while requests.read(&mut [0])? == 1 {
        let start = Instant::now();
        benchmark.run_batch()?;
        let elapsed = start.elapsed().as_secs_f64() * 1e9;
        replies.write_all(&elapsed.to_ne_bytes())?;
        replies.flush()?;
    }
    // Last, as it may be fatal. The driver looks for the guard's report of it.
    if contender.is_guard() {
        mkdir_is_denied();
    }
    Ok(())
}

/// If the call reaches the kernel, it fails with EEXIST instead.
fn mkdir_is_denied() -> bool {
    fs::create_dir(".").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

fn pin_to_last_processor() -> Result<()> {
    let this_thread = Pid::from_raw(0);
    let available = sched_getaffinity(this_thread)?;
    let last = (0..CpuSet::count()).rfind(|&cpu| available.is_set(cpu) == Ok(true));
    let mut only = CpuSet::new();
    only.set(last.context("no processor is available")?)?;
    Ok(sched_setaffinity(this_thread, &only)?)
}
