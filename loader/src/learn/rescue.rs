//! Keeping a policy that could not be written where it was wanted.

use std::io::{self, Write};
use std::path::PathBuf;

use syscomb_policy::Policy;
use tempfile::Builder;

use crate::console;

pub enum Rescued {
    File(PathBuf),
    Text(String),
}

impl Rescued {
    pub fn new(policy: &Policy) -> Rescued {
        let json = policy.to_json();
        save_aside(&json).map_or(Rescued::Text(json), Rescued::File)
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

fn save_aside(json: &str) -> io::Result<PathBuf> {
    let mut file = Builder::new()
        .prefix("syscomb-policy-")
        .suffix(".json")
        .tempfile()?;
    file.write_all(json.as_bytes())?;
    Ok(file.keep()?.1)
}
