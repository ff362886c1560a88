//! What `learn`, `run` and `audit` are aimed at, and with which layers.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use clap::{ArgGroup, Args, value_parser};
use syscomb_guard::Subject;
use syscomb_policy::{Policy, Scope};
use syscomb_session::{Layers, Request};

use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::launch::Start;
use crate::program::Program;
use crate::setup::{Setup, one_empty_state};

#[derive(Args)]
#[group(skip)]
#[command(group(ArgGroup::new("target").required(true).args(["pid", "tid", "uid", "command"])))]
pub struct Target {
    /// auto, or some of interposer,seccomp,landlock,ebpf
    #[arg(long, value_name = "LIST", default_value = "auto")]
    layers: Layers,
    /// A library whose syscomb_hook sees each syscall first
    #[arg(long, value_name = "LIBRARY", conflicts_with_all = ["pid", "tid", "uid"])]
    hook: Option<PathBuf>,
    /// Start the command as this user, once the layers are loaded
    #[arg(long, value_name = "NAME", value_parser = Credentials::find, conflicts_with_all = ["pid", "tid", "uid"])]
    user: Option<Credentials>,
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
        let request = Request::from_tuning_variables(|name| env::var_os(name))?;
        Ok(Request {
            layers: self.layers,
            hook: self.hook.clone().or(request.hook),
            ..request
        })
    }

    pub fn set_up(&self, request: &Request) -> Result<Setup, Failure> {
        let Some(subject) = self.running() else {
            let may_deny_privilege = self.layers.seccomp && request.policy.is_some();
            return Ok(Setup::for_command(
                request,
                self.start(may_deny_privilege)?,
            )?);
        };
        if self.is_one_thread()
            && request
                .policy()
                .is_some_and(|it| it.scope() == Scope::Process)
        {
            return Err(anyhow!(
                "this policy's states are those of whole processes; use --pid, and not --tid"
            )
            .into());
        }
        let start_state = self.start_state(request.policy().unwrap_or(&one_empty_state()))?;
        // Beside a cgroup, a command only says for how long.
        let start = (!self.command.is_empty()).then(|| self.start(false));
        if start.is_none() && self.user.is_some() {
            return Err(anyhow!("--user needs a command to start").into());
        }
        Ok(Setup::new(
            request,
            subject,
            start_state,
            start.transpose()?,
        )?)
    }

    fn start(&self, may_deny_privilege: bool) -> Result<Start, Failure> {
        self.user
            .iter()
            .try_for_each(Credentials::check_can_assume)?;
        let new_ids = self.user.as_ref().map(Credentials::ids);
        let program = Program::find(self.command.clone(), may_deny_privilege, new_ids)?;
        Ok(Start::new(program, self.user.clone()))
    }

    fn running(&self) -> Option<Subject> {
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

    pub fn is_one_thread(&self) -> bool {
        self.tid.is_some()
    }

    pub fn start_state(&self, policy: &Policy) -> anyhow::Result<usize> {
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
        .or_else(|_| Credentials::find(text).map(|credentials| credentials.ids().0))?
    {
        0 => bail!("root's tasks include init and syscomb itself; attach to them with --pid"),
        uid => Ok(uid),
    }
}
