//! `cargo install` installs only executables, so there the command carries libsyscomb.so.
//! Stable cargo cannot depend on a shared library, which leaves a nested build.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CHOICE: &str = "SYSCOMB_CARRY_LIBRARY";

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed={CHOICE}");
    // One library fewer to load at each start.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    let workspace = env::current_dir()?.join("..");
    let library = match should_carry(&workspace)? {
        true => build_library(&workspace, &out.join("target"))?,
        false => Vec::new(),
    };
    let mut digest = DefaultHasher::new();
    digest.write(&library);
    println!("cargo::rustc-env=CARRIED_DIGEST={:016x}", digest.finish());
    Ok(fs::write(out.join("carried.so"), library)?)
}

fn should_carry(workspace: &Path) -> Result<bool> {
    match env::var(CHOICE).unwrap_or_default().as_str() {
        "yes" => Ok(true),
        "no" => Ok(false),
        // Cargo marks its own git checkouts, which shows an install even under `--debug`.
        "auto" | "" => {
            Ok(env::var("PROFILE")? == "release" || workspace.join(".cargo-ok").exists())
        }
        other => Err(format!("{CHOICE} is {other:?}; give yes, no or auto").into()),
    }
}

/// The flags, the compiler, its wrapper and the jobserver are inherited as variables.
fn build_library(workspace: &Path, directory: &Path) -> Result<Vec<u8>> {
    let target = env::var("TARGET")?;
    let status = Command::new(env::var_os("CARGO").ok_or("cargo sets CARGO")?)
        .current_dir(workspace)
        .args(["build", "--locked", "--release", "--target", &target])
        .args(["--package", "syscomb-interposer", "--target-dir"])
        .arg(directory)
        // A directory shared with the outer build would wait for that build's lock forever.
        .env("CARGO_BUILD_BUILD_DIR", directory)
        .env_remove("CARGO_BUILD_DEP_INFO_BASEDIR")
        .stdout(io::stderr())
        .status()?;
    if !status.success() {
        return Err(format!("cannot build libsyscomb.so: cargo failed ({status})").into());
    }
    let library = directory.join(target).join("release/libsyscomb.so");
    watch_sources(&fs::read_to_string(library.with_extension("d"))?);
    Ok(fs::read(library)?)
}

/// `rule` is in make's syntax: `LIBRARY: SOURCE...`, with spaces in names escaped.
fn watch_sources(rule: &str) {
    let rule = rule.replace("\\ ", "\0");
    let manifests = [
        "../Cargo.lock",
        "../Cargo.toml",
        "../interposer/core/Cargo.toml",
        "../interposer/glibc/Cargo.toml",
        "../interposer/glibc/layout.ld",
    ];
    for source in rule.split_whitespace().skip(1).chain(manifests) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}
