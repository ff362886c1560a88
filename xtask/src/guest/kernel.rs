//! Builds the kernel that has `bpf_override_return`, which Debian's own lacks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, thread};

use anyhow::{Context, Result, ensure};

use crate::command::Checked;
use crate::unpack::Apt;
use crate::{cache, install};

const SOURCE: &str = "linux-source-6.12";
const CONFIG: &str = include_str!("kernel.config");

/// The debug information only feeds BTF, which doesn't say where variables live.
const COMPILER_FLAGS: &str = "KCFLAGS=-fno-var-tracking-assignments";

/// Returns the kernel's file in the cache. Only a change of options builds it again.
pub fn get() -> Result<PathBuf> {
    let mut wanted = Vec::from_iter(options(CONFIG));
    wanted.sort_unstable();
    let name = cache::versioned("kernel", (SOURCE, COMPILER_FLAGS, wanted));
    let entry = cache::entry(&name, build).context("cannot build the kernel with override")?;
    Ok(entry.join("vmlinuz"))
}

fn build(entry: &Path, scratch: &Path) -> Result<()> {
    install::missing(install::FOR_KERNEL)?;
    let start = Instant::now();
    let tree = unpack_source(scratch)?;
    configure(&tree)?;
    eprintln!("xtask: compiling the kernel, which takes over ten minutes of processor time");
    make(&tree)
        .arg(format!("--jobs={}", thread::available_parallelism()?))
        .arg("bzImage")
        .succeed()?;
    fs::rename(tree.join("arch/x86/boot/bzImage"), entry.join("vmlinuz"))?;
    fs::rename(tree.join(".config"), entry.join("config"))?;
    eprintln!("xtask: the kernel took {:.0?}", start.elapsed());
    Ok(())
}

fn unpack_source(scratch: &Path) -> Result<PathBuf> {
    let apt = Apt::new(scratch)?;
    apt.download(&[SOURCE])?;
    apt.unpack_downloads(scratch)?;
    Command::new("tar")
        .current_dir(scratch)
        .args(["--extract", "--no-same-owner", "--file"])
        .arg(format!("usr/src/{SOURCE}.tar.xz"))
        .succeed()?;
    Ok(scratch.join(SOURCE))
}

fn configure(tree: &Path) -> Result<()> {
    let file = tree.join(".config");
    make(tree).arg("tinyconfig").bytes()?;
    fs::write(&file, fs::read_to_string(&file)? + CONFIG)?;
    make(tree).arg("olddefconfig").bytes()?;
    // Kconfig drops, without a word, an option that lacks what it depends on.
    let unmet = unmet_options(CONFIG, &fs::read_to_string(file)?).join(" ");
    ensure!(unmet.is_empty(), "{SOURCE} did not accept {unmet}");
    Ok(())
}

/// make, set to end with this process, and ignoring variables such as `ARCH`.
fn make(tree: &Path) -> Command {
    let mut make = Command::new("setpriv");
    make.args(["--pdeathsig", "TERM", "make", "--silent", COMPILER_FLAGS]);
    make.current_dir(tree).env_clear();
    make.envs(env::var_os("PATH").map(|search| ("PATH", search)));
    make
}

fn options(config: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = config.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once('='))
}

fn unmet_options(wanted: &str, actual: &str) -> Vec<String> {
    let actual_value = |name| {
        let option = options(actual).find(|&(other, _)| other == name);
        option.map_or("n", |(_, value)| value)
    };
    options(wanted)
        .filter(|&(name, value)| actual_value(name) != value)
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_were_dropped_changed_or_forced_on_are_named() {
        let wanted = "# Why=because.\nKEPT=y\nDROPPED=y\nUNSET=y\nCPUS=4\nOFF=n\nFORCED=n\n";
        let actual = "KEPT=y\nDROPPED_TOO=y\n# UNSET is not set\nCPUS=40\nFORCED=m\n";
        let unmet = unmet_options(wanted, actual);
        assert_eq!(unmet, ["DROPPED=y", "UNSET=y", "CPUS=4", "FORCED=n"]);
    }
}
