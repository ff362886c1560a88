//! Each thread's way through the graph, under both strategies.
#![forbid(unsafe_code)]

use syscomb_tests::*;

const WITH_INTERPOSER: [&str; 2] = ["interposer", "interposer,seccomp"];

#[track_caller]
fn assert_only_startup_makes(names: &str, script: &str) {
    Policy::denying_after("serve", &["mkdir"]).assert_lets_make(names, &steps(), script);
}

#[test]
fn a_thread_changes_only_its_own_state() {
    assert_only_startup_makes("main", "thread [ serve mkdir thread ] mkdir main");
    assert_only_startup_makes("older", "sleeper [ mkdir older ] serve wake mkdir main");
    assert_only_startup_makes("parent", "fork [ serve mkdir child ] mkdir parent");
}

#[test]
fn children_inherit_their_parent_threads_state() {
    let script = "thread [ mkdir a ] fork [ mkdir b ] serve thread [ mkdir c ] fork [ mkdir d ]";
    assert_only_startup_makes("a b", script);
}

/// Only `serve` lists mkdir, and only `startup` lists symlink.
fn widening() -> [State; 2] {
    [
        State::everything_but("startup", &["mkdir"]).next(&[1]),
        State::everything_but("serve", &["symlink"]).at("serve"),
    ]
}

const IN_BOTH_STATES: &str = "mkdir a symlink b serve mkdir c symlink d";

#[test]
fn under_seccomp_a_state_has_the_calls_of_its_successors() {
    Policy::seccomp(widening()).assert_lets_make("a b c", &steps(), IN_BOTH_STATES);
}

#[test]
fn under_least_privilege_a_state_has_only_its_own_calls() {
    let policy = Policy::least_privilege(widening());
    for layers in WITH_INTERPOSER {
        let trial = policy.try_steps(&["--layers", layers], IN_BOTH_STATES);
        trial.assert_made("b c").assert_success();
    }
}

#[test]
fn under_least_privilege_a_cycle_gives_calls_back() {
    let policy = Policy::least_privilege([
        State::everything_but("startup", &[]).next(&[1]),
        State::everything_but("serve", &["mkdir"])
            .at("serve")
            .next(&[2]),
        State::everything_but("drain", &[]).at("drain").next(&[1]),
    ]);
    let script = "serve mkdir a drain mkdir b serve mkdir c drain mkdir d";
    for layers in WITH_INTERPOSER {
        let trial = policy.try_steps(&["--layers", layers], script);
        trial.assert_made("b d").assert_success();
    }
}

#[test]
fn every_step_of_a_chain_narrows() {
    let policy = Policy::seccomp([
        State::everything_but("startup", &[]).next(&[1]),
        State::everything_but("serve", &["mkdir", "seccomp"])
            .at("serve")
            .next(&[2]),
        State::everything_but("drain", &["mkdir", "seccomp", "symlink"]).at("drain"),
    ]);
    let script = "mkdir a serve mkdir b symlink c drain mkdir d symlink e";
    policy.assert_lets_make("a c", &steps(), script);
}

/// Both `serve` and `drain` follow `startup`, but neither follows the other.
fn forked() -> Policy {
    Policy::seccomp([
        State::everything_but("startup", &[]).next(&[1, 2]),
        State::everything_but("serve", &["mkdir"]).at("serve"),
        State::everything_but("drain", &["symlink"]).at("drain"),
    ])
}

const OFF_THE_GRAPH: &str = "serve drain mkdir a symlink b";

#[test]
fn a_missing_edge_leaves_the_state_unchanged() {
    forked().assert_lets_make("a", &steps(), "drain mkdir a symlink b");
    forked().assert_lets_make("b", &steps(), OFF_THE_GRAPH);
}

#[test]
fn a_missing_edge_kills_under_kill() {
    for layers in LAYERS {
        let options = ["--action", "kill", "--layers", layers];
        let trial = forked().try_steps(&options, "serve symlink a drain symlink b");
        trial.assert_made("a").assert_killed();
    }
}

#[test]
fn a_missing_edge_is_reported_and_taken_under_log() {
    let scratch = Scratch::new();
    let options = ["--action", "log", "--log", &scratch.arg("log")];
    forked()
        .try_steps(&options, OFF_THE_GRAPH)
        .assert_made("a b");

    let log = json_lines(scratch.path("log"));
    assert_eq!(log.len(), 2, "{log:?}");
    assert_eq!(log[0]["event"], "transition");
    assert_eq!(log[0]["state"], "serve");
    assert_eq!(log[1]["syscall"], "symlink");
    assert_eq!(log[1]["state"], "drain");
}

#[test]
fn reaching_the_current_states_own_point_is_no_violation() {
    for layers in LAYERS {
        let options = ["--action", "kill", "--layers", layers];
        let trial = forked().try_steps(&options, "serve serve serve symlink a mkdir b");
        trial.assert_made("a").assert_killed();
    }
}
