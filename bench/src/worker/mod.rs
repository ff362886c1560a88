//! The measured process: one byte in asks for a batch, and eight bytes out are the
//! nanoseconds of one operation.

mod batches;
mod mechanisms;
mod monitors;
mod points;
mod proof;

use std::io::{self, Read, Write};
use std::thread;

use anyhow::{Result, ensure};

use self::batches::{Batches, fork_with};
pub use self::proof::MARK;
use crate::contender::Contender;
use crate::processes::{processors, set_affinity};
use crate::workload::{Job, Operation};

pub fn run(job: &Job) -> Result<()> {
    let (mut requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
    set_affinity(processors()?.last_chunk::<1>().map_or(&[], |last| last))?;
    let batches = Batches::prepare(job)?;
    // Each ends when this process does.
    let (idle, mut lifeline) = io::pipe().map(|(idle, lifeline)| (idle, Some(lifeline)))?;
    for _ in 0..job.workload.processes {
        fork_with(|| {
            drop(lifeline.take());
            _ = (&idle).read(&mut [0]);
        })?;
    }
    start_idle_threads(job.workload.threads)?;
    ensure!(
        !proof::mkdir_is_denied(),
        "mkdir is denied in the first state"
    );

    match job.contender {
        Contender::Classic(mechanism) => mechanism.arm()?,
        Contender::ArmedSeccomp => mechanisms::arm_dispatch(0..1 << 47)?,
        _ => {}
    }
    // That operation takes new threads through the point, so this one must stay before it.
    if job.workload.operation != Operation::Narrow {
        batches.enter_last_state()?;
        proof::check(job)?;
    }

    while requests.read(&mut [0])? == 1 {
        replies.write_all(&batches.time_one()?.to_ne_bytes())?;
        replies.flush()?;
    }
    // Last, as it may be fatal. The driver looks for the guard's report of it.
    if job.contender.is_guard() {
        proof::mkdir_is_denied();
    }
    Ok(())
}

fn start_idle_threads(count: usize) -> Result<()> {
    let (started, arrivals) = std::sync::mpsc::channel();
    for _ in 0..count {
        let started = started.clone();
        thread::Builder::new().spawn(move || {
            _ = started.send(());
            loop {
                thread::park();
            }
        })?;
    }
    arrivals.iter().take(count).for_each(drop);
    Ok(())
}
