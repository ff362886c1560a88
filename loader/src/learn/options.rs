//! The command line of `syscomb learn`.

use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use syscomb_policy::{Mode, Point, State};

use crate::supervise::parse_seconds;
use crate::target::Target;

const EXAMPLES: &str = "\
Give a server at least one request. POINT is [PATH:]SYMBOL[+OFFSET],
PATH:0xADDRESS, syscall:NAME or, with --auto, read:peer, read:client or exec:NAME.

Learning ends when the command and all its descendants have ended. Ctrl-C and
--duration end them, and the policy is still written.

Examples:
  syscomb learn -o ls.json -- ls -l
  syscomb learn -o nginx.json -- nginx
  syscomb learn -o redis.json --state serve=aeMain --duration 60 -- redis-server
  syscomb learn -o db.json --state 'serve=do_command(THD*, bool)' -- mariadbd";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Where to write the policy
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// A state, which a thread enters when it reaches POINT; may be repeated
    #[arg(long = "state", value_name = "NAME=POINT", value_parser = parse_state)]
    pub states: Vec<State>,
    /// Choose states for whole processes, around those of --state [default without --state]
    #[arg(long)]
    pub auto: bool,
    /// Learn a server's start tightly too, and assume no reload
    #[arg(long)]
    pub strict: bool,
    /// List only the calls that were seen, for each thread, in a policy of version 1
    #[arg(long, conflicts_with_all = ["auto", "strict"])]
    pub exact: bool,
    /// Add to the policy in FILE, with its states, version, scope and strategy, instead of replacing it
    #[arg(long)]
    pub append: bool,
    /// seccomp (the default): a state also allows what later states need; least-privilege: only
    /// its own calls
    #[arg(long)]
    pub strategy: Option<Mode>,
    /// Send the command SIGTERM after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub duration: Option<Duration>,
    #[command(flatten)]
    pub target: Target,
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
