//! A server that is set up, and can be started any number of times.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Deref;

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use crate::{Directory, Recipe, Server, StartMode, programs};

pub struct Site {
    pub(crate) recipe: &'static Recipe,
    directory: Directory,
    pub(crate) runs: usize,
}

impl Deref for Site {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        &self.directory
    }
}

impl Site {
    pub fn new(recipe: &'static Recipe) -> Result<Self> {
        recipe.find_programs()?;
        let directory = Directory::new(recipe.name)?;
        (recipe.prepare)(&directory).with_context(|| format!("cannot set up {}", recipe.name))?;
        Ok(Self {
            recipe,
            directory,
            runs: 0,
        })
    }

    /// Runs `launcher`, which may be empty, with the server's command line after it, and waits
    /// until the server answers. In root's place an ordinary user runs it, and must be able to read it.
    pub fn start(
        &mut self,
        launcher: &[impl AsRef<OsStr>],
        start_mode: StartMode,
    ) -> Result<Server<'_>> {
        self.runs += 1;
        let server = self.launch(launcher, start_mode)?;
        server.await_service()?;
        Ok(server)
    }

    /// As [`Site::start`], but it only waits until the server listens, and is no client of it.
    pub(crate) fn launch(
        &self,
        launcher: &[impl AsRef<OsStr>],
        start_mode: StartMode,
    ) -> Result<Server<'_>> {
        let as_root = start_mode.as_root && self.recipe.accepts_root && geteuid().is_root();
        let start_mode = StartMode {
            as_root,
            ..start_mode
        };
        for directory in ["logs", "run"] {
            self.make_empty(directory)?;
        }
        let program = programs::find(self.recipe.programs[0])?;
        let mut words = launcher.iter().map(AsRef::as_ref).chain([program.as_ref()]);
        let mut command = self.command(words.next().unwrap_or_default(), as_root);
        let arguments = (self.recipe.arguments)(start_mode);
        command.args(words).args(self.expand_all(&arguments));
        let output = File::create(self.path("logs/output"))?;
        command.stdout(output.try_clone()?).stderr(output);
        let child = command.spawn();
        let child = child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        Server::adopt(self, self.recipe, self.runs, child, start_mode)
    }
}
