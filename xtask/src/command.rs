//! Runs other programs, turning their failures into errors.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};

pub trait Checked {
    /// Runs it with its output on ours.
    fn succeed(&mut self) -> Result<()>;

    /// Runs it quietly and returns its standard output.
    fn bytes(&mut self) -> Result<Vec<u8>>;

    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8(self.bytes()?)?)
    }
}

impl Checked for Command {
    fn succeed(&mut self) -> Result<()> {
        let name = self.get_program().display().to_string();
        let status = self.status().context(format!("cannot start {name}"))?;
        ensure!(status.success(), "{name} failed ({status})");
        Ok(())
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let name = self.get_program().display().to_string();
        let output = self.output().context(format!("cannot start {name}"))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let status = output.status;
        ensure!(status.success(), "{name} failed ({status})\n{messages}");
        Ok(output.stdout)
    }
}

/// Calls `meanwhile` now and then, and once after the end. None if the child had to be killed.
pub fn wait_within(
    child: &mut Child,
    limit: Duration,
    mut meanwhile: impl FnMut() -> Result<()>,
) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        meanwhile()?;
        if status.is_some() {
            return Ok(status);
        }
        if start.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            eprintln!("xtask: stopped process {} after {limit:?}", child.id());
            return Ok(None);
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// Looks on `PATH` and in `/usr/sbin`, which an ordinary user's `PATH` lacks.
pub fn find(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain([Path::new("/usr/sbin").to_owned()])
        .map(|directory| directory.join(program))
        .find(|candidate| candidate.is_file())
}
