//! `cargo xtask fresh`: the README's two commands, from a fresh clone in a fresh
//! Debian root that has only Rust. It shows what a used machine has by luck.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::pivot_root;
use tempfile::TempDir;

use crate::command::{self, Checked};
use crate::{cargo, guest, install, user};

/// What Rust needs to link, and cargo to download.
const FOR_RUST: &str = "--include=gcc,libc6-dev,ca-certificates";

/// How this machine reaches its package sources.
const SETTINGS: [&str; 8] = [
    "/etc/apt/keyrings",
    "/etc/apt/sources.list",
    "/etc/apt/sources.list.d",
    "/etc/apt/trusted.gpg.d",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/ssl/certs/ca-certificates.crt",
    "/usr/local/share/ca-certificates",
];
const APT_SETTINGS: [&str; 4] = [
    "Acquire::http",
    "Acquire::https",
    "Acquire::Check-Date",
    "Acquire::Check-Valid-Until",
];

const TOOLCHAIN: &str = "opt/rust";
const CLONE: &str = "root/syscomb";

#[derive(Args)]
pub struct Options {
    /// Keep the root in DIR, and go on with one that is already there
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// For `--all`, take the guest's kernel from this machine's cache, and do not build it again
    #[arg(long)]
    reuse_kernel: bool,
    /// Arguments for `cargo xtask test`
    #[arg(last = true)]
    test: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(user::is_root(), "making a Debian root needs root");
    install::missing(&[install::DEBOOTSTRAP, install::GIT])?;
    let temporary = TempDir::with_prefix_in("syscomb-fresh-", "/var/tmp")?;
    let root = path::absolute((options.keep.clone()).unwrap_or(temporary.path().join("root")))?;
    // Only that thread sees the mounts, so removing the root cannot reach through them.
    thread::scope(|scope| scope.spawn(|| in_own_namespace(&root, options)).join())
        .map_err(|_| anyhow!("the thread in the fresh root panicked"))?
}

fn in_own_namespace(root: &Path, options: &Options) -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNS).context("cannot make a mount namespace")?;
    change_mount("/", MsFlags::MS_REC | MsFlags::MS_PRIVATE)?;
    if !root.join(CLONE).exists() {
        bootstrap(root)?;
    }
    check_out(&root.join(CLONE))?;
    if options.reuse_kernel {
        let kernel = guest::kernel::get()?;
        let entry = kernel.parent().context("the kernel is in no directory")?;
        copy_into(entry, &root.join("root/.cache/syscomb"))?;
    }
    enter(root)?;
    xtask("demo").succeed()?;
    xtask("test").args(&options.test).succeed()
}

fn bootstrap(root: &Path) -> Result<()> {
    ensure!(
        fs::read_dir(root).map_or(true, |mut entries| entries.next().is_none()),
        "{root:?} is neither empty nor a root that this command made"
    );
    let (suite, mirror) = own_distribution()?;
    Command::new(command::find("debootstrap").context("there is no debootstrap")?)
        .args(["--variant=minbase", FOR_RUST, &suite])
        .args([root.as_os_str(), mirror.as_ref()])
        .succeed()?;

    fs::remove_file(root.join("etc/apt/sources.list"))?;
    let settings = SETTINGS.into_iter().filter(|name| Path::new(name).exists());
    Command::new("cp")
        .args(["-RL", "--remove-destination", "--parents"])
        .args(settings)
        .arg(root)
        .succeed()?;
    let mut dump = Command::new("apt-config");
    let apt_settings = dump.args(["dump", "--no-empty"]).args(APT_SETTINGS);
    fs::write(root.join("etc/apt/apt.conf.d/host"), apt_settings.bytes()?)?;
    let cargo_settings = cargo::home()?.join("config.toml");
    if cargo_settings.exists() {
        copy_into(&cargo_settings, &root.join("root/.cargo"))?;
    }

    // The kernel and the network are this machine's, so no package may start a service.
    let no_services = root.join("usr/sbin/policy-rc.d");
    fs::write(&no_services, "#!/bin/sh\nexit 101\n")?;
    Ok(fs::set_permissions(
        no_services,
        Permissions::from_mode(0o755),
    )?)
}

/// This machine's release, and where its apt gets that.
fn own_distribution() -> Result<(String, String)> {
    let release = fs::read_to_string("/etc/os-release")?;
    let mut lines = release.lines();
    let suite = lines.find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    let suite = suite.context("/etc/os-release names no release")?;
    let mirrors = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format=$(REPO_URI)"])
        .args([&format!("Release: {suite}"), "Component: main"])
        .text()?;
    let mirror = mirrors.lines().next();
    let mirror = mirror.with_context(|| format!("apt has no source for {suite}"))?;
    Ok((suite.to_owned(), mirror.to_owned()))
}

/// The last commit, without what is uncommitted.
fn check_out(clone: &Path) -> Result<()> {
    fs::create_dir_all(clone)?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(clone).args(arguments);
        git
    };
    git(&["init"]).bytes()?;
    git(&["fetch"]).arg(cargo::workspace()).bytes()?;
    git(&["checkout", "--force", "FETCH_HEAD"]).bytes()?;
    Ok(())
}

fn copy_into(source: &Path, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    let mut copy = Command::new("cp");
    copy.arg("-RL").args([source, directory]).succeed()
}

/// Not by `chroot`, under which the tests could make no user namespace.
fn enter(root: &Path) -> Result<()> {
    let toolchain = Command::new("rustc").arg("--print=sysroot").text()?;
    bind(root, root)?;
    for directory in ["dev", "proc", "sys"] {
        bind(&Path::new("/").join(directory), &root.join(directory))?;
    }
    bind(toolchain.trim_end().as_ref(), &root.join(TOOLCHAIN))?;
    let read_only = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    change_mount(root.join(TOOLCHAIN), read_only)?;
    env::set_current_dir(root)?;
    pivot_root(".", ".").context("cannot enter the root")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    Ok(env::set_current_dir(Path::new("/").join(CLONE))?)
}

fn bind(source: &Path, target: &Path) -> Result<()> {
    fs::create_dir_all(target)?;
    let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
    mount(Some(source), target, None::<&str>, flags, None::<&str>)
        .with_context(|| format!("cannot mount {source:?} on {target:?}"))
}

fn change_mount(target: impl AsRef<Path>, flags: MsFlags) -> Result<()> {
    let (target, none) = (target.as_ref(), None::<&str>);
    mount(none, target, none, flags, none)
        .with_context(|| format!("cannot change the mount at {target:?}"))
}

fn xtask(task: &str) -> Command {
    eprintln!("\n==== cargo xtask {task}, in the fresh root");
    let is_carried = |name: &str| {
        name == "TERM"
            || name.to_lowercase().ends_with("_proxy")
            || name.starts_with("CARGO_HTTP_")
            || name.starts_with("CARGO_NET_")
    };
    let carried = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_carried));
    let search = format!("/{TOOLCHAIN}/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    let mut cargo = Command::new(format!("/{TOOLCHAIN}/bin/cargo"));
    cargo.env_clear().envs(carried);
    cargo.env("HOME", "/root").env("PATH", search);
    cargo.args(["xtask", task]);
    cargo
}
