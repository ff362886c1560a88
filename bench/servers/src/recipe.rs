//! What has to be known of a server.

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use crate::{Load, Manner, RECIPES, Server, Site, programs};

pub(crate) type Step = fn(&Server) -> Result<()>;

/// In files and arguments, `@DIR@`, `@PORT@` and the like are [filled in](Site::expand).
/// Every server writes its pid to `run/pid` and its logs under `logs`.
pub struct Recipe {
    /// Also the name of its policy.
    pub name: &'static str,
    /// The server, and then the clients that the recipe runs.
    pub(crate) programs: &'static [&'static str],
    /// Each state but the first, as `NAME=POINT`.
    pub states: &'static [&'static str],
    /// Calls that its policy fails with ENOSYS, since it has another way.
    pub(crate) refusals: &'static [&'static str],
    /// Calls with which a thread sleeps when it loses a race. Every state gets them.
    pub(crate) naps: &'static [&'static str],
    /// Whether root may start it.
    pub(crate) accepts_root: bool,
    /// Writes its files, once for each site.
    pub(crate) prepare: fn(&Site) -> Result<()>,
    pub(crate) arguments: fn(Manner) -> Vec<&'static str>,
    /// One request, whose answer it checks.
    pub(crate) probe: Step,
    /// Stores what the load reads, at a site's first start.
    pub(crate) fill: Step,
    pub(crate) load: fn(&Server, seconds: u32) -> Result<Load>,
    pub(crate) operations: &'static [(&'static str, Step)],
    /// Those that make it reload or reopen its logs.
    pub(crate) signals: &'static [Signal],
    /// The ways to shut it down, which a site's runs take in turn. The first needs no client.
    pub(crate) shutdowns: &'static [Step],
    /// It logs one of these at a clean end. If there are none, it must remove its pid file.
    pub(crate) farewells: &'static [&'static str],
}

impl Recipe {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = RECIPES.iter().find(|recipe| recipe.name == name);
        found.copied().with_context(|| {
            let known = Vec::from_iter(RECIPES.iter().map(|recipe| recipe.name)).join(", ");
            format!("there is no server {name}; there are {known}")
        })
    }

    /// Fails with the name of a program that is missing.
    pub fn find_programs(&self) -> Result<()> {
        (self.programs.iter()).try_for_each(|name| programs::find(name).map(drop))
    }
}
