//! `SYSCOMB_HOOK` and `--hook`.
#![forbid(unsafe_code)]

mod examples;
mod interface;
mod isolation;
mod refusals;

use std::path::Path;
use std::process::Command;

use syscomb_tests::preloaded;

/// `SYSCOMB_HOOK=hook LD_PRELOAD=libsyscomb.so program`
fn hooked(hook: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = preloaded(program.as_ref());
    command.env("SYSCOMB_HOOK", hook);
    command
}
