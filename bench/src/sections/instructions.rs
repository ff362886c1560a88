//! getpid in the guest, whose clock advances a nanosecond with each instruction.
//! There root may map page zero, which zpoline, lazypoline and `call *%rax` need.

use std::arch::asm;
use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::calls;
use super::record::record;
use crate::processes::xtask;
use crate::results::{Measurement, Unit};
use crate::settings::Settings;
use crate::statistics::Spread;

const CALIBRATION: u64 = 1_000_000;

pub fn boot_guest(command: &[OsString]) -> Result<()> {
    let status = xtask()
        .args([
            "guest",
            "--icount",
            "--no-bpf-lsm",
            "--timeout",
            "240",
            "--",
        ])
        .args(command)
        .status()
        .context("cannot start cargo")?;
    ensure!(status.success(), "the guest failed ({status})");
    Ok(())
}

pub fn count(settings: &Settings) -> Result<()> {
    let rate = Spread::of((0..9).map(|_| nanoseconds_per_instruction())).median;
    ensure!(
        (rate - 1.0).abs() < 0.01,
        "this clock does not count instructions: one takes {rate} ns"
    );
    // Counts hardly vary, and emulation is slow.
    let mut settings = settings.clone();
    settings.quick = true;
    settings.most_rounds = Some(3);
    let peers = [&settings.peers[..], &settings.guest_peers].concat();
    let counts = calls::time_getpid(&settings, &peers)?;
    record(
        "instructions",
        Measurement::of_ratios(Unit::Instructions, &counts),
    )
}

fn nanoseconds_per_instruction() -> f64 {
    let start = Instant::now();
    // SAFETY: the loop changes only its counter and the flags.
    unsafe {
        asm!("2: dec {0}", "jnz 2b", inout(reg) CALIBRATION / 2 => _, options(nomem, nostack))
    };
    start.elapsed().as_secs_f64() * 1e9 / CALIBRATION as f64
}
