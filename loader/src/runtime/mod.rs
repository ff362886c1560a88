//! `syscomb runtime`: stands in for runc, and starts each annotated container under its policy.
//!
//! The real runtime is given a copy of the bundle whose command begins with the launcher, which it
//! inherits as a descriptor. A monitor stays behind on the host, and hands that launcher its run.

mod annotations;
mod bundle;
mod collector;
mod command_line;
mod container;
mod exec;
mod job;
mod log;
mod monitor;
mod real;
mod root;
mod volumes;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::anyhow;
use clap::Args;

use self::command_line::{CommandLine, Verb};
use self::real::Runtime;
use crate::console;
use crate::failure::{Failure, Status};

const EXAMPLES: &str = "\
Engines call it as syscomb-runc, or as syscomb-crun to have it wrap crun. A
container without the annotation syscomb.policy is passed through untouched.

Annotations:
  syscomb.policy  NAME.json in SYSCOMB_POLICY_DIR (/etc/syscomb), or a shipped policy
  syscomb.action  errno (the default), kill, log, or learn, which adds to NAME.learned.json
  syscomb.exec    allow (the default), deny, or a policy's name

Logs go to SYSCOMB_LOG_DIR (/var/log/syscomb). SYSCOMB_RUNTIME names the real runtime.

Examples:
  podman --runtime /usr/bin/syscomb-runc run --annotation syscomb.policy=nginx nginx
  syscomb runtime run --bundle site/ site";

/// Only for the help, since [`run_if_asked`] comes first.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// What runc would be given
    #[arg(
        value_name = "RUNC-ARGUMENTS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    _arguments: Vec<OsString>,
}

/// `None` for the other commands. This comes before anything that the real runtime could notice.
pub fn run_if_asked() -> Option<Result<Status, Failure>> {
    let mut words = env::args_os();
    let called = words.next()?;
    let usual = match Path::new(&called).file_name()?.as_encoded_bytes() {
        name if name == bundle::HOOK.as_bytes() => {
            return Some(
                bundle::release(Path::new(&words.next()?))
                    .map(|()| 0)
                    .map_err(Failure::from),
            );
        }
        b"syscomb-crun" => "crun",
        b"syscomb-runc" => "runc",
        _ if asks_for_help() => return None,
        _ => words
            .next()
            .filter(|word| word == "runtime")
            .map(|_| "runc")?,
    };
    let line = CommandLine::parse(words.collect());
    let Err(error) = Runtime::find(usual).and_then(|runtime| match line.verb {
        Some(Verb::Create | Verb::Restore) => container::create(&runtime, &line),
        Some(Verb::Exec) => exec::exec(&runtime, &line),
        None => runtime.exec(line.words()),
    });
    tell_engine(&line, &format!("syscomb: {error:#}"));
    Some(Err(anyhow!(error).into()))
}

/// No engine does, and the links give the real runtime's.
fn asks_for_help() -> bool {
    matches!(&Vec::from_iter(env::args_os().skip(2))[..], [only] if only == "-h" || only == "--help")
}

/// containerd and podman take the reason for a failure from the runtime's log.
fn tell_engine(line: &CommandLine, message: &str) {
    let text = match line
        .global("log-format")
        .is_some_and(|format| format == "json")
    {
        true => serde_json::json!({"level": "error", "msg": message}).to_string(),
        false => format!("level=error msg=\"{}\"", console::printable(message)),
    };
    // Standard error gets it too.
    let _ = (line.global("log")).map(|path| {
        File::options()
            .append(true)
            .create(true)
            .open(path)?
            .write_all((text + "\n").as_bytes())
    });
}
