//! Keeping a policy that could not be written where it was wanted.

use std::path::PathBuf;

use syscomb_policy::Policy;

use crate::console;
use crate::output::save_aside;

pub enum SavedCopy {
    File(PathBuf),
    Text(String),
}

impl SavedCopy {
    pub fn new(policy: &Policy) -> SavedCopy {
        let json = policy.to_json();
        save_aside(json.as_bytes()).map_or(SavedCopy::Text(json), SavedCopy::File)
    }

    pub fn tell(&self) {
        match self {
            SavedCopy::File(path) => {
                console::say(format_args!("what was learned is kept in {path:?}"));
            }
            SavedCopy::Text(json) => {
                console::say("no file can be written, so here is what was learned:");
                console::report(json);
            }
        }
    }
}
