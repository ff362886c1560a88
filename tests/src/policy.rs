//! Builds policy files as JSON, independently of the product's own model.

use std::path::PathBuf;

use serde_json::{Value, json};
use syscomb_policy::syscalls;

use crate::Scratch;

pub fn every_syscall() -> impl Iterator<Item = &'static str> {
    (0..).take(syscalls::LIMIT).filter_map(syscalls::name)
}

/// A state with no probe and no edges, until it is given them.
#[derive(Clone)]
pub struct State(Value);

impl State {
    pub fn only(name: &str, allowed: &[&str]) -> Self {
        Self(json!({"name": name, "syscalls": allowed, "next": []}))
    }

    #[track_caller]
    pub fn everything_but(name: &str, denied: &[&str]) -> Self {
        for call in denied {
            assert!(syscalls::number(call).is_some(), "no syscall is {call}");
        }
        let allowed = every_syscall().filter(|call| !denied.contains(call));
        Self::only(name, &allowed.collect::<Vec<_>>())
    }

    /// Adds an entry in any form, such as `{"name": "mkdir", "errno": 13}`.
    pub fn with(mut self, entry: Value) -> Self {
        self.0["syscalls"].as_array_mut().unwrap().push(entry);
        self
    }

    /// Entered at `symbol`, in whichever object defines it.
    pub fn at(self, symbol: &str) -> Self {
        self.probe(json!({"symbol": symbol}))
    }

    pub fn probe(mut self, probe: Value) -> Self {
        self.0["probe"] = probe;
        self
    }

    pub fn next(mut self, ids: &[usize]) -> Self {
        self.0["next"] = json!(ids);
        self
    }
}

/// States get their ids by position.
#[derive(Clone)]
pub struct Policy(Value);

impl Policy {
    pub fn new(mode: &str, states: impl IntoIterator<Item = State>) -> Self {
        let numbered = states
            .into_iter()
            .enumerate()
            .map(|(id, State(mut state))| {
                state["id"] = json!(id);
                state
            });
        Self(json!({"mode": mode, "states": numbered.collect::<Vec<_>>()}))
    }

    pub fn seccomp(states: impl IntoIterator<Item = State>) -> Self {
        Self::new("seccomp", states)
    }

    pub fn least_privilege(states: impl IntoIterator<Item = State>) -> Self {
        Self::new("least-privilege", states)
    }

    /// One state, named `startup`.
    #[track_caller]
    pub fn everything_but(denied: &[&str]) -> Self {
        Self::seccomp([State::everything_but("startup", denied)])
    }

    /// `startup` allows everything; `serve`, entered at `symbol`, all but `denied`.
    #[track_caller]
    pub fn denying_after(symbol: &str, denied: &[&str]) -> Self {
        Self::denying_after_probe(json!({"symbol": symbol}), denied)
    }

    #[track_caller]
    pub fn denying_after_probe(probe: Value, denied: &[&str]) -> Self {
        Self::seccomp([
            State::everything_but("startup", &[]).next(&[1]),
            State::everything_but("serve", denied).probe(probe),
        ])
    }

    /// In version 2, with process scope.
    pub fn for_processes(mut self) -> Self {
        (self.0["version"], self.0["scope"]) = (json!(2), json!("process"));
        self
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.0).unwrap()
    }

    /// Writes `policy.json` in `scratch`.
    pub fn save(&self, scratch: &Scratch) -> PathBuf {
        scratch.write("policy.json", self.to_json())
    }
}
