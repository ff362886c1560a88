//! A service's surroundings: its manager, its standard streams, its logs, and our own processes.
#![forbid(unsafe_code)]

mod isolation;
mod manager;
mod outputs;
mod streams;

use std::process::Command;

use syscomb_tests::*;

/// Those that stay as the program's parent.
const SUPERVISORS: [&str; 3] = ["learn", "trace", "audit"];
const COMMANDS: [&str; 4] = ["run", "learn", "trace", "audit"];

/// The words up to `--`. `run` denies `mkdir`, and takes `output` as its log.
fn words(scratch: &Scratch, command: &str, output: &str) -> Vec<String> {
    let policy = Policy::everything_but(&["mkdir"]).save(scratch);
    let options = match command {
        "run" => &["--policy", policy.to_str().unwrap(), "--log"][..],
        _ => &["-o"],
    };
    let words = [&[command], options, &[output, "--"]].concat();
    words.into_iter().map(String::from).collect()
}

/// In `scratch`; the caller adds the program.
fn under(scratch: &Scratch, command: &str, output: &str) -> Command {
    let mut launcher = syscomb();
    launcher.args(words(scratch, command, output));
    launcher.current_dir(scratch.root());
    launcher
}
