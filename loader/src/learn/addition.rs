//! `learn --append` with no other option, for a caller that runs the program in its own way.

use std::path::PathBuf;

use anyhow::Context;
use syscomb_policy::{Header, Mode, Policy, Scope, Version};

use super::append;
use super::training::Training;
use super::writing::{add_to_file, cannot_write};
use crate::output::{self, Output};

pub struct Addition {
    pub path: PathBuf,
    earlier: Option<Policy>,
}

impl Addition {
    /// Fails now if writing is bound to fail later.
    pub fn prepare(path: PathBuf) -> anyhow::Result<Addition> {
        let earlier = output::between_writes(&path, || append::read_earlier(&path))?;
        Output::prepare(&path)
            .and_then(|it| it.check_room(false))
            .with_context(|| cannot_write(&path))?;
        Ok(Addition { path, earlier })
    }

    pub fn training(&self) -> anyhow::Result<Training> {
        let usual = Header {
            version: Version::Two,
            scope: Scope::Process,
            mode: Mode::default(),
        };
        let earlier = self.earlier.as_ref();
        let given = append::given_states(
            earlier.map_or(usual, Policy::header),
            &[],
            earlier,
            &self.path,
        )?;
        Ok(Training::new(given, earlier, false))
    }

    /// Returns what to tell the user.
    pub fn write(&self, learned: &Policy) -> Vec<String> {
        let output = Output::prepare(&self.path).with_context(|| cannot_write(&self.path));
        // If the file has gone, it was renamed or withdrawn, and its contents must not come back.
        match output.and_then(|output| add_to_file(output, &self.path, None, learned, true)) {
            Ok((_, notes)) => [notes, vec![format!("wrote {:?}", self.path)]].concat(),
            // One name, since a container can fail so at will.
            Err(error) => {
                let aside = self.path.with_extension("unmerged.learned.json");
                let kept = match std::fs::write(&aside, learned.to_json()) {
                    Ok(()) => format!(
                        "what was learned is kept in {aside:?}, until the next such failure"
                    ),
                    Err(_) => format!("here is what was learned: {}", learned.to_json()),
                };
                vec![format!("{error:#}"), kept]
            }
        }
    }
}
