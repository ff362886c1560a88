//! The commands that concern this machine and not one policy.

mod doctor;

use std::os::unix::ffi::OsStrExt;

use clap::Subcommand;

use crate::failure::{Failure, Status};
use crate::{console, library};

#[derive(Subcommand)]
pub enum Command {
    /// Say which layers work on this machine, and why the others do not
    Doctor,
    /// Print the path of libsyscomb.so, for LD_PRELOAD
    Lib,
}

impl Command {
    pub fn run(self) -> Result<Status, Failure> {
        match self {
            Command::Doctor => doctor::doctor(),
            Command::Lib => {
                console::print([library::locate()?.as_os_str().as_bytes(), b"\n"].concat())?;
                Ok(0)
            }
        }
    }
}
