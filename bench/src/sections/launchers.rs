//! The ways in which a server is started, and the proof that each took effect.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use syscomb_servers::{Site, StartMode};
use tempfile::TempDir;

use crate::contender::{BOTH, Contender, Peer};
use crate::filter::flat_launcher;
use crate::processes::scratch;
use crate::settings::Settings;

const STATISTICS: &str = "logs/statistics.jsonl";
const VIOLATIONS: &str = "logs/violations.jsonl";

/// Copies of the launchers and policies, which `nobody` can read.
pub struct Kit(TempDir);

impl Kit {
    pub fn new(settings: &Settings) -> Result<Self> {
        let kit = Self(scratch()?);
        fs::set_permissions(kit.path(), Permissions::from_mode(0o755))?;
        let syscomb = settings.syscomb()?;
        kit.add(&syscomb.with_file_name("libsyscomb.so"), "libsyscomb.so")?;
        kit.add(&syscomb, "syscomb")?;
        kit.add(&std::env::current_exe()?, "bench")?;
        Ok(kit)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn add_policy(&self, server: &str) -> Result<PathBuf> {
        let name = format!("{server}.json");
        self.add(
            &crate::processes::workspace()
                .join("policies/servers")
                .join(&name),
            &name,
        )
    }

    /// What `learn` writes after one request.
    pub fn learn_policy(&self, site: &mut Site) -> Result<PathBuf> {
        let words = Launcher::Learn.words(self, Path::new(""), site)?;
        site.start(&words, StartMode::default())?.stop()?;
        self.add(&site.path("logs/learned.json"), "learned.json")
    }

    fn add(&self, source: &Path, name: &str) -> Result<PathBuf> {
        let copy = self.path().join(name);
        fs::copy(source, &copy).with_context(|| format!("cannot copy {}", source.display()))?;
        fs::set_permissions(&copy, Permissions::from_mode(0o755))?;
        Ok(copy)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher<'a> {
    Native,
    /// The control: its distance from 1 is the method's own error.
    NativeAgain,
    Flat,
    Run,
    Learn,
    Peer(&'a Peer),
}

impl<'a> Launcher<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Native => Contender::Native.name(),
            Self::NativeAgain => "native-again",
            Self::Flat => Contender::PlainSeccomp.name(),
            Self::Run => BOTH,
            Self::Learn => "learn",
            Self::Peer(peer) => &peer.name,
        }
    }

    /// What goes before the server's command line, which runs in `site`'s directory.
    pub fn words(self, kit: &Kit, policy: &Path, site: &Site) -> Result<Vec<OsString>> {
        let mut arguments: Vec<OsString> = match self {
            Self::Native | Self::NativeAgain => return Ok(Vec::new()),
            Self::Flat => return Ok(flat_launcher(&kit.path().join("bench"), policy)),
            Self::Peer(peer) => {
                let preload = ("LD_PRELOAD".into(), peer.library.display().to_string());
                let variables = peer.variables.iter().chain([&preload]);
                let words = variables.map(|(name, value)| format!("{name}={value}").into());
                return Ok(["env".into()].into_iter().chain(words).collect());
            }
            Self::Run => vec![
                "run".into(),
                "--policy".into(),
                policy.into(),
                "--log".into(),
                site.path(VIOLATIONS).into(),
            ],
            Self::Learn => ["learn", "-o", "logs/learned.json"].map(Into::into).into(),
        };
        let mut words = vec![
            "env".into(),
            format!("SYSCOMB_STATS={STATISTICS}").into(),
            kit.path().join("syscomb").into(),
        ];
        words.append(&mut arguments);
        words.push("--".into());
        Ok(words)
    }

    pub fn check_filters(self, pids: &[u32]) -> Result<()> {
        // procfs does not know this line.
        let filters = |pid: u32| -> Option<u32> {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            status
                .lines()
                .find_map(|line| line.strip_prefix("Seccomp_filters:"))?
                .trim()
                .parse()
                .ok()
        };
        let inherited = filters(std::process::id());
        let has_own = pids.first().is_some_and(|&main| filters(main) > inherited);
        ensure!(
            has_own == matches!(self, Self::Flat | Self::Run),
            "{} has the wrong number of kernel filters",
            self.name()
        );
        Ok(())
    }

    /// After the run has ended. Returns its violations.
    pub fn check_reports(self, site: &Site) -> Result<String> {
        let read = |name| fs::read_to_string(site.path(name)).unwrap_or_default();
        if matches!(self, Self::Run | Self::Learn) {
            let statistics = read(STATISTICS);
            let mut processes = statistics.lines().flat_map(serde_json::from_str::<Value>);
            let has_sites = |own: Value| {
                ["sites_detoured", "sites_call_rax"]
                    .iter()
                    .any(|way| own[way].as_u64() > Some(0))
            };
            ensure!(processes.any(has_sites), "{} rewrote no site", self.name());
        }
        Ok(read(VIOLATIONS))
    }
}
