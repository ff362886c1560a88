//! The `syscomb` command.

// Rust's own start-up ignores SIGPIPE and opens /dev/null on closed standard
// descriptors, with no record of what was there, and a program would inherit both.
#![no_main]
// They panic on a closed pipe; `console` does not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod audit;
mod child;
mod cli;
mod console;
mod credentials;
mod exchange;
mod failure;
mod footer;
mod inherited;
mod landlock;
mod launch;
mod learn;
mod library;
mod machine;
mod manuals;
mod output;
mod program;
mod review;
mod run;
mod runtime;
mod setup;
mod shipped;
mod supervise;
mod target;
mod trace;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use nix::sys::prctl;

use crate::cli::Command;
use crate::failure::{Failure, OWN_FAILURE, Status};
use crate::inherited::Inherited;

#[unsafe(no_mangle)]
extern "C" fn main() -> Status {
    std::panic::set_hook(Box::new(|panic| {
        // The console may be what failed.
        let mut diagnostics = syscomb_collector::Diagnostics::open();
        diagnostics.say(format!("internal error: {panic}"));
        diagnostics.close();
    }));
    console::exit(
        runtime::run_if_asked()
            .unwrap_or_else(dispatch)
            .unwrap_or_else(|failure| {
                console::say(format_args!("{:#}", failure.cause));
                failure.status
            }),
    )
}

fn dispatch() -> Result<Status, Failure> {
    // This process is unfiltered, and may have the same user as one that is. An exec undoes it.
    prctl::set_dumpable(false).context("cannot close syscomb's memory to other processes")?;
    let inherited = Inherited::set_aside()?;
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(usage) if usage.use_stderr() => {
            console::report(&usage.to_string());
            return Ok(OWN_FAILURE);
        }
        Err(help) => {
            console::print(help.to_string())?;
            return Ok(0);
        }
    };
    match command {
        Command::Learn(options) => learn::learn(options, inherited),
        Command::Run(options) => run::run(options, inherited),
        Command::Trace(options) => trace::trace(options, inherited),
        Command::Audit(options) => audit::audit(options, inherited),
        Command::Runtime(_) => unreachable!("it has been run"),
        Command::Review(command) => command.run(),
        Command::Exchange(command) => command.run(),
        Command::Machine(command) => command.run(),
        Command::Manuals(options) => manuals::write(options, Command::command()),
    }
}
