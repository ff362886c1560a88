//! Learns a policy in a scratch directory, and reads it back.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use syscomb_policy::syscalls;

use crate::{Run, Scratch, Value, enforce, read_json, state_syscalls, syscomb};

pub const STRATEGIES: [&str; 2] = ["seccomp", "least-privilege"];

pub struct Learning {
    pub scratch: Scratch,
}

impl Learning {
    #[expect(clippy::new_without_default, reason = "it creates a directory")]
    pub fn new() -> Self {
        Self {
            scratch: Scratch::new(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.scratch.path("learned.json")
    }

    /// `syscomb learn -o POLICY OPTIONS --`; the caller adds the program.
    pub fn learn(&self, options: &[&str]) -> Command {
        let mut command = syscomb();
        command.args(["learn", "-o"]).arg(self.path());
        command.args(options).arg("--");
        command
    }

    /// The same with `--exact`.
    pub fn learn_exactly(&self, options: &[&str]) -> Command {
        self.learn(&[&["--exact"], options].concat())
    }

    /// `syscomb run --policy POLICY --action kill --`
    pub fn replay(&self) -> Command {
        enforce(&self.path(), &["--action", "kill"])
    }

    #[track_caller]
    pub fn policy(&self) -> Value {
        read_json(self.path())
    }

    /// The state's own list.
    #[track_caller]
    pub fn calls(&self, state: &str) -> BTreeSet<String> {
        state_syscalls(&self.policy(), state)
    }

    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        let policy = self.model();
        (0..policy.states().len())
            .map(|id| policy.label(id))
            .collect()
    }

    /// The points as the command line spells them, with spaces between.
    #[track_caller]
    pub fn points(&self) -> String {
        let policy = self.model();
        let points = policy.states().iter().flat_map(|state| &state.probe);
        Vec::from_iter(points.map(ToString::to_string)).join(" ")
    }

    /// The states whose own lists have `call`.
    #[track_caller]
    pub fn states_listing(&self, call: &str) -> Vec<String> {
        let names = self.names().into_iter();
        names
            .filter(|name| self.calls(name).contains(call))
            .collect()
    }

    /// The states in which the kernel's filter lets `call` through.
    #[track_caller]
    pub fn states_allowing(&self, call: &str) -> Vec<String> {
        let number = syscalls::number(call).unwrap();
        let states = self.model().compile().states.into_iter().zip(self.names());
        let allowing = states.filter(|(state, _)| state.reachable.may_allow(number));
        allowing.map(|(_, name)| name).collect()
    }

    #[track_caller]
    fn model(&self) -> syscomb_policy::Policy {
        syscomb_policy::Policy::from_json(&fs::read(self.path()).unwrap()).unwrap()
    }
}

/// The calls that a trace under a policy shows: the thread, its state and the syscall's name.
#[track_caller]
pub fn traced_calls(trace: &str) -> impl Iterator<Item = (u32, &str, &str)> {
    trace.lines().filter_map(|line| {
        let (task, rest) = line.split_once(" [")?;
        let (state, call) = rest.split_once("] ")?;
        let tid = task.trim().rsplit('/').next()?.parse().ok()?;
        Some((tid, state, call.split_once('(')?.0))
    })
}

/// What `report --json` says of a policy.
#[track_caller]
pub fn report(policy: &Path) -> Value {
    let outcome = syscomb().args(["report", "--json"]).arg(policy).run();
    serde_json::from_str(&outcome.assert_success().stdout).unwrap()
}

/// Those that an entry of a report's `serving` has, with spaces between. A limited one ends in `~`.
#[track_caller]
pub fn abilities(kind: &Value) -> String {
    let all = kind["abilities"].as_object().unwrap().iter();
    let open = all.filter_map(|(name, rating)| match rating["level"].as_str().unwrap() {
        "no" => None,
        "limited" => Some(format!("{name}~")),
        _ => Some(name.clone()),
    });
    Vec::from_iter(BTreeSet::from_iter(open)).join(" ")
}
