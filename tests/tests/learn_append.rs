//! `learn --append`: the file gains what the run made, and loses nothing.
#![forbid(unsafe_code)]

use std::fs;

use syscomb_tests::*;

const SERVE: [&str; 2] = ["--state", "serve=serve"];

fn append(learning: &Learning, options: &[&str], script: &str) -> Trial {
    let options = [&["--append"], options].concat();
    Trial::of(learning.learn_exactly(&options).arg(steps()), script)
}

fn replay(learning: &Learning, script: &str) -> Trial {
    Trial::of(learning.replay().arg(steps()), script)
}

#[test]
fn a_missing_or_empty_file_is_created() {
    for exists in [false, true] {
        let learning = Learning::new();
        if exists {
            fs::write(learning.path(), "").unwrap();
        }
        append(&learning, &SERVE, "serve mkdir a").assert_success();
        assert_eq!(learning.states_listing("mkdir"), ["serve"]);
    }
}

#[test]
fn runs_add_up_in_the_states_and_strategy_of_the_file() {
    let learning = Learning::new();
    let first = [&SERVE[..], &["--strategy", "least-privilege"]].concat();
    let runs = [
        (&first[..], "serve mkdir a"),
        (&[], "serve symlink b"),
        (&["--state", "other=serve"], "serve getpgrp"),
        (&["--state", "drain=drain"], "drain mkdir c"),
    ];
    for (options, script) in runs {
        let trial = append(&learning, options, script);
        assert!(!trial.assert_success().stderr.contains("left out"));
    }
    assert_eq!(learning.names(), ["startup", "serve", "drain"]);
    assert_eq!(learning.policy()["mode"], "least-privilege");
    assert_eq!(learning.points().matches("/steps:").count(), 2);
    for (_, script) in runs {
        replay(&learning, script).assert_success();
    }
    let trial = replay(&learning, "drain symlink d");
    trial.assert_made("").assert_killed();

    let before = learning.policy();
    let again = append(&learning, &[], "serve mkdir a");
    again.assert_stderr_has("adds 0 syscalls, 0 edges and 0 states");
    assert_eq!(learning.policy(), before);
}

#[test]
fn what_was_written_by_hand_stays_and_is_not_overridden() {
    let learning = Learning::new();
    let refusal = json!({"name": "mkdir", "errno": "EACCES"});
    let policy =
        json!({"owner": "operations", "states": [{"id": 0, "syscalls": [refusal, "sync"]}]});
    fs::write(learning.path(), format!("\u{feff}{policy}\r\n")).unwrap();
    let trial = append(&learning, &[], "mkdir a symlink b");
    trial.assert_stderr_has("keeps its conditions or errno for mkdir");
    assert_eq!(learning.policy()["owner"], "operations");
    let entries = &learning.policy()["states"][0]["syscalls"];
    assert!(entries.as_array().unwrap().contains(&json!("sync")));
    let trial = replay(&learning, "mkdir a symlink b");
    trial.assert_made("b").assert_stdout_has("a: EACCES");
}

#[test]
fn a_later_state_or_an_exec_overrides_no_restriction_silently() {
    let learning = Learning::new();
    let refusals = ["mkdir", "flock"].map(|name| json!({"name": name, "errno": "EACCES"}));
    let policy = json!({"states": [{"id": 0, "syscalls": refusals}]});
    fs::write(learning.path(), policy.to_string()).unwrap();
    let trial = append(&learning, &SERVE, "serve mkdir a symlink b");
    trial.assert_stderr_has("errno for mkdir, so state \"serve\" does not get");
    assert!(!trial.stderr.contains("no longer holds"), "{}", *trial);
    let trial = replay(&learning, "mkdir a serve symlink b");
    trial.assert_made("b").assert_stdout_has("a: EACCES");

    let script = format!("serve exec {} pid", steps().display());
    append(&learning, &[], &script)
        .assert_stderr_has("\"flock fails with EACCES\" no longer holds");
}

#[test]
fn a_file_that_cannot_be_added_to_is_refused_before_the_run() {
    let learning = Learning::new();
    append(&learning, &["--state", "serve=branch+4"], "branch 1").assert_success();
    let good = fs::read_to_string(learning.path()).unwrap();
    let policy = learning.policy();
    let build = policy["builds"].as_object().unwrap().values().next();
    let rebuilt = good.replace(build.unwrap().as_str().unwrap(), "00ff");
    for (text, options, why) in [
        (&good[..good.len() / 2], &[][..], "learned.json"),
        (&good, &["--strategy", "least-privilege"], "modes differ"),
        (&good, &["--state", "serve=drain"], "has another point"),
        (&rebuilt, &[], "different builds"),
    ] {
        fs::write(learning.path(), text).unwrap();
        let trial = append(&learning, options, "mkdir a");
        trial
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has(why);
        assert_eq!(fs::read_to_string(learning.path()).unwrap(), text);
    }
}

#[test]
fn what_another_run_adds_meanwhile_is_kept() {
    let learning = Learning::new();
    let mut slow = learning.learn_exactly(&["--append"]);
    let running = slow.arg(steps()).args(["getpgrp", "pause"]).start();
    running.await_stdout("pausing");
    append(&learning, &[], "mkdir a").assert_success();
    running.signal_group(libc::SIGINT);
    running.finish().assert_success();
    replay(&learning, "getpgrp mkdir a").assert_success();
}
