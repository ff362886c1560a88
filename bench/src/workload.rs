//! What a worker does, and the policy that it does it under.
#![forbid(unsafe_code)]

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use syscomb_policy::syscalls;

use crate::contender::Contender;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub contender: Contender,
    pub workload: Workload,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Operation {
    /// Through libc, or through each of the workload's own sites in turn.
    Getpid,
    /// Reaching the current state's own point.
    Point,
    /// Going to and fro between two states that share a filter.
    Switch,
    /// A new thread's step into a state with a narrower filter.
    Narrow,
    Sigprocmask,
    Signal,
    Thread,
    /// Rust's also maps, installs and removes a signal stack.
    RustThread,
    Fork,
    ForkExec,
    Python,
}

impl Operation {
    pub fn batch_size(self) -> u32 {
        match self {
            Self::Point => 100_000,
            Self::Getpid | Self::Sigprocmask | Self::Switch => 2000,
            Self::Signal => 400,
            Self::Thread | Self::RustThread => 30,
            Self::Fork => 8,
            Self::ForkExec => 2,
            Self::Narrow | Self::Python => 1,
        }
    }

    pub fn rounds(self) -> usize {
        match self {
            Self::Python => 200,
            Self::Getpid | Self::Fork | Self::ForkExec => 300,
            _ => 600,
        }
    }

    /// In the last state.
    pub fn creates_tasks(self) -> bool {
        matches!(
            self,
            Self::Thread | Self::RustThread | Self::Fork | Self::ForkExec | Self::Python
        )
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Workload {
    pub operation: Operation,
    /// Idle ones, beside the one that works.
    pub threads: usize,
    /// Idle children.
    pub processes: usize,
    /// A chain, in which each state is narrower than the last. The work is done at its end.
    pub states: usize,
    pub sites: Option<Sites>,
}

/// A build of `programs/sites.S`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sites {
    pub library: PathBuf,
    pub count: usize,
}

/// Like a server's serving state: the interposer can't rewrite or map anything in it.
const NARROW_STATE: &str = "accept4 clock_gettime close epoll_ctl epoll_wait futex getpid gettid \
    madvise munmap newfstatat openat read recvfrom rt_sigprocmask sendfile setsockopt \
    sigaltstack tgkill write writev exit exit_group rt_sigreturn";

/// All but the first `dropped` of some calls that no worker makes.
fn wide_state(dropped: usize) -> Vec<&'static str> {
    let unused = || (139..=156).chain(159..=185).take(dropped);
    let kept = syscalls::all().filter(|&(number, _)| !unused().any(|unused| unused == number));
    kept.map(|(_, name)| name).collect()
}

impl Workload {
    pub fn of(operation: Operation) -> Self {
        Self {
            operation,
            threads: 0,
            processes: 0,
            states: 2,
            sites: None,
        }
    }

    /// What the last state allows. It never allows `mkdir`.
    pub fn allowed(&self) -> Vec<&'static str> {
        if !self.operation.creates_tasks() {
            return NARROW_STATE.split_whitespace().collect();
        }
        let mut allowed = wide_state(self.states);
        allowed.retain(|&name| name != "mkdir");
        allowed
    }

    pub fn policy(&self) -> Value {
        let worker = std::env::current_exe().ok();
        let state = |id: usize, syscalls: &[&str], next: &[usize]| {
            let mut state = json!({"id": id, "syscalls": syscalls, "next": next});
            if id > 0 {
                // With its path, as `learn` writes it.
                state["probe"] = json!({"symbol": format!("bench_point_{id}"), "path": worker});
            }
            state
        };
        let last = self.states - 1;
        let mut states =
            Vec::from_iter((0..last).map(|id| state(id, &wide_state(id + 1), &[id + 1])));
        let mut mode = "seccomp";
        if self.operation == Operation::Switch {
            // A cycle shares one filter. Only its second state allows getppid.
            mode = "least-privilege";
            states.push(state(last, &self.allowed(), &[last + 1]));
            states.push(state(
                last + 1,
                &[&self.allowed()[..], &["getppid"]].concat(),
                &[last],
            ));
        } else {
            states.push(state(last, &self.allowed(), &[]));
        }
        states[last]["name"] = "serve".into();
        json!({"mode": mode, "states": states})
    }
}
