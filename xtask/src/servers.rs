//! The servers that tests drive. Installing them would start a service, so they
//! are only unpacked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use tempfile::TempDir;

use crate::command::{self, Checked};
use crate::{cache, cargo, install, unpack};

/// Each recipe of `bench/servers` with its packages, of which the first holds the
/// server. `mongodb` is conda-forge's, and `postgresql` stands for its current version.
/// Other dependencies come only if the machine lacks them, so each package is named from which a
/// recipe or a test takes a file.
const RECIPES: [(&str, &[&str]); 9] = [
    ("apache", &["apache2-bin", "wrk"]),
    ("lighttpd", &["lighttpd", "wrk"]),
    NGINX,
    ("memcached", &["memcached", "libmemcached-tools"]),
    ("mongodb", &["mongodb"]),
    ("redis", &["redis-tools", "redis-server"]),
    (
        "mariadb",
        &[
            "mariadb-server-core",
            "mariadb-client",
            "mariadb-client-core",
            "sysbench",
        ],
    ),
    ("postgresql", &["postgresql"]),
    (
        "bind",
        &["bind9", "bind9-utils", "bind9-dnsutils", "dnsperf"],
    ),
];

/// The servers that only the tests of learning drive.
pub const FOR_LEARNING: (&str, &[&str]) = (
    "learning",
    &[
        "haproxy",
        "dnsmasq-base",
        "mosquitto",
        "python3-gunicorn",
        "php-fpm",
        "caddy",
        "etcd-server",
        "busybox-static",
    ],
);

/// The container engines, which only their own tests drive.
pub const ENGINES: (&str, &[&str]) = ("engines", &["containerd", "podman", "conmon", "crun"]);

const CADDY: (&str, &[&str]) = ("caddy", &["caddy", "wrk"]);
const NGINX: (&str, &[&str]) = ("nginx", &["nginx", "nginx-common", "wrk"]);

#[derive(Subcommand)]
pub enum Task {
    /// Learn these servers' policies again, or all nine, into policies/servers
    Learn {
        /// Add to them, and do not start afresh
        #[arg(long)]
        append: bool,
        /// Learn those for the paper's measures instead, into bench/servers/exact
        #[arg(long)]
        exact: bool,
        names: Vec<String>,
    },
    /// Run their loads and operations under `kill`, five times under each strategy
    Verify { names: Vec<String> },
    /// Print what the shipped policies leave, and the paper's measures
    Figures,
    /// Unpack servers into a directory, for `SYSCOMB_SERVERS` to name
    Unpack { tree: PathBuf, names: Vec<String> },
}

pub fn run(task: Task) -> Result<()> {
    match task {
        Task::Learn {
            append,
            exact,
            names,
        } => {
            let words = [
                Some("learn"),
                append.then_some("--append"),
                exact.then_some("--exact"),
            ];
            drive(&Vec::from_iter(words.into_iter().flatten()), &names)
        }
        Task::Verify { names } => drive(&["verify"], &names),
        Task::Figures => recipes()?.arg("figures").succeed(),
        Task::Unpack { tree, names } => unpack_into(&tree, &names),
    }
}

fn recipes() -> Result<Command> {
    cargo::command()
        .args(["build", "--package", "syscomb-servers"])
        .succeed()?;
    let program = cargo::target_directory()?.join("debug/syscomb-servers");
    Ok(Command::new(program))
}

/// Some servers refuse root, so they and the build are copied to where anyone can read.
fn drive(task: &[&str], names: &[String]) -> Result<()> {
    let tree = TempDir::with_prefix("syscomb-servers-")?;
    let release = cargo::build_release()?;
    for file in ["syscomb", "libsyscomb.so"] {
        fs::copy(release.join(file), tree.path().join(file))?;
    }
    unpack_into(tree.path(), names)?;
    recipes()?
        .env("SYSCOMB_SERVERS", tree.path())
        .args(task)
        .arg("--syscomb")
        .arg(tree.path().join("syscomb"))
        .args(names)
        .succeed()
}

/// Fills `tree` with the named recipes' programs, or with all, readable by any user.
pub fn unpack_into(tree: &Path, names: &[String]) -> Result<()> {
    let all = Vec::from_iter(RECIPES.into_iter().chain([FOR_LEARNING, ENGINES, CADDY]));
    let known = Vec::from_iter(all.iter().map(|&(name, _)| name));
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!(
            "there is no server {unknown}; there are {}",
            known.join(", ")
        );
    }
    install::missing(&[install::CURL])?;
    fs::create_dir_all(tree)?;
    for (name, packages) in all {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            let source = match name {
                "mongodb" => from_conda_forge(name)?,
                _ => from_distribution(name, packages)?,
            };
            let mut copy = Command::new("cp");
            copy.args(["-R", "--remove-destination"]);
            copy.arg(source.join(".")).arg(tree).succeed()?;
        }
    }
    Command::new("chmod")
        .args(["-R", "a+rX,go-w"])
        .arg(tree)
        .succeed()
}

fn from_distribution(name: &str, packages: &[&str]) -> Result<PathBuf> {
    unpack::cached(&cache::versioned(name, packages), |root, apt| {
        let mut packages: Vec<String> = packages.iter().map(|&name| name.into()).collect();
        if name == "postgresql" {
            let server = apt.dependencies(name).into_iter().next();
            let server = server.context("apt knows of no PostgreSQL")?;
            let client = server.replace(name, "postgresql-client");
            packages = vec![server, client];
        }
        apt.download_with_dependencies(&Vec::from_iter(packages.iter().map(String::as_str)))?;
        apt.download(&packages)?;
        apt.unpack_downloads(root)?;
        let changelog = format!("usr/share/doc/{}/changelog.Debian.gz", packages[0]);
        let changes = Command::new("zcat").arg(root.join(changelog)).bytes()?;
        let changes = String::from_utf8_lossy(&changes);
        let version = changes.split(['(', ')']).nth(1);
        let version = version.context("the changelog names no version")?;
        record_version(root, name, &format!("{} {version}", packages[0]))
    })
}

fn from_conda_forge(name: &str) -> Result<PathBuf> {
    cache::entry(name, |root, _| {
        let micromamba = command::find("micromamba")
            .with_context(|| format!("{name} comes from conda-forge, which needs micromamba"))?;
        let prefix = root.join("opt").join(name);
        Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .args([prefix.as_os_str(), name.as_ref()])
            .succeed()?;
        let version = fs::read_dir(prefix.join("conda-meta"))?.find_map(|record| {
            let file = record.ok()?.file_name().into_string().ok()?;
            let version = file.strip_prefix(name)?.strip_prefix('-')?;
            Some(version.strip_suffix(".json")?.to_owned())
        });
        let version = version.context("micromamba recorded no version")?;
        record_version(root, name, &format!("{name} {version} (conda-forge)"))
    })
}

fn record_version(root: &Path, name: &str, version: &str) -> Result<()> {
    Ok(fs::write(root.join(format!("{name}.version")), version)?)
}

const REDIS_PROGRAMS: [&str; 3] = ["redis-server", "redis-cli", "redis-benchmark"];

/// The machine's nginx, or else the distribution's, from the cache.
pub fn nginx() -> Result<PathBuf> {
    if let Some(installed) = command::find("nginx") {
        return Ok(installed);
    }
    let (name, packages) = NGINX;
    let root = from_distribution(name, packages)?;
    Ok(root.join("usr/sbin/nginx"))
}

/// A directory with the distribution's redis in `bin`, and in `lib` the libraries
/// that the machine lacks. A copy of it works anywhere, in any environment.
pub fn redis() -> Result<PathBuf> {
    const PACKAGES: [&str; 2] = ["redis-server", "redis-tools"];
    install::missing(&[install::PATCHELF])?;
    unpack::cached("redis", |root, apt| {
        apt.download_with_dependencies(&PACKAGES)?;
        apt.download(&PACKAGES)?;
        let unpacked = apt.scratch()?;
        apt.unpack_downloads(unpacked.path())?;
        let libraries = unpacked.path().join("usr/lib/x86_64-linux-gnu");
        fs::create_dir_all(&libraries)?;
        fs::rename(libraries, root.join("lib"))?;
        fs::rename(unpacked.path().join("usr/bin"), root.join("bin"))?;
        // A wrapper script or LD_LIBRARY_PATH would show in what the tests learn.
        Command::new("patchelf")
            .args(["--force-rpath", "--set-rpath", "$ORIGIN/../lib"])
            .args(REDIS_PROGRAMS.map(|program| root.join("bin").join(program)))
            .succeed()
    })
}
