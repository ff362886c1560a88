//! The commands that concern this machine and not one policy.

mod doctor;
mod guards;

use std::os::unix::ffi::OsStrExt;

use clap::Subcommand;

use crate::failure::{Failure, Status};
use crate::{console, library};

#[derive(Subcommand)]
pub enum Command {
    /// Say which layers work on this machine, and why the others do not
    Doctor,
    /// List the eBPF guards on this machine
    Status,
    /// End an eBPF guard, and leave its processes running
    Detach {
        /// As `syscomb status` lists it
        id: u32,
    },
    /// Print the path of libsyscomb.so, for LD_PRELOAD
    Lib,
}

impl Command {
    pub fn run(self) -> Result<Status, Failure> {
        match self {
            Command::Doctor => doctor::doctor(),
            Command::Status => guards::status(),
            Command::Detach { id } => guards::detach(id),
            Command::Lib => {
                console::print([library::locate()?.as_os_str().as_bytes(), b"\n"].concat())?;
                Ok(0)
            }
        }
    }
}
