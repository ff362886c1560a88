//! `syscomb learn`: what it records, what it says, and how it ends.
#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::fs;

use syscomb_tests::*;

const ALLOCATOR: [&str; 5] = ["brk", "madvise", "mmap", "mremap", "munmap"];
const CONTENTION: [&str; 2] = ["futex", "sched_yield"];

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
        let learning = Learning::new();
        let mut tracing = native(&strace);
        tracing.args(["-qq", "-o", &learning.scratch.arg("strace"), "-E"]);
        tracing.arg(format!("LD_PRELOAD={}", marker.display()));
        Trial::of(&mut tracing, script).assert_success();
        let trace = learning.scratch.read("strace");
        let after_entry = trace
            .lines()
            .skip_while(|line| !line.contains("/entry-point"));
        let mut expected: BTreeSet<_> = after_entry
            .skip(1)
            .map(|line| line.split_once('(').unwrap().0.to_owned())
            .collect();
        // Always allowed, so a policy needn't list it.
        assert!(expected.remove("exit_group"), "{trace}");
        // The companions that `docs/learning.md` gives such programs, and no others.
        for group in [&ALLOCATOR[..], &CONTENTION] {
            if group.iter().any(|&call| expected.contains(call)) {
                expected.extend(group.iter().map(|&call| call.to_owned()));
            }
        }

        Trial::of(&mut learning.learn_exactly(&[]), script).assert_success();
        let mut actual = learning.calls("startup");
        actual.remove("exit_group");
        assert_eq!(actual, expected, "for {script}");
    }
}

const TWO_STATES: [&str; 4] = ["--state", "serve=serve", "--state", "drain=drain"];

#[test]
fn each_state_gets_its_own_calls_and_edges() {
    let learning = Learning::new();
    let script = "mkdir a serve symlink b drain getpgrp serve";
    let trial = Trial::of(learning.learn_exactly(&TWO_STATES).arg(steps()), script);
    trial.assert_made("a b").assert_success();

    let policy = learning.policy();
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
        let calls = learning.calls(name);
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
    let learning = Learning::new();
    learning
        .learn_exactly(&[])
        .args(["ls", "/"])
        .run()
        .assert_success();
    let sorted = learning.calls("startup");
    let text = learning.scratch.read("learned.json");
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
        let learning = Learning::new();
        let options = [&TWO_STATES[..], &["--strategy", strategy]].concat();
        Trial::of(learning.learn_exactly(&options).arg(steps()), &script).assert_success();
        let policy = learning.path();
        assert_eq!(read_json(&policy)["mode"], strategy);
        let serve = learning.calls("serve");
        assert!(
            serve.contains("@exec") && serve.contains("clone"),
            "{serve:?}"
        );
        assert!(!learning.calls("drain").contains("@exec"));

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
        let learning = Learning::new();
        let script = format!("branch 0 mkdir a {trigger} symlink b");
        Trial::of(
            learning.learn_exactly(&["--state", state]).arg(steps()),
            &script,
        )
        .assert_success();
        let late = learning.calls("late");
        assert!(
            late.contains("symlink") && !late.contains("mkdir"),
            "{state}: {late:?}"
        );
    }
}

#[test]
fn it_warns_of_points_that_never_fired_and_threads_that_never_left_the_start() {
    let says = |script: &str, words: &str| {
        let trial = Trial::of(
            Learning::new().learn_exactly(&TWO_STATES).arg(steps()),
            script,
        );
        said(trial.assert_success()).contains(words)
    };
    assert!(says("serve", "never fired"));
    assert!(!says("serve drain", "never fired"));
    assert!(says("thread [ mkdir a ] serve drain", "never left"));
    assert!(!says("serve drain thread [ mkdir a ]", "never left"));
}

#[test]
fn a_point_that_never_resolved_is_reported_once() {
    let options = ["--state", "lost=nowhere"];
    let trial = Trial::of(
        Learning::new().learn_exactly(&options).arg(steps()),
        "mkdir a",
    );
    trial.assert_success().assert_stderr_has("never resolved");
    assert_eq!(said(&trial).matches("nowhere").count(), 1, "{}", *trial);
}

#[test]
fn it_records_builds_and_the_states_that_a_process_held_at_once() {
    let Some(readelf) = tool("readelf") else {
        return;
    };
    let learning = Learning::new();
    let script = "fork [ drain ] serve thread [ drain ]";
    Trial::of(learning.learn_exactly(&TWO_STATES).arg(steps()), script).assert_success();
    let policy = learning.policy();
    assert_eq!(policy["together"], json!([[1, 2]]));
    let path = policy["states"][1]["probe"]["path"].as_str().unwrap();
    let build = policy["builds"][path].as_str().unwrap();
    let notes = native(readelf).args(["-n", path]).run();
    notes.assert_stdout_has(&format!("Build ID: {build}\n"));
}

#[test]
fn a_state_that_first_allocates_in_a_later_run_is_not_killed() {
    let learning = Learning::new();
    let mut learn = learning.learn_exactly(&TWO_STATES);
    // Whether libc allocates by itself depends on its version.
    let training = format!("call {} mkdir a serve symlink b", libc::SYS_brk);
    Trial::of(learn.arg(steps()), &training).assert_success();
    let calls =
        [libc::SYS_brk, libc::SYS_mmap, libc::SYS_munmap].map(|call| format!("call {call}"));
    let replay = |script: &str| Trial::of(learning.replay().arg(steps()), script);
    replay(&format!("mkdir a serve {}", calls.join(" "))).assert_success();
    replay(&format!("mkdir a serve call {}", libc::SYS_mprotect)).assert_killed();
}

fn start_pausing(learning: &Learning, options: &[&str]) -> Running {
    let mut command = learning.learn_exactly(options);
    command
        .arg(steps())
        .args(["mkdir", &learning.scratch.arg("a"), "pause"]);
    let running = command.start();
    running.await_stdout("pausing");
    running
}

#[test]
fn ctrl_c_still_writes_the_policy() {
    let learning = Learning::new();
    let running = start_pausing(&learning, &[]);
    running.signal_group(libc::SIGINT);
    running.finish();
    assert!(learning.calls("startup").contains("mkdir"));
}

#[test]
fn a_signal_is_passed_on() {
    let learning = Learning::new();
    let running = start_pausing(&learning, &[]);
    running.signal(libc::SIGTERM);
    running.finish();
    assert!(learning.calls("startup").contains("mkdir"));
}

#[test]
fn duration_ends_the_run_and_writes_the_policy() {
    let learning = Learning::new();
    start_pausing(&learning, &["--duration", "3"])
        .finish()
        .assert_success();
    assert!(learning.calls("startup").contains("mkdir"));
}

#[test]
fn an_older_policy_is_untouched_until_the_new_one_is_whole() {
    let learning = Learning::new();
    learning.scratch.write("learned.json", "older");
    learning
        .learn_exactly(&[])
        .arg("/no/such/program")
        .run()
        .assert_code(127);
    assert_eq!(learning.scratch.read("learned.json"), "older");

    let running = start_pausing(&learning, &[]);
    assert_eq!(learning.scratch.read("learned.json"), "older");
    running.signal_group(libc::SIGINT);
    running.finish();
    assert!(learning.calls("startup").contains("mkdir"));
}

#[test]
fn a_command_that_fails_does_not_cost_the_older_policy() {
    let scratch = Scratch::new();
    let policy = scratch.write("policy.json", "hours of training");
    let mut learn = syscomb();
    learn.env("TMPDIR", scratch.root());
    let outcome = learn
        .args(["learn", "-o"])
        .arg(&policy)
        .args(["--", "false"])
        .run();
    outcome.assert_code(1);
    let (_, rest) = outcome.stderr.split_once("is kept in \"").unwrap();
    let kept = std::fs::read_to_string(rest.split('"').next().unwrap()).unwrap();
    assert_eq!(kept, "hours of training");
    assert_eq!(read_json(policy)["version"], 2);
}
