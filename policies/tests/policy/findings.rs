//! What `check` says of a policy that loads.

use serde_json::{Value, json};
use syscomb_policy::MAX_STATES;

use crate::support::{ioctls, policy};

/// `expected` holds, for each finding, whether it is a warning and how it starts.
fn assert_finds(mode: &str, states: Value, expected: &[(bool, &str)]) {
    let findings = policy(mode, states).findings();
    assert_eq!(findings.len(), expected.len(), "{findings:?}");
    for (finding, (is_warning, start)) in findings.iter().zip(expected) {
        assert!(finding.to_string().starts_with(start), "{finding}");
        assert_eq!(finding.is_warning(), *is_warning, "{finding}");
    }
}

#[test]
fn an_unreachable_state_fails_the_check() {
    let states = json!([[["bind"], [1]], [["read"], []], [["read"], [1]]]);
    assert_finds("seccomp", states, &[(false, "state 2: unreachable")]);
}

#[test]
fn exec_is_warned_of_with_and_without_its_group() {
    let with = json!([[["execve", "@exec", "access", "brk"], []]]);
    assert_finds(
        "seccomp",
        with,
        &[(true, "state 0: @exec also grants arch_prctl, close, ")],
    );
    let without = json!([[[], [1]], [["execveat"], []]]);
    assert_finds("seccomp", without, &[(true, "state 1: allows exec, but")]);
}

#[test]
fn io_uring_is_warned_of_only_where_it_is_allowed() {
    let states =
        json!([[["io_uring_setup"], [1]], [[{"name": "io_uring_setup", "errno": 38}], []]]);
    assert_finds("seccomp", states, &[(true, "state 0: allows io_uring")]);
}

#[test]
fn an_errno_that_a_later_state_overrides_is_warned_of() {
    let states = json!([[[{"name": "bind", "errno": 1}], [1]], [["bind"], []]]);
    assert_finds(
        "seccomp",
        states.clone(),
        &[(true, "state 0: the errno entry for bind")],
    );
    assert_finds("least-privilege", states, &[]);
}

#[test]
fn conditions_that_a_later_state_overrides_are_warned_of_once() {
    let states = json!([[ioctls(3), [1]], [["ioctl"], []]]);
    let warning = (true, "state 0: the conditions on ioctl");
    assert_finds("seccomp", states.clone(), &[warning]);
    assert_finds("least-privilege", states, &[]);
}

#[test]
fn a_cycle_is_warned_of_only_if_nothing_narrows() {
    let cycle = |start: &str| json!([[[start], [1]], [["bind"], [2]], [["read"], [1]]]);
    let warning = (
        true,
        "state 1: its cycle with state 2 cancels all narrowing",
    );
    assert_finds("seccomp", cycle("bind"), &[warning]);
    assert_finds("seccomp", cycle("socket"), &[]);
    assert_finds("least-privilege", cycle("bind"), &[]);
}

#[test]
fn an_edge_to_the_start_is_warned_of() {
    let states = json!([[["bind"], [1]], [["read"], [0]]]);
    let warnings = [
        (true, "state 0: its cycle"),
        (true, "state 1: \"next\" names the start"),
    ];
    assert_finds("seccomp", states, &warnings);
}

#[test]
fn the_kernels_limits_are_checked_ahead() {
    let long = json!([[ioctls(1100), []]]);
    assert_finds(
        "seccomp",
        long,
        &[(false, "state 0: the seccomp filter needs")],
    );

    let link = |(id, entry): (usize, Value)| json!([[entry], [(id + 1).min(MAX_STATES - 1)]]);
    let chain = ioctls(MAX_STATES as u64).into_iter().enumerate().map(link);
    assert_finds(
        "seccomp",
        chain.collect(),
        &[(true, "state 0: the seccomp filters along")],
    );
}
