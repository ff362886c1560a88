//! The commands that turn other sandboxes' files into policies, and back.

mod export;
mod import;
mod messages;

use clap::Subcommand;

use crate::failure::{Failure, Status};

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
