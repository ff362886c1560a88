//! The command line.

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, Parser};
use syscomb_policy::{Action, Mode, Point, State};
use syscomb_session::{Layers, NO_EBPF};

const EXAMPLES: &str = "\
Examples:
  syscomb learn -o nginx.json --state serve=ngx_event_accept -- nginx
  syscomb run --policy nginx.json -- nginx

Exit status: the command's own, or 125 if syscomb fails, 126 if the command
cannot be run and 127 if it is not found.";

const LEARN_EXAMPLES: &str = "\
POINT is [PATH:]SYMBOL[+OFFSET], PATH:0xADDRESS or syscall:NAME.

Learning ends when the command and all its descendants have ended. Ctrl-C and
--duration end them, and the policy is still written.

Examples:
  syscomb learn -o ls.json -- ls -l
  syscomb learn -o redis.json --state serve=aeMain --duration 60 -- redis-server
  syscomb learn -o db.json --state 'serve=do_command(THD*, bool)' -- mariadbd";

const RUN_EXAMPLES: &str = "\
The command replaces syscomb, and so keeps its pid, terminal and exit status.

Examples:
  syscomb run --policy nginx.json --action log --log violations.jsonl -- nginx
  syscomb run --policy nginx.json --action kill -- nginx";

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
    #[command(after_help = LEARN_EXAMPLES)]
    Learn(Learn),
    /// Run a command under a policy
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Run a command and print its syscalls
    #[command(after_help = TRACE_EXAMPLES)]
    Trace(Trace),
    /// Look for mistakes in a policy; exit 1 if there are any
    Check { file: PathBuf },
    /// Print what a policy allows in each state
    Show { file: PathBuf },
    /// Say which layers work on this machine, and why the others do not
    Doctor,
    /// Print the path of libsyscomb.so, for LD_PRELOAD
    Lib,
}

#[derive(Args)]
pub struct Learn {
    /// Where to write the policy
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// A state, which a thread enters when it reaches POINT; may be repeated
    #[arg(long = "state", value_name = "NAME=POINT", value_parser = parse_state)]
    pub states: Vec<State>,
    /// seccomp: a state also allows what later states need; least-privilege: only its own calls
    #[arg(long, default_value_t)]
    pub strategy: Mode,
    /// Send the command SIGTERM after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub duration: Option<Duration>,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Args)]
pub struct Run {
    /// The policy to enforce
    #[arg(long, value_name = "FILE")]
    pub policy: PathBuf,
    /// What a violation gets: errno (EPERM), kill, or log (allowed and reported)
    #[arg(long, default_value_t)]
    pub action: Action,
    /// Append violations to FILE as JSON Lines, and not to standard error in words
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    #[command(flatten)]
    pub target: Target,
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

#[derive(Args)]
pub struct Target {
    /// auto (both), interposer, seccomp or interposer,seccomp
    #[arg(long, value_name = "LIST", default_value = "auto")]
    pub layers: Layers,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    pid: Option<Attaching>,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    tid: Option<Attaching>,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    uid: Option<Attaching>,
    #[arg(long, hide = true, value_parser = refuse_attaching)]
    start_state: Option<Attaching>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

/// Has no values: these flags are known only so that their refusal gives the reason.
#[derive(Clone)]
enum Attaching {}

fn refuse_attaching(_: &str) -> anyhow::Result<Attaching> {
    bail!("attaching to running processes needs eBPF, and {NO_EBPF}; give a command after --")
}

fn parse_state(text: &str) -> anyhow::Result<State> {
    let (name, point) = text.split_once('=').context("expected NAME=POINT")?;
    let mut point = point.trim().parse()?;
    // The policy will be used from other directories.
    if let Point::Symbol {
        path: Some(path), ..
    }
    | Point::Address { path, .. } = &mut point
    {
        *path = path::absolute(&path)?;
    }
    Ok(State {
        name: Some(name.trim().to_owned()),
        probe: Some(point),
        ..State::default()
    })
}

fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .context("expected a number of seconds above zero, such as 30 or 0.5")
}
