//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser};

use crate::{audit, exchange, learn, machine, manuals, review, run};

const EXAMPLES: &str = "\
Examples:
  syscomb learn -o nginx.json --state serve=ngx_event_accept -- nginx
  syscomb run --policy nginx.json -- nginx

Exit status: the command's own, or 125 if syscomb fails, 126 if the command
cannot be run and 127 if it is not found.";

const TRACE_EXAMPLES: &str = "\
Examples:
  syscomb trace -- cat /etc/hostname
  syscomb trace --json -o calls.jsonl -- make
  syscomb trace -c -- python3 -c pass";

/// Per-thread, per-phase syscall filtering for unmodified programs
#[derive(Parser)]
#[command(name = "syscomb", version, after_help = EXAMPLES)]
pub enum Command {
    /// Run a command and write the policy that it needs
    Learn(learn::Options),
    /// Run a command under a policy
    Run(run::Options),
    /// Run a command and print its syscalls
    #[command(after_help = TRACE_EXAMPLES)]
    Trace(Trace),
    /// Record the files, programs, sockets and tasks that a command touches
    Audit(audit::Options),
    #[command(flatten)]
    Review(review::Command),
    #[command(flatten)]
    Exchange(exchange::Command),
    #[command(flatten)]
    Machine(machine::Command),
    /// Write the man pages, and completions for bash, zsh and fish
    Manuals(manuals::Options),
}

#[derive(Args)]
pub struct Trace {
    /// Write to FILE, and not to standard error
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write JSON Lines
    #[arg(long)]
    pub json: bool,
    /// Print totals for each syscall in place of the calls
    #[arg(short = 'c', long)]
    pub summary: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}
