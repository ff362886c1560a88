//! `syscomb trace`

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use syscomb_collector::TraceOutput;
use syscomb_session::Request;

use crate::failure::{Failure, Status};
use crate::inherited::Inherited;
use crate::launch::Start;
use crate::program::Program;
use crate::setup::Setup;
use crate::supervise::{Stopping, conclude};

const EXAMPLES: &str = "\
Examples:
  syscomb trace -- cat /etc/hostname
  syscomb trace --json -o calls.jsonl -- make
  syscomb trace -c -- python3 -c pass";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Write to FILE, and not to standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write JSON Lines
    #[arg(long)]
    json: bool,
    /// Print totals for each syscall in place of the calls
    #[arg(short = 'c', long)]
    summary: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn trace(options: Options, inherited: Inherited) -> Result<Status, Failure> {
    let request = Request {
        trace: Some(TraceOutput {
            file: options.output,
            json: options.json,
            summary: options.summary,
        }),
        ..Request::from_tuning_variables(|name| env::var_os(name))?
    };
    let program = Program::find(options.command, false, None)?;
    let setup = Setup::for_command(&request, Start::new(program, None))?;
    let (collector, status) = setup.watch(inherited, Stopping::default(), &mut |_| {})?;
    let status = status?;
    let has_run = collector.region().was_entered();
    conclude(status, has_run, &collector.finish(), "traced")
}
