//! Pruning, on graphs small enough to see through.

use serde_json::{Value, json};

use crate::support::policy;

fn pruned(mode: &str, states: Value) -> Vec<Option<usize>> {
    let states = policy(mode, states).compile().states;
    states.iter().map(|state| state.pruned_into).collect()
}

#[test]
fn a_state_that_changes_nothing_is_pruned() {
    let chain = json!([[["read"], [1]], [["read", "bind"], [2]], [["read"], []]]);
    assert_eq!(pruned("seccomp", chain.clone()), [None, Some(0), None]);
    assert_eq!(pruned("least-privilege", chain), [None; 3]);
}

#[test]
fn one_wider_predecessor_keeps_a_state() {
    let diamond = json!([[[], [1, 2]], [["bind"], [3]], [[], [3]], [["read"], []]]);
    assert_eq!(pruned("seccomp", diamond), [None, Some(0), None, None]);
}

#[test]
fn pruning_a_cycle_leaves_one_state_standing() {
    let cycle = json!([[["read"], [2]], [[], [0, 1]], [[], [1]]]);
    assert_eq!(pruned("seccomp", cycle), [None, Some(2), Some(0)]);
}

#[test]
fn pruning_never_widens_a_kernel_filter() {
    let fork = json!([[["read"], [1, 2]], [["read"], []], [["bind"], []]]);
    assert_eq!(pruned("least-privilege", fork), [None; 3]);
}
