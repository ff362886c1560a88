//! Installs the missing tools with apt. None of them brings a service:
//! the servers, which would, are only ever unpacked.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::command::{self, Checked};
use crate::{unpack, user};

/// A package, and the program or absolute path that shows it isn't needed.
type Need<'a> = (&'a str, &'a str);

pub const CURL: Need = ("curl", "curl");
pub const DEBOOTSTRAP: Need = ("debootstrap", "debootstrap");
pub const DPKG_DEV: Need = ("dpkg-dev", "dpkg-shlibdeps");
pub const GIT: Need = ("git", "git");
pub const GO: Need = ("golang-go", "go");
pub const LINTIAN: Need = ("lintian", "lintian");
pub const PATCHELF: Need = ("patchelf", "patchelf");
pub const PYTHON: Need = ("python3", "/usr/bin/python3");
pub const RUNC: Need = ("runc", "runc");
pub const SHELLCHECK: Need = ("shellcheck", "shellcheck");
pub const STRACE: Need = ("strace", "strace");
const CLANG: Need = ("clang", "clang");
const GCC: Need = ("gcc", "gcc");
const LIBC: Need = ("libc6-dev", "/usr/lib/x86_64-linux-gnu/libc.a");
const MAKE: Need = ("make", "make");

const FOR_TESTS: &[Need] = &[
    CLANG,
    CURL,
    DPKG_DEV,
    GCC,
    GIT,
    LIBC,
    MAKE,
    PATCHELF,
    PYTHON,
    ("binutils", "objcopy"),
    ("default-jdk-headless", "javac"),
    ("g++", "g++"),
    ("gdb", "gdb"),
    GO,
    ("libseccomp2", "/usr/lib/x86_64-linux-gnu/libseccomp.so.2"),
    ("graphviz", "dot"),
    ("iproute2", "ip"),
    ("musl-tools", "musl-gcc"),
    ("nodejs", "node"),
    ("openssl", "openssl"),
    ("python3-prov", "/usr/lib/python3/dist-packages/prov"),
    RUNC,
    STRACE,
    ("stress-ng", "stress-ng"),
    // Where it is missing, it is not the init system, and so starts nothing.
    ("systemd", "systemd-analyze"),
    ("tcc", "tcc"),
    ("wrk", "wrk"),
];

pub const FOR_KERNEL: &[Need] = &[
    GCC,
    LIBC,
    MAKE,
    PYTHON,
    ("bc", "bc"),
    ("bison", "bison"),
    ("flex", "flex"),
    ("libelf-dev", "/usr/include/gelf.h"),
    ("pahole", "pahole"),
    ("xz-utils", "xz"),
];

pub fn for_tests() -> Result<()> {
    missing(FOR_TESTS)?;
    // The suite's package is named after the version: python3 links to python3.N.
    let python = fs::canonicalize(PYTHON.1)?;
    let version = python.file_name().unwrap_or_default().display();
    missing(&[(
        &format!("lib{version}-testsuite"),
        &format!("/usr/lib/{version}/test/test_signal.py"),
    )])
}

/// Root installs clang. For anyone else it is unpacked, and this returns the command.
pub fn unpacked_clang_if_needed() -> Result<Option<PathBuf>> {
    const WRAPPER: &str = "#!/bin/sh\nusr=$(dirname \"$0\")/usr\n\
        LD_LIBRARY_PATH=$usr/lib/x86_64-linux-gnu exec \"$usr/bin/clang\" \"$@\"\n";
    if env::var_os("CLANG").is_some() || command::find(CLANG.1).is_some() {
        return Ok(None);
    }
    if user::is_root() {
        return missing(&[CLANG]).map(|()| None);
    }
    let entry = unpack::cached("clang", |root, apt| {
        apt.download_with_dependencies(&[CLANG.0])?;
        // Whatever is installed, the links from `clang` to its version must lead somewhere.
        apt.download(&[vec![CLANG.0.into()], apt.dependencies(CLANG.0)].concat())?;
        apt.unpack_downloads(root)?;
        fs::write(root.join("clang"), WRAPPER)?;
        Ok(fs::set_permissions(
            root.join("clang"),
            fs::Permissions::from_mode(0o755),
        )?)
    })?;
    Ok(Some(entry.join("clang")))
}

pub fn missing(needs: &[Need]) -> Result<()> {
    let is_present = |evidence: &str| match Path::new(evidence) {
        path if path.is_absolute() => path.exists(),
        _ => command::find(evidence).is_some(),
    };
    let absent = needs.iter().filter(|(_, evidence)| !is_present(evidence));
    let packages: Vec<&str> = absent.map(|&(package, _)| package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    let names = packages.join(" ");
    eprintln!("xtask: installing {names}");
    install(&packages)
        .with_context(|| format!("cannot install packages; as root, run `apt-get install {names}`"))
}

/// What apt and dpkg say is shown only if they fail.
fn install(packages: &[&str]) -> Result<()> {
    // One unreachable third-party source fails the update, but not the installation.
    if let Err(error) = apt_get()?.arg("update").bytes() {
        eprintln!("xtask: {error:#}; trying with the lists at hand");
    }
    apt_get()?
        .args(["install", "--yes", "--no-remove", "--no-install-recommends"])
        .args(packages)
        .bytes()
        .map(drop)
}

fn apt_get() -> Result<Command> {
    let mut apt = Command::new("env");
    if !user::is_root() {
        apt.arg(command::find("sudo").context("this is not root, and there is no sudo")?);
        apt.arg("env");
    }
    // needrestart would otherwise restart the machine's services.
    apt.args(["DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"]);
    apt.args(["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]);
    Ok(apt)
}
