//! The commands that turn other sandboxes' files into policies, and back.

mod export;
mod import;

use anyhow::ensure;
use clap::Subcommand;

use crate::console::{self, printable};
use crate::failure::{Failure, Status};

/// Enough for a list of all calls.
const LONGEST_MESSAGE: usize = 8192;

#[derive(Subcommand)]
pub enum Command {
    /// Write a policy from an OCI profile, a systemd unit or a Minijail policy
    Import(import::Options),
    /// Print a policy as an OCI profile, a systemd drop-in or a Kubernetes SeccompProfile
    Export(export::Options),
}

impl Command {
    pub fn run(self) -> Result<Status, Failure> {
        match self {
            Command::Import(options) => import::import(options)?,
            Command::Export(options) => export::export(options)?,
        }
        Ok(0)
    }
}

fn say_notes(notes: &[String]) {
    for note in notes {
        console::say(format_args!("note: {}", shown(note)));
    }
}

/// A message that quotes a file's text. If it is too long it loses its middle, as its cause is last.
fn shown(message: &str) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return printable(message);
    }
    let start = &message[..message.floor_char_boundary(LONGEST_MESSAGE / 2)];
    let end = &message[message.floor_char_boundary(message.len() - LONGEST_MESSAGE / 2)..];
    printable(&format!("{start} ... {end}"))
}

/// An option that would do nothing is a mistake, and the user should hear of it.
fn only_with(choice: &str, is_chosen: bool, options: &[(&str, bool)]) -> anyhow::Result<()> {
    for (option, is_given) in options {
        ensure!(is_chosen || !is_given, "{option} goes with {choice} only");
    }
    Ok(())
}
