//! Runs one command in an emulated machine that sees this one's files, read-only.

mod boot;
mod image;
mod job;
pub mod kernel;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

pub use self::boot::{Boot, Kernel, Preemption};
use self::image::Image;
pub use self::job::Job;
use crate::command;

/// As from `timeout`.
const TIMED_OUT: u8 = 124;

/// Returns the command's exit status, as a shell reports it.
pub fn run(
    boot: &Boot,
    job: &Job,
    output: &mut impl Write,
    messages: &mut impl Write,
) -> Result<u8> {
    let image = Image::get()?;
    let kernel = match boot.kernel {
        Kernel::Stock => image.kernel(),
        Kernel::Override => kernel::get()?,
    };
    let exchange = TempDir::with_prefix("syscomb-guest-")?;
    let file = |name: &str| exchange.path().join(name);
    fs::write(file("job"), job.script())?;
    fs::write(file("kept-in-tmp"), job.kept_in_tmp()?)?;
    let mut stdout = File::create_new(file("stdout"))?;
    let mut stderr = File::create_new(file("stderr"))?;
    let console = File::create_new(file("console"))?;

    let mut qemu = machine(&image, exchange.path())
        .args(["-accel", boot.accelerator()])
        .args(
            boot.icount
                .then_some(["-icount", "shift=0"])
                .iter()
                .flatten(),
        )
        .arg("-kernel")
        .arg(kernel)
        .args(["-append", &boot.kernel_arguments()])
        .stdin(Stdio::null())
        .stdout(console.try_clone()?)
        .stderr(console)
        .spawn()
        .context("cannot start QEMU")?;
    let ended = command::wait_within(&mut qemu, job.time_limit, || {
        io::copy(&mut stdout, output)?;
        output.flush()?;
        io::copy(&mut stderr, messages)?;
        Ok(())
    })?;
    if ended.is_none() {
        return Ok(TIMED_OUT);
    }

    let Ok(status) = fs::read_to_string(file("status")) else {
        let console = fs::read(file("console"))?;
        let console = String::from_utf8_lossy(&console);
        bail!("the guest ended before its command did:\n{console}");
    };
    Ok(status.trim().parse()?)
}

fn machine(image: &Image, exchange: &Path) -> Command {
    let mut qemu = image.qemu();
    qemu.current_dir(exchange)
        .args(["-nodefaults", "-no-user-config", "-no-reboot"])
        .args(["-display", "none", "-nic", "none", "-serial", "stdio"])
        .args(["-cpu", "max", "-smp", "2", "-m", "2048"])
        .arg("-initrd")
        .arg(image.initramfs());
    for share in [
        "mount_tag=host,path=/,readonly=on,multidevs=remap",
        "mount_tag=exchange,path=.",
    ] {
        qemu.args(["-virtfs", &format!("local,security_model=none,{share}")]);
    }
    qemu
}
