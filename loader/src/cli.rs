//! The command line.

use clap::Parser;

use crate::{audit, exchange, learn, machine, manuals, review, run, runtime, trace};

const EXAMPLES: &str = "\
Examples:
  syscomb learn -o nginx.json --state serve=ngx_event_accept -- nginx
  syscomb run --policy nginx.json -- nginx

Exit status: the command's own, or 125 if syscomb fails, 126 if the command
cannot be run and 127 if it is not found.";

/// Per-thread, per-phase syscall filtering for unmodified programs
#[derive(Parser)]
#[command(name = "syscomb", version, after_help = EXAMPLES)]
pub enum Command {
    /// Run a command and write the policy that it needs
    Learn(learn::Options),
    /// Run a command under a policy
    Run(run::Options),
    /// Run a command and print its syscalls
    Trace(trace::Options),
    /// Record the files, programs, sockets and tasks that a command touches
    Audit(audit::Options),
    /// Stand in for runc, and harden the containers that are annotated
    Runtime(runtime::Options),
    #[command(flatten)]
    Review(review::Command),
    #[command(flatten)]
    Exchange(exchange::Command),
    #[command(flatten)]
    Machine(machine::Command),
    /// Write the man pages, and completions for bash, zsh and fish
    Manuals(manuals::Options),
}
