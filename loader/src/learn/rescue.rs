//! Keeping a policy that could not be written where it was wanted.

use std::path::PathBuf;

use syscomb_policy::Policy;

use crate::console;
use crate::output::save_aside;

pub enum Rescued {
    File(PathBuf),
    Text(String),
}

impl Rescued {
    pub fn new(policy: &Policy) -> Rescued {
        let json = policy.to_json();
        save_aside(json.as_bytes()).map_or(Rescued::Text(json), Rescued::File)
    }

    pub fn tell(&self) {
        match self {
            Rescued::File(path) => {
                console::say(format_args!("what was learned is kept in {path:?}"));
            }
            Rescued::Text(json) => {
                console::say("no file can be written, so here is what was learned:");
                console::report(json);
            }
        }
    }
}
