//! Running other programs, and what the kernel knows about them.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use procfs::process::Process;
use tempfile::TempDir;

pub const PYTHON: &str = "/usr/bin/python3";
const PATIENCE: Duration = Duration::from_secs(30);

pub fn scratch() -> Result<TempDir> {
    Ok(TempDir::with_prefix("syscomb-bench-")?)
}

/// Returns the command's standard output.
pub fn succeed(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().context(format!("cannot start {name}"))?;
    let (status, messages) = (output.status, String::from_utf8_lossy(&output.stderr));
    ensure!(status.success(), "{name} failed ({status})\n{messages}");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

pub fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "waited for {PATIENCE:?}");
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Builds a shared library from a file of `programs`, with one macro defined.
pub fn build_library(directory: &Path, source: &str, definition: &str) -> Result<PathBuf> {
    let library = directory.join(format!("{source}-{}.so", definition.replace('=', "-")));
    succeed(
        Command::new("clang")
            .args([
                "-shared", "-fPIC", "-O2", "-Wall", "-Werror", "-D", definition,
            ])
            .arg(crate::workspace().join("bench/programs").join(source))
            .arg("-o")
            .arg(&library),
    )?;
    Ok(library)
}

/// Those that the calling thread may run on.
pub fn processors() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    Ok(Vec::from_iter(
        (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)),
    ))
}

/// Pins the calling thread, and all that it starts from now on.
pub fn pin(processors: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    processors.iter().try_for_each(|&cpu| set.set(cpu))?;
    Ok(sched_setaffinity(Pid::from_raw(0), &set)?)
}

/// The pages that no other process maps, and the page tables, in bytes.
pub fn private_memory(pid: i32) -> Result<f64> {
    let process = Process::new(pid)?;
    let rollup = process.smaps_rollup()?.memory_map_rollup;
    let counts = &rollup.0.first().context("no memory map")?.extension.map;
    let tables = process.status()?.vmpte.context("no page tables")? * 1024;
    Ok((counts["Private_Clean"] + counts["Private_Dirty"] + tables) as f64)
}

pub fn children(pid: i32) -> Result<Vec<i32>> {
    let mut children = Vec::new();
    for task in fs::read_dir(format!("/proc/{pid}/task"))? {
        // The thread may have ended since.
        let list = fs::read_to_string(task?.path().join("children")).unwrap_or_default();
        children.extend(list.split_whitespace().flat_map(str::parse::<i32>));
    }
    Ok(children)
}

/// The live collectors that this process has adopted.
pub fn collectors() -> Result<Vec<i32>> {
    let mut found = children(std::process::id().cast_signed())?;
    found.retain(|&pid| {
        let stat = Process::new(pid).and_then(|process| process.stat());
        stat.is_ok_and(|stat| stat.comm == "syscomb-collect" && stat.state != 'Z')
    });
    Ok(found)
}
