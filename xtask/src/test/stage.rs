//! A copy of all that the end-to-end tests need, readable by any user: the
//! checkout and the toolchain may lie in a private home directory.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::Result;
use tempfile::TempDir;

use crate::cargo::{self, TestBinary};
use crate::command::Checked;
use crate::user::{self, Environment};
use crate::{servers, unpack};

/// How much of itself each test runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Everyday,
    WholeMatrix,
    Long,
}

pub struct Stage {
    directory: TempDir,
    length: Length,
}

impl Stage {
    pub fn new(release: &Path, tests: &[TestBinary], length: Length) -> Result<Self> {
        let directory = TempDir::with_prefix("syscomb-stage-")?;
        let stage = Self { directory, length };
        for directory in ["release/examples", "tests", "root", "user"] {
            fs::create_dir_all(stage.path(directory))?;
        }
        let hooks = ["examples/libredirect.so", "examples/librot13.so"];
        for file in ["syscomb", "libsyscomb.so", "no-libc"]
            .into_iter()
            .chain(hooks)
        {
            fs::copy(release.join(file), stage.path("release").join(file))?;
        }
        for test in tests {
            fs::copy(&test.path, stage.test_binary(&test.name))?;
        }
        stage.add_servers()?;
        stage.copy(&docker_profile()?, "servers/docker.json")?;
        stage.copy(&cargo::workspace().join("tests"), "sources")?;
        // The tests find this beside their sources, as in the checkout.
        stage.copy(&cargo::workspace().join("hook"), "hook")?;
        if outside_profiles().is_dir() {
            stage.copy(&outside_profiles(), "profiles")?;
        }
        Command::new("chmod")
            .args(["-R", "a+rX,go-w"])
            .arg(stage.path(""))
            .succeed()?;
        let (uid, gid) = user::ordinary_ids();
        chown(stage.path("user"), Some(uid), Some(gid))?;
        Ok(stage)
    }

    /// Always the distribution's, whichever servers the machine has installed.
    fn add_servers(&self) -> Result<()> {
        let names = [
            "nginx",
            "redis",
            "postgresql",
            "memcached",
            servers::FOR_LEARNING.0,
            servers::ENGINES.0,
        ]
        .map(String::from);
        servers::unpack_into(&self.path("servers"), &names)?;
        self.copy(&servers::redis()?, "tools")?;
        self.copy(&self.path("servers/usr/sbin/nginx"), "tools/bin")
    }

    fn copy(&self, source: &Path, name: &str) -> Result<()> {
        let mut copy = Command::new("cp");
        copy.arg("-RH").arg(source).arg(self.path(name)).succeed()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Where `dist::rehearsal` installs syscomb in each way.
    pub fn installations(&self) -> PathBuf {
        self.path("installed")
    }

    pub fn test_binary(&self, name: &str) -> PathBuf {
        self.path("tests").join(name)
    }

    /// Root has a home of its own, so that it never runs what nobody could change.
    fn home(&self, as_root: bool) -> PathBuf {
        self.path(if as_root && user::is_root() {
            "root"
        } else {
            "user"
        })
    }

    /// The file's binary, on this machine.
    pub fn command(&self, file: &str, as_root: bool) -> Result<Command> {
        let mut test = Command::new(self.test_binary(file));
        test.env_clear().envs(self.environment(as_root)?);
        test.env("HOME", self.home(as_root));
        test.current_dir(self.home(as_root));
        if user::is_root() && !as_root {
            let (uid, gid) = user::ordinary_ids();
            test.uid(uid).gid(gid);
        }
        Ok(test)
    }

    pub fn environment(&self, as_root: bool) -> Result<Environment> {
        let search = [vec![self.path("tools/bin")], shared_search_path()].concat();
        let flag = |is_set: bool| u8::from(is_set).to_string().into();
        let mut environment = user::passed_on_variables();
        let settings = [
            ("PATH", env::join_paths(search)?.into()),
            ("SYSCOMB_SERVERS", self.path("servers")),
            ("SYSCOMB_TEST_ALL", flag(self.length != Length::Everyday)),
            ("SYSCOMB_TEST_BUILD", self.path("release")),
            ("SYSCOMB_TEST_CACHE", self.home(as_root).join("programs")),
            ("SYSCOMB_TEST_SHARED", self.path("")),
            ("SYSCOMB_TEST_SOURCES", self.path("sources")),
            ("SYSCOMB_TEST_STRICT", flag(true)),
            ("SYSCOMB_TEST_TOOLS", self.path("tools/bin")),
        ];
        let optional = [
            (self.length == Length::Long).then(|| ("SYSCOMB_TEST_FULL", flag(true))),
            (self.installations().exists())
                .then(|| ("SYSCOMB_TEST_INSTALLED", self.installations())),
            // With only one, libtest does not name a thread after its test.
            (thread::available_parallelism()?.get() == 1)
                .then(|| ("RUST_TEST_THREADS", "2".into())),
        ];
        let settings = settings.into_iter().chain(optional.into_iter().flatten());
        environment.extend(settings.map(|(name, value)| (name.into(), value.into())));
        Ok(environment)
    }
}

/// Other projects' policy files, which are no part of this one and may be absent.
pub fn outside_profiles() -> PathBuf {
    let beside = cargo::workspace().join("../shared");
    let shared = env::var_os("SYSCOMB_TEST_SHARED").map_or(beside, PathBuf::from);
    shared.join("profiles")
}

/// Docker's default seccomp profile, from the distribution's package of its source.
fn docker_profile() -> Result<PathBuf> {
    const PROFILE: &str =
        "usr/share/gocode/src/github.com/docker/docker/profiles/seccomp/default.json";
    let entry = unpack::cached("docker-profile", |root, apt| {
        let unpacked = apt.scratch()?;
        apt.download(&["golang-github-docker-docker-dev"])?;
        apt.unpack_downloads(unpacked.path())?;
        Ok(fs::rename(
            unpacked.path().join(PROFILE),
            root.join("default.json"),
        )?)
    })?;
    Ok(entry.join("default.json"))
}

/// The caller's `PATH`, without what only root can read.
fn shared_search_path() -> Vec<PathBuf> {
    let mut search: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    if let Some(private) = env::home_dir().filter(|_| user::is_root()) {
        search.retain(|directory| !directory.starts_with(&private));
    }
    search
}
