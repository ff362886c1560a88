//! A run, decided once.

use std::fs::File;
use std::path::PathBuf;

use syscomb_config::{CodePoint, Config, Purpose};
use syscomb_policy::Action;

use crate::ActiveLayers;

#[derive(Debug)]
pub struct Plan {
    pub library: PathBuf,
    pub purpose: Purpose,
    /// For each state, its point if that lies in code.
    pub points: Vec<Option<CodePoint>>,
    pub layers: ActiveLayers,
    pub no_new_privs: bool,
    /// `None` unless the library runs.
    pub config: Option<Config>,
    /// Once there is a collector, which lasts while this is open.
    pub region: Option<File>,
}

impl Plan {
    pub fn enforcing(&self) -> Option<Action> {
        self.purpose.enforcing()
    }
}
