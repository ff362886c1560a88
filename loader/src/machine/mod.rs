//! The commands that concern this machine and not one policy.

mod doctor;
mod guards;
mod status;

use std::os::unix::ffi::OsStrExt;

use clap::Subcommand;

use crate::failure::{Failure, Status};
use crate::{console, library};

const DOCTOR_EXAMPLES: &str = "\
Examples:
  syscomb doctor
  sudo syscomb doctor    # also tries the eBPF guard";

const STATUS_EXAMPLES: &str = "\
Examples:
  syscomb status --pid 4012
  sudo syscomb status";

const DETACH_EXAMPLES: &str = "\
Examples:
  sudo syscomb status
  sudo syscomb detach 3";

const LIB_EXAMPLES: &str = "\
Examples:
  SYSCOMB_POLICY=app.json LD_PRELOAD=$(syscomb lib) app";

#[derive(Subcommand)]
pub enum Command {
    /// Say which layers work on this machine, and why the others do not
    #[command(after_help = DOCTOR_EXAMPLES)]
    Doctor,
    /// Say whether a process is confined, or else list the eBPF guards on this machine
    #[command(after_help = STATUS_EXAMPLES)]
    Status {
        /// The process: its states and layers, with what the kernel confirms kept apart
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
        pid: Option<u32>,
        /// Write JSON
        #[arg(long, requires = "pid")]
        json: bool,
    },
    /// End an eBPF guard, and leave its processes running
    #[command(after_help = DETACH_EXAMPLES)]
    Detach {
        /// As `syscomb status` lists it
        id: u32,
    },
    /// Print the path of libsyscomb.so, for LD_PRELOAD
    #[command(after_help = LIB_EXAMPLES)]
    Lib,
}

impl Command {
    pub fn run(self) -> Result<Status, Failure> {
        match self {
            Command::Doctor => doctor::doctor(),
            Command::Status {
                pid: Some(pid),
                json,
            } => status::status(pid, json),
            Command::Status { .. } => guards::status(),
            Command::Detach { id } => guards::detach(id),
            Command::Lib => {
                let library = library::locate_to_keep()?;
                console::print([library.as_os_str().as_bytes(), b"\n"].concat())?;
                Ok(0)
            }
        }
    }
}
