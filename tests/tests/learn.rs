//! `syscomb learn`: what it records, what it says, and how it ends.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use syscomb_tests::*;

fn learn(scratch: &Scratch, options: &[&str]) -> Command {
    let mut command = syscomb();
    command
        .args(["learn", "-o"])
        .arg(scratch.path("learned.json"));
    command.args(options).arg("--");
    command
}

fn learned(scratch: &Scratch, state: &str) -> BTreeSet<String> {
    state_syscalls(&read_json(scratch.path("learned.json")), state)
}

fn said(outcome: &Outcome) -> String {
    format!("{}{}", outcome.stdout, outcome.stderr)
}

#[test]
fn coreutils_agree_with_strace_from_the_entry_point_on() {
    let Some(strace) = tool("strace") else { return };
    let marker = Source::new("programs/mark_entry.c").shared().compile();
    for script in [
        "true",
        "cat /etc/passwd",
        "ls -n /usr",
        "sort /etc/passwd",
        "cp /etc/passwd copy",
        "sha256sum /etc/passwd",
        "sleep 0.01",
    ] {
        let scratch = Scratch::new();
        let mut tracing = native(&strace);
        tracing.args(["-qq", "-o", &scratch.arg("strace"), "-E"]);
        tracing.arg(format!("LD_PRELOAD={}", marker.display()));
        Trial::of(&mut tracing, script).assert_success();
        let trace = scratch.read("strace");
        let after_entry = trace
            .lines()
            .skip_while(|line| !line.contains("/entry-point"));
        let mut expected: BTreeSet<_> = after_entry
            .skip(1)
            .map(|line| line.split_once('(').unwrap().0.to_owned())
            .collect();
        // Always allowed, so a policy needn't list it.
        assert!(expected.remove("exit_group"), "{trace}");

        Trial::of(&mut learn(&scratch, &[]), script).assert_success();
        let mut actual = learned(&scratch, "startup");
        actual.remove("exit_group");
        assert_eq!(actual, expected, "for {script}");
    }
}

const TWO_STATES: [&str; 4] = ["--state", "serve=serve", "--state", "drain=drain"];

#[test]
fn each_state_gets_its_own_calls_and_edges() {
    let scratch = Scratch::new();
    let script = "mkdir a serve symlink b drain getpgrp serve";
    let trial = Trial::of(learn(&scratch, &TWO_STATES).arg(steps()), script);
    trial.assert_made("a b").assert_success();

    let policy = read_json(scratch.path("learned.json"));
    assert_eq!(policy["mode"], "seccomp");
    assert_eq!(policy["version"], 1);
    for (id, name, own, next) in [
        (0, "startup", "mkdir", 1),
        (1, "serve", "symlink", 2),
        (2, "drain", "getpgrp", 1),
    ] {
        let state = &policy["states"][id];
        assert_eq!(state["id"], id);
        assert_eq!(state["name"], name);
        assert_eq!(state["next"], json!([next]));
        let calls = learned(&scratch, name);
        for call in ["mkdir", "symlink", "getpgrp"] {
            assert_eq!(calls.contains(call), call == own, "{call} in {name}");
        }
        assert!(said(&trial).contains(name), "no table: {}", *trial);
    }
    assert!(policy["states"][0]["probe"].is_null());
    let path = fs::canonicalize(steps()).unwrap();
    assert_eq!(
        policy["states"][1]["probe"],
        json!({"path": path, "symbol": "serve"})
    );
}

#[test]
fn the_file_is_sorted_with_one_syscall_a_line() {
    let scratch = Scratch::new();
    learn(&scratch, &[])
        .args(["ls", "/"])
        .run()
        .assert_success();
    let sorted = learned(&scratch, "startup");
    let text = scratch.read("learned.json");
    let words = text.lines().map(|line| line.trim_matches([' ', '"', ',']));
    let listed: Vec<_> = words.filter(|word| sorted.contains(*word)).collect();
    assert!(listed.len() > 3 && listed.iter().eq(&sorted), "{text}");
}

#[test]
fn what_was_learned_runs_under_kill_and_nothing_more_does() {
    let script = format!(
        "mkdir a serve thread [ symlink b ] fork [ drain symlink c ] exec {} symlink d",
        steps().display()
    );
    for strategy in ["seccomp", "least-privilege"] {
        let scratch = Scratch::new();
        let options = [&TWO_STATES[..], &["--strategy", strategy]].concat();
        Trial::of(learn(&scratch, &options).arg(steps()), &script).assert_success();
        let policy = scratch.path("learned.json");
        assert_eq!(read_json(&policy)["mode"], strategy);
        let serve = learned(&scratch, "serve");
        assert!(
            serve.contains("@exec") && serve.contains("clone"),
            "{serve:?}"
        );
        assert!(!learned(&scratch, "drain").contains("@exec"));

        for layers in LAYERS {
            let run = |script| {
                let mut run = enforce(&policy, &["--action", "kill", "--layers", layers]);
                Trial::of(run.arg(steps()), script)
            };
            run(&script).assert_made("a b c d").assert_success();
            run("mkdir a serve mkdir b")
                .assert_made("a")
                .assert_killed();
        }
    }
}

#[test]
fn every_form_of_point_can_be_given() {
    let with_path = format!("late={}:serve", steps().display());
    for (state, trigger) in [
        (with_path.as_str(), "serve"),
        ("late=branch+4", "branch 1"),
        ("late=branch+0x4", "branch 1"),
        ("late=syscall:getpgrp", "getpgrp"),
    ] {
        let scratch = Scratch::new();
        let script = format!("branch 0 mkdir a {trigger} symlink b");
        Trial::of(learn(&scratch, &["--state", state]).arg(steps()), &script).assert_success();
        let late = learned(&scratch, "late");
        assert!(
            late.contains("symlink") && !late.contains("mkdir"),
            "{state}: {late:?}"
        );
    }
}

#[test]
fn it_warns_of_points_that_never_fired_and_threads_that_never_left_the_start() {
    let says = |script: &str, words: &str| {
        let trial = Trial::of(learn(&Scratch::new(), &TWO_STATES).arg(steps()), script);
        said(trial.assert_success()).contains(words)
    };
    assert!(says("serve", "never fired"));
    assert!(!says("serve drain", "never fired"));
    assert!(says("thread [ mkdir a ] serve drain", "never left"));
    assert!(!says("serve drain thread [ mkdir a ]", "never left"));
}

fn start_pausing(scratch: &Scratch, options: &[&str]) -> Running {
    let mut command = learn(scratch, options);
    command
        .arg(steps())
        .args(["mkdir", &scratch.arg("a"), "pause"]);
    let running = command.start();
    running.await_stdout("pausing");
    running
}

#[test]
fn ctrl_c_still_writes_the_policy() {
    let scratch = Scratch::new();
    let running = start_pausing(&scratch, &[]);
    running.signal_group(libc::SIGINT);
    running.finish();
    assert!(learned(&scratch, "startup").contains("mkdir"));
}

#[test]
fn a_signal_is_passed_on() {
    let scratch = Scratch::new();
    let running = start_pausing(&scratch, &[]);
    running.signal(libc::SIGTERM);
    running.finish();
    assert!(learned(&scratch, "startup").contains("mkdir"));
}

#[test]
fn duration_ends_the_run_and_writes_the_policy() {
    let scratch = Scratch::new();
    start_pausing(&scratch, &["--duration", "3"])
        .finish()
        .assert_success();
    assert!(learned(&scratch, "startup").contains("mkdir"));
}

#[test]
fn an_older_policy_is_untouched_until_the_new_one_is_whole() {
    let scratch = Scratch::new();
    scratch.write("learned.json", "older");
    learn(&scratch, &[])
        .arg("/no/such/program")
        .run()
        .assert_code(127);
    assert_eq!(scratch.read("learned.json"), "older");

    let running = start_pausing(&scratch, &[]);
    assert_eq!(scratch.read("learned.json"), "older");
    running.signal_group(libc::SIGINT);
    running.finish();
    assert!(learned(&scratch, "startup").contains("mkdir"));
}
