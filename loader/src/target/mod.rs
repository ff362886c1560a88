//! What `learn`, `run` and `audit` are aimed at, and with which layers.

mod arrangement;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{ArgGroup, Args, value_parser};
use syscomb_guard::{GuardError, Kernel, Subject};
use syscomb_policy::Policy;
use syscomb_session::{Layers, Request};

pub use self::arrangement::Arrangement;
use crate::account::Account;
use crate::failure::Failure;
use crate::program::Program;

#[derive(Args)]
#[group(skip)]
#[command(group(ArgGroup::new("target").required(true).args(["pid", "tid", "uid", "command"])))]
pub struct Target {
    /// auto, or some of interposer,seccomp,ebpf
    #[arg(long, value_name = "LIST", default_value = "auto")]
    layers: Layers,
    /// A library whose syscomb_hook sees each syscall first
    #[arg(long, value_name = "LIBRARY", conflicts_with_all = ["pid", "tid", "uid"])]
    hook: Option<PathBuf>,
    /// Start the command as this user, once the layers are loaded
    #[arg(long, value_name = "NAME", value_parser = Account::find, conflicts_with_all = ["pid", "tid", "uid"])]
    user: Option<Account>,
    /// Attach to a running process: its threads, and all that they start from now on
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// Attach to one running thread, and all that it starts from now on
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    tid: Option<u32>,
    /// Attach to every task that has or takes this real uid
    #[arg(long, value_parser = parse_uid)]
    uid: Option<u32>,
    /// Only `audit` has a flag for it.
    #[arg(skip)]
    pub cgroup: Option<PathBuf>,
    /// The name or id of the state that attached tasks are in [default: 0]
    #[arg(long, value_name = "STATE", conflicts_with = "command")]
    start_state: Option<String>,
    /// The program and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Target {
    /// A request with the layers and the tuning variables, and as yet no policy.
    pub fn request(&self) -> anyhow::Result<Request> {
        let layers = match self.running() {
            None => self.layers,
            Some(_) if [Layers::AUTO, Layers::EBPF].contains(&self.layers) => Layers::EBPF,
            Some(_) => bail!("only the ebpf layer can attach to running tasks; leave --layers out"),
        };
        let request = Request::from_tuning_variables(|name| env::var_os(name))?;
        Ok(Request {
            layers,
            hook: self.hook.clone().or(request.hook),
            ..request
        })
    }

    /// Panics if there is no command.
    pub fn program(&self, no_new_privs: bool) -> Result<Program, Failure> {
        let new_ids = self.user.as_ref().map(Account::ids);
        Program::find(self.command.clone(), no_new_privs, new_ids)
    }

    pub fn running(&self) -> Option<Subject> {
        let (process, thread) = (
            self.pid.map(Subject::Process),
            self.tid.map(Subject::Thread),
        );
        let cgroup = self.cgroup.clone().map(Subject::Cgroup);
        process
            .or(thread)
            .or(self.uid.map(Subject::User))
            .or(cgroup)
    }

    fn start_state(&self, policy: &Policy) -> anyhow::Result<usize> {
        let Some(wanted) = &self.start_state else {
            return Ok(0);
        };
        let labels = Vec::from_iter((0..policy.states().len()).map(|id| policy.label(id)));
        let by_id = || wanted.parse().ok().filter(|&id| id < labels.len());
        (labels
            .iter()
            .position(|label| label == wanted)
            .or_else(by_id))
        .with_context(|| format!("--start-state: there is no state {wanted:?}, only {labels:?}"))
    }
}

fn parse_uid(text: &str) -> anyhow::Result<u32> {
    match text
        .parse()
        .or_else(|_| Account::find(text).map(|account| account.ids().0))?
    {
        0 => bail!("root's tasks include init and syscomb itself; attach to them with --pid"),
        uid => Ok(uid),
    }
}

/// The outer error is the user's, and the inner one the machine's.
type Probed = anyhow::Result<Result<Kernel, GuardError>>;

pub fn probe_kernel() -> Probed {
    let word = env::var_os("SYSCOMB_EBPF_METHOD").filter(|word| !word.is_empty());
    let limit = word
        .map(|word| word.to_string_lossy().trim().parse())
        .transpose();
    let limit = limit
        .map_err(anyhow::Error::msg)
        .context("SYSCOMB_EBPF_METHOD")?;
    Ok(Kernel::probe(limit.unwrap_or_default()))
}
