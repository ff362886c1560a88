//! The review crate, through its public interface.
#![forbid(unsafe_code)]

mod diff;
#[path = "../../../policies/tests/policy/generate.rs"]
mod generate;
mod log;
mod pages;
mod report;
#[allow(dead_code)]
#[path = "../../../policies/tests/policy/support.rs"]
mod support;
mod update;
mod update_properties;

use serde_json::{Value, json};

/// A line of a log, as a collector writes it under the action `log`.
fn violation(state: impl ToString, syscall: &str, args: [u64; 6]) -> Value {
    json!({"version": 1, "event": "syscall", "syscall": syscall, "state": state.to_string(),
           "args": args, "count": 1, "action": "log", "layer": "interposer", "site": "here"})
}

fn transition(from: impl ToString, to: impl ToString) -> Value {
    json!({"event": "transition", "syscall": null, "state": from.to_string(),
           "to": to.to_string(), "action": "log"})
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn words<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
