//! A copy of all that the end-to-end tests need, readable by any user: the
//! checkout and the toolchain may lie in a private home directory.

use std::collections::BTreeMap;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use tempfile::TempDir;

use crate::command::Checked;
use crate::user::{self, Environment};
use crate::{cargo, servers};

pub struct Stage(TempDir);

impl Stage {
    pub fn new(release: &Path, tests: &BTreeMap<String, PathBuf>) -> Result<Self> {
        let stage = Self(TempDir::with_prefix("syscomb-stage-")?);
        for directory in [
            "bin",
            "release",
            "release/examples",
            "tests",
            "root",
            "user",
        ] {
            fs::create_dir(stage.path(directory))?;
        }
        let hooks = ["examples/libredirect.so", "examples/librot13.so"];
        for file in ["syscomb", "libsyscomb.so"].into_iter().chain(hooks) {
            fs::copy(release.join(file), stage.path("release").join(file))?;
        }
        for (name, binary) in tests {
            fs::copy(binary, stage.test_binary(name))?;
        }
        stage.add_servers()?;
        Command::new("cp")
            .arg("-R")
            .args([cargo::workspace().join("tests"), stage.path("sources")])
            .succeed()?;
        // The tests find this beside their sources, as in the checkout.
        Command::new("cp")
            .arg("-R")
            .arg(cargo::workspace().join("hook"))
            .arg(stage.0.path())
            .succeed()?;
        Command::new("chmod")
            .args(["-R", "a+rX,go-w"])
            .arg(stage.0.path())
            .succeed()?;
        let (uid, gid) = user::ordinary_ids();
        chown(stage.path("user"), Some(uid), Some(gid))?;
        Ok(stage)
    }

    fn add_servers(&self) -> Result<()> {
        fs::copy(servers::nginx()?, self.path("bin/nginx"))?;
        servers::unpack_missing_postgresql(&self.path("servers"))?;
        servers::unpack_into(&self.path("packages"), &["nginx".into(), "redis".into()])?;
        let search = shared_search_path();
        let is_found = |program| search.iter().any(|place| place.join(program).is_file());
        if servers::REDIS_PROGRAMS.into_iter().all(is_found) {
            return Ok(());
        }
        let redis = servers::redis()?;
        Command::new("cp")
            .arg("-R")
            .args([redis.join("bin"), redis.join("lib"), self.path("")])
            .succeed()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Where `dist::rehearsal` installs syscomb in each way.
    pub fn installations(&self) -> PathBuf {
        self.path("installed")
    }

    pub fn test_binary(&self, name: &str) -> PathBuf {
        self.path("tests").join(name)
    }

    /// Root has a home of its own, so that it never runs what nobody could change.
    pub fn home(&self, as_root: bool) -> PathBuf {
        self.path(if as_root && user::is_root() {
            "root"
        } else {
            "user"
        })
    }

    pub fn environment(&self, as_root: bool) -> Result<Environment> {
        let mut search = shared_search_path();
        search.push(self.path("bin"));

        let mut environment = user::passed_on_variables();
        let settings = [
            ("PATH", env::join_paths(search)?.into()),
            ("SYSCOMB_SERVERS", self.path("servers")),
            ("SYSCOMB_TEST_BUILD", self.path("release")),
            ("SYSCOMB_TEST_CACHE", self.home(as_root).join("programs")),
            ("SYSCOMB_TEST_INSTALLED", self.installations()),
            ("SYSCOMB_TEST_SOURCES", self.path("sources")),
            ("SYSCOMB_TEST_STRICT", "1".into()),
        ];
        environment.extend(settings.map(|(name, value)| (name.into(), value.into())));
        Ok(environment)
    }
}

/// The caller's `PATH`, without what only root can read.
fn shared_search_path() -> Vec<PathBuf> {
    let mut search: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    if let Some(private) = env::home_dir().filter(|_| user::is_root()) {
        search.retain(|directory| !directory.starts_with(&private));
    }
    search
}
