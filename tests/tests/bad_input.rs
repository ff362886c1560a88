//! A bad policy or command line names its cause, exits 125 and starts nothing.
#![forbid(unsafe_code)]

use std::path::Path;

use syscomb_tests::*;

/// Under `syscomb run` and under bare `LD_PRELOAD`.
fn both_ways(policy: &Path, script: &str) -> [Trial; 2] {
    [
        Trial::of(enforce(policy, &[]).arg(steps()), script),
        Trial::of(preloaded(steps()).env("SYSCOMB_POLICY", policy), script),
    ]
}

#[track_caller]
fn assert_file_refused(policy: &Path, parts: &[&str]) {
    for trial in both_ways(policy, "mkdir started") {
        trial.assert_made("").assert_code(125);
        trial.assert_stderr_has(policy.to_str().unwrap());
        for part in parts {
            trial.assert_stderr_has(part);
        }
    }
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    assert_file_refused(&Scratch::new().write("bad.json", text), parts);
}

fn good() -> String {
    Policy::denying_after("serve", &["mkdir"]).to_json()
}

#[test]
fn a_file_that_is_missing_or_no_policy() {
    assert_file_refused("/no/such/policy.json".as_ref(), &["No such file"]);
    assert_file_refused(Scratch::new().root(), &["directory"]);
    assert_file_refused(&steps(), &["line 1"]);
    assert_refused("", &["empty"]);
}

#[test]
fn a_truncated_file() {
    let text = good();
    assert_refused(&text[..text.len() / 2], &["line ", "truncated"]);
}

#[test]
fn misspellings() {
    assert_refused(
        &good().replace("\"syscalls\"", "\"syscals\""),
        &["line ", "syscals"],
    );
    assert_refused(
        &Policy::new("secomp", [State::only("a", &[])]).to_json(),
        &["secomp"],
    );
    let policy = Policy::seccomp([State::only("first", &["read", "opnat"])]);
    assert_refused(&policy.to_json(), &["first", "opnat", "openat"]);
}

#[test]
fn an_unknown_version() {
    assert_refused(
        &good().replacen('{', r#"{"version": 99,"#, 1),
        &["version 99"],
    );
}

#[test]
fn a_dangling_edge() {
    let policy = Policy::seccomp([State::only("first", &[]).next(&[7])]);
    assert_refused(&policy.to_json(), &["first", "7"]);
}

#[test]
fn an_unresolvable_point() {
    for (probe, part) in [
        (
            json!({"path": steps(), "symbol": "no_such_function"}),
            "no_such_function",
        ),
        (
            json!({"path": "/no/such/library.so", "symbol": "f"}),
            "/no/such/library.so",
        ),
        (json!({"path": "/etc/passwd", "symbol": "f"}), "/etc/passwd"),
        (
            json!({"path": steps(), "address": 0x7654_3210}),
            "0x76543210",
        ),
    ] {
        assert_refused(
            &Policy::denying_after_probe(probe, &[]).to_json(),
            &["serve", part],
        );
    }
}

#[test]
fn a_file_past_the_limits() {
    let state = |id| State::only(&format!("s{id}"), &[]).at(&format!("f{id}"));
    let states = [State::only("first", &[])]
        .into_iter()
        .chain((1..5000).map(state));
    assert_refused(&Policy::seccomp(states).to_json(), &["limit"]);
    assert_refused(&(" ".repeat(20 << 20) + &good()), &["limit"]);
}

#[test]
fn a_file_as_an_editor_may_save_it_reads_as_the_clean_one() {
    let text = format!("\u{feff}{}\n", good())
        .replace('\n', "\r\n")
        .replace("\"mkdir\"", "\"MkDir\", \"mkdir\"");
    let scratch = Scratch::new();
    for trial in both_ways(&scratch.write("saved.json", text), "mkdir a serve mkdir b") {
        trial.assert_made("a").assert_success();
    }
}

#[test]
fn a_bad_command_line() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&[]).save(&scratch);
    for (words, part) in [
        ("run", "--policy"),
        ("run --policy GOOD --action explode", "explode"),
        ("run --policy GOOD --layers moat", "moat"),
        ("run --policy GOOD --log /no/such/log", "/no/such/log"),
        ("run --policy GOOD --log GOOD", "policy.json"),
        ("learn -o /no/such/policy.json", "/no/such/policy.json"),
        ("learn -o out --layers seccomp", "interposer"),
        ("learn -o out --strategy lax", "lax"),
        ("learn -o out --duration soon", "soon"),
        ("learn -o out --state pointless", "pointless"),
        ("learn -o out --state a=syscall:acept4", "accept4"),
        (
            "learn -o out --state a=/usr/bin/true:no_such_function",
            "no_such_function",
        ),
        ("trace -o /no/such/trace", "/no/such/trace"),
    ] {
        let mut command = syscomb();
        let good = policy.to_str().unwrap();
        command.args(words.split(' ').map(|word| word.replace("GOOD", good)));
        let trial = Trial::of(command.arg("--").arg(steps()), "mkdir started");
        trial
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has(part);
    }
    assert_eq!(read_json(policy)["mode"], "seccomp");
}
