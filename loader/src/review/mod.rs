//! The commands that read policies and run nothing.

mod check;
pub mod show;

use std::path::PathBuf;

use clap::Subcommand;

use crate::failure::{Failure, Status};

#[derive(Subcommand)]
pub enum Command {
    /// Look for mistakes in a policy; exit 1 if there are any
    Check { file: PathBuf },
    /// Print what a policy allows in each state
    Show { file: PathBuf },
}

impl Command {
    pub fn run(self) -> Result<Status, Failure> {
        match self {
            Command::Check { file } => check::check(&file),
            Command::Show { file } => show::show(&file),
        }
    }
}
