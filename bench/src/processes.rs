//! Running other programs, and what the kernel knows about them.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use procfs::process::{MMPermissions, MemoryMap, Process};
use tempfile::TempDir;

pub const PYTHON: &str = "/usr/bin/python3";
const TIMEOUT: Duration = Duration::from_secs(30);

pub fn workspace() -> &'static Path {
    let bench = Path::new(env!("CARGO_MANIFEST_DIR"));
    bench.parent().expect("bench lies in the workspace")
}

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

pub fn xtask() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace()).arg("xtask");
    cargo
}

pub fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < TIMEOUT, "waited for {TIMEOUT:?}");
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Builds a file of `programs`.
pub fn compile(source: &str, options: &[&str], output: &Path) -> Result<()> {
    let mut clang = Command::new("clang");
    clang.args(["-O2", "-Wall", "-Werror"]).args(options);
    clang.arg(workspace().join("bench/programs").join(source));
    succeed(clang.arg("-o").arg(output)).map(drop)
}

/// The same as a shared library, with these macros defined.
pub fn build_library(directory: &Path, source: &str, definitions: &[&str]) -> Result<PathBuf> {
    let name = definitions.concat().replace('=', "-");
    let library = directory.join(format!("{source}-{name}.so"));
    let mut options = vec!["-shared", "-fPIC"];
    options.extend(definitions.iter().flat_map(|definition| ["-D", definition]));
    compile(source, &options, &library).map(|()| library)
}

/// Those that the calling thread may run on.
pub fn processors() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    Ok(Vec::from_iter(
        (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)),
    ))
}

/// Pins the calling thread, and all that it starts from now on.
pub fn set_affinity(processors: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    processors.iter().try_for_each(|&cpu| set.set(cpu))?;
    Ok(sched_setaffinity(Pid::from_raw(0), &set)?)
}

/// The bytes of the pages that it alone has written, and of its page tables.
pub fn private_memory(pid: i32) -> Result<f64> {
    let process = Process::new(pid)?;
    let written = |map: MemoryMap| {
        let count = |name| map.extension.map.get(name).copied().unwrap_or(0);
        // A file's own pages are dirty too, for a while after it is built or copied.
        let is_shared = map.perms.contains(MMPermissions::SHARED);
        count("Private_Dirty").min(if is_shared {
            u64::MAX
        } else {
            count("Anonymous")
        })
    };
    let pages: u64 = process.smaps()?.into_iter().map(written).sum();
    let tables = process.status()?.vmpte.context("no page tables")? * 1024;
    Ok((pages + tables) as f64)
}

/// The nanoseconds that a process and its descendants have run, with all their ended
/// threads and children. The scheduler counts them exactly; only the sum for
/// children that were waited for is rounded to ticks.
pub fn processor_time(pid: i32) -> f64 {
    let time = || -> Result<f64> {
        let own = Duration::from(clock_getcpuclockid(Pid::from_raw(pid))?.now()?);
        let stat = Process::new(pid)?.stat()?;
        let ended = (stat.cutime + stat.cstime) as f64 / procfs::ticks_per_second() as f64;
        let living: f64 = children(pid).into_iter().map(processor_time).sum();
        Ok((own.as_secs_f64() + ended) * 1e9 + living)
    };
    // If it has just ended, its time is now its parent's.
    time().unwrap_or(0.0)
}

pub fn children(pid: i32) -> Vec<i32> {
    let children = syscomb_servers::processes::children(pid.cast_unsigned());
    children.into_iter().map(u32::cast_signed).collect()
}

/// The live collectors that this process has adopted.
pub fn collectors() -> Result<Vec<i32>> {
    let mut found = children(std::process::id().cast_signed());
    found.retain(|&pid| {
        let stat = Process::new(pid).and_then(|process| process.stat());
        stat.is_ok_and(|stat| stat.comm == "syscomb-collect" && stat.state != 'Z')
    });
    Ok(found)
}
