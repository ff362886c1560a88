//! Reads what the product writes: policies, logs, traces and statistics.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

#[track_caller]
fn read(path: &Path) -> String {
    match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) => panic!("cannot read {path:?}: {error}"),
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("not JSON ({error}): {text}"))
}

#[track_caller]
pub fn read_json(path: impl AsRef<Path>) -> Value {
    parse(&read(path.as_ref()))
}

/// The records of a `--log`, `trace --json` or `SYSCOMB_STATS` file.
#[track_caller]
pub fn json_lines(path: impl AsRef<Path>) -> Vec<Value> {
    read(path.as_ref()).lines().map(parse).collect()
}

/// The names and groups that a learned policy lists for the state called `name`.
#[track_caller]
pub fn state_syscalls(policy: &Value, name: &str) -> BTreeSet<String> {
    let states = policy["states"].as_array().unwrap();
    let Some(state) = states.iter().find(|state| state["name"] == name) else {
        panic!("no state {name} in {policy:#}");
    };
    let entries = state["syscalls"].as_array().unwrap().iter();
    entries
        .map(|entry| {
            entry
                .as_str()
                .or(entry["name"].as_str())
                .unwrap()
                .to_owned()
        })
        .collect()
}

/// The sums over a `SYSCOMB_STATS` file.
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    pub processes: usize,
    pub slow_path_calls: u64,
    pub sites_call_rax: u64,
    pub sites_detoured: u64,
    pub sites_left: u64,
}

#[track_caller]
pub fn read_stats(path: impl AsRef<Path>) -> Stats {
    let lines = json_lines(path);
    assert!(!lines.is_empty(), "the statistics file is empty");
    let sum = |key: &str| lines.iter().map(|line| line[key].as_u64().unwrap()).sum();
    Stats {
        processes: lines.len(),
        slow_path_calls: sum("slow_path_calls"),
        sites_call_rax: sum("sites_call_rax"),
        sites_detoured: sum("sites_detoured"),
        sites_left: sum("sites_left"),
    }
}
