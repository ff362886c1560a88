//! Timing a command's whole life.
#![forbid(unsafe_code)]

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::wait;

/// Returns the nanoseconds until it ends, and those of processor time that it and
/// its collector use. No other child may be running.
pub fn cost(command: &mut Command) -> Result<[f64; 2]> {
    set_child_subreaper(true)?;
    let mut messages = tempfile::tempfile()?;
    command.stdout(Stdio::null()).stderr(messages.try_clone()?);
    let name = command.get_program().display().to_string();

    let (used, start) = (time_of_all_children()?, Instant::now());
    let status = command.status().context(format!("cannot start {name}"))?;
    let elapsed = start.elapsed().as_secs_f64() * 1e9;
    let used = time_of_all_children()? - used;

    let mut text = String::new();
    messages.rewind()?;
    messages.read_to_string(&mut text)?;
    ensure!(status.success(), "{name} failed ({status})\n{text}");
    Ok([elapsed, used])
}

/// Returns the nanoseconds until its first output, and until it ends.
pub fn until_output(command: &mut Command) -> Result<[f64; 2]> {
    set_child_subreaper(true)?;
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.as_mut().context("no pipe")?;
    output.read_exact(&mut [0])?;
    let (first, status) = (start.elapsed(), child.wait()?);
    let times = [first, start.elapsed()].map(|time| time.as_secs_f64() * 1e9);
    ensure!(status.success(), "{command:?} failed ({status})");
    time_of_all_children().map(|_| times)
}

/// Waits for them first, so that none spills into the next contender's turn.
fn time_of_all_children() -> Result<f64> {
    while wait().is_ok() {}
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_nanoseconds() as f64)
}
