//! The commands that start no program: `check`, `show`, `lib` and `doctor`.
#![forbid(unsafe_code)]

use std::fs;

use syscomb_tests::*;

fn inspect(subcommand: &str, text: &str) -> Outcome {
    let scratch = Scratch::new();
    syscomb()
        .arg(subcommand)
        .arg(scratch.write("policy.json", text))
        .run()
}

#[test]
fn check_accepts_a_policy_without_names_or_version() {
    let text = r#"{"mode": "seccomp", "states": [
        {"id": 0, "syscalls": ["read", "write", "bind"], "next": [1]},
        {"id": 1, "probe": {"symbol": "serve"}, "syscalls": ["read", "write"], "next": []}]}"#;
    inspect("check", text).assert_success();
}

#[test]
fn check_exits_1_on_findings() {
    let unreachable = [
        State::only("first", &[]),
        State::only("island", &[]).at("serve"),
    ];
    let outcome = inspect("check", &Policy::seccomp(unreachable).to_json());
    outcome.assert_code(1).assert_stdout_has("island");

    let misspelt = Policy::seccomp([State::only("first", &["opnat"])]);
    inspect("check", &misspelt.to_json())
        .assert_code(1)
        .assert_stdout_has("openat");
}

#[test]
fn check_warns_of_what_exec_grants() {
    let policy = Policy::seccomp([State::only("first", &["execve", "@exec"])]);
    let outcome = inspect("check", &policy.to_json());
    outcome
        .assert_stdout_has("@exec")
        .assert_stdout_has("mprotect");
}

#[test]
fn show_prints_inherited_calls_and_the_runtime_list() {
    let policy = Policy::seccomp([
        State::only("first", &["bind", "clone"]).next(&[1]),
        State::only("second", &["accept4"]).at("serve"),
    ]);
    let outcome = inspect("show", &policy.to_json());
    outcome.assert_success();
    let (first, second) = outcome.stdout.split_once("state 1").unwrap();
    for part in ["bind", "accept4", "runtime list", "prctl", "add a filter"] {
        assert!(first.contains(part), "no {part}: {outcome}");
    }
    for part in ["bind", "prctl", "add a filter"] {
        assert!(
            !second.contains(part),
            "{part} in the last state: {outcome}"
        );
    }
}

#[test]
fn lib_prints_the_librarys_path() {
    let outcome = syscomb().arg("lib").run();
    let path = outcome.assert_success().stdout.strip_suffix('\n').unwrap();
    assert!(fs::read(path).unwrap() == fs::read(library()).unwrap());
}

#[test]
fn without_its_library_the_command_starts_nothing() {
    let scratch = Scratch::new();
    let alone = scratch.executable("syscomb", fs::read(syscomb_path()).unwrap());
    let policy = Policy::everything_but(&[]).save(&scratch);
    let mut command = native(alone);
    command
        .args(["run", "--policy"])
        .arg(policy)
        .arg("--")
        .arg(steps());
    let trial = Trial::of(&mut command, "mkdir started");
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("libsyscomb.so");
}

#[test]
fn doctor_finds_the_layers_that_these_tests_use() {
    let outcome = syscomb().arg("doctor").run();
    outcome
        .assert_success()
        .assert_stdout_has("interposer: works");
    outcome.assert_stdout_has("seccomp: works");
}
