//! `LD_PRELOAD=libsyscomb.so app`, steered by variables alone.
#![forbid(unsafe_code)]

use syscomb_tests::*;

const SCRIPT: &str = "mkdir before serve mkdir after";

fn try_with(variables: &[(&str, &str)], script: &str) -> Trial {
    Trial::of(preloaded(steps()).envs(variables.iter().copied()), script)
}

fn try_policy(variables: &[(&str, &str)], script: &str) -> Trial {
    let scratch = Scratch::new();
    let policy = Policy::denying_after("serve", &["mkdir"]).save(&scratch);
    let policy = [("SYSCOMB_POLICY", policy.to_str().unwrap())];
    try_with(&[&policy, variables].concat(), script)
}

#[test]
fn with_no_variable_everything_is_allowed_in_silence() {
    for variables in [&[][..], &[("SYSCOMB_POLICY", ""), ("SYSCOMB_ACTION", "")]] {
        let trial = try_with(variables, SCRIPT);
        trial.assert_made("after before").assert_success();
        assert_eq!(trial.stderr, "");
    }
}

#[test]
fn policy() {
    let trial = try_policy(&[], SCRIPT);
    trial
        .assert_made("before")
        .assert_stdout("before: ok\nafter: EPERM\n");
    trial.assert_stderr_has("mkdir").assert_stderr_has("serve");
}

#[test]
fn the_state_outlives_exec_and_the_variables() {
    for preparation in ["serve", "serve clearenv"] {
        let script = format!("{preparation} exec {} mkdir a symlink b", steps().display());
        let trial = try_policy(&[("SYSCOMB_LAYERS", "interposer")], &script);
        trial.assert_made("b").assert_success();
    }
}

#[test]
fn action() {
    let trial = try_policy(&[("SYSCOMB_ACTION", "kill")], SCRIPT);
    trial.assert_made("before").assert_killed();
    let trial = try_policy(&[("SYSCOMB_ACTION", "log")], SCRIPT);
    trial.assert_made("after before").assert_stderr_has("mkdir");
}

#[test]
fn log() {
    let scratch = Scratch::new();
    try_policy(&[("SYSCOMB_LOG", &scratch.arg("log"))], SCRIPT).assert_made("before");
    assert_eq!(json_lines(scratch.path("log"))[0]["syscall"], "mkdir");
}

#[test]
fn layers() {
    for layers in LAYERS {
        let trial = try_policy(&[("SYSCOMB_LAYERS", layers)], SCRIPT);
        trial.assert_made("before").assert_success();
        // The kernel's own denials yield no report.
        let reported = trial.stderr.contains("mkdir");
        assert_eq!(reported, layers != "seccomp", "{}", *trial);
    }
}

#[test]
fn trace() {
    let scratch = Scratch::new();
    try_with(&[("SYSCOMB_TRACE", &scratch.arg("trace"))], SCRIPT).assert_made("after before");
    let text = scratch.read("trace");
    assert!(text.contains(r#"mkdir("before""#), "{text}");
    assert!(text.contains(r#"mkdir("after""#), "{text}");
}

fn stats_with(rewrite: &str, script: &str) -> Stats {
    let scratch = Scratch::new();
    let file = scratch.arg("stats");
    let variables = [
        ("SYSCOMB_STATS", file.as_str()),
        ("SYSCOMB_REWRITE", rewrite),
    ];
    try_with(&variables, script).assert_success();
    read_stats(file)
}

#[test]
fn stats_have_one_line_per_process() {
    assert_eq!(stats_with("", "thread [ mkdir a ]").processes, 1);
    assert_eq!(
        stats_with("", "fork [ mkdir a ] fork [ mkdir b ]").processes,
        3
    );
}

#[test]
fn a_site_takes_the_slow_path_once_unless_rewriting_is_off() {
    let script = "getpgrp ".repeat(500);
    let on = stats_with("on", &script);
    assert!(on.slow_path_calls < 50, "{on:?}");
    assert!(on.sites_detoured + on.sites_call_rax > 0, "{on:?}");

    let off = stats_with("off", &script);
    assert!(off.slow_path_calls >= 500, "{off:?}");
    assert_eq!(off.sites_detoured + off.sites_call_rax, 0);
}

#[test]
fn a_bad_value_stops_the_program_and_is_named() {
    for (variable, value) in [
        ("SYSCOMB_ACTION", "explode"),
        ("SYSCOMB_LAYERS", "moat"),
        ("SYSCOMB_LOG", "/no/such/directory/log"),
        ("SYSCOMB_PAGE_ZERO", "maybe"),
        ("SYSCOMB_REWRITE", "maybe"),
        ("SYSCOMB_STATS", "/no/such/directory/stats"),
        ("SYSCOMB_TRACE", "/no/such/directory/trace"),
    ] {
        let trial = try_policy(&[(variable, value)], SCRIPT);
        trial
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has(value);
    }
}

/// Steps that exec `steps SCRIPT` with `SYSCOMB_POLICY` naming `policy`.
fn asking_for(policy: &Policy, scratch: &Scratch) -> String {
    format!(
        "exec /usr/bin/env SYSCOMB_POLICY={} {} {SCRIPT}",
        policy.save(scratch).display(),
        steps().display()
    )
}

#[test]
fn a_policy_asked_for_inside_a_run_that_enforces_nothing_is_refused() {
    let scratch = Scratch::new();
    let script = asking_for(&Policy::everything_but(&["mkdir"]), &scratch);
    for variable in ["SYSCOMB_STATS", "SYSCOMB_TRACE"] {
        try_with(&[(variable, &scratch.arg(variable))], &script)
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has("SYSCOMB_POLICY");
    }
}

#[test]
fn a_policy_asked_for_inside_an_enforcing_run_gets_a_notice() {
    let scratch = Scratch::new();
    try_policy(&[], &asking_for(&Policy::everything_but(&[]), &scratch))
        .assert_made("before")
        .assert_success()
        .assert_stderr_has("SYSCOMB_POLICY")
        .assert_stderr_has("has no effect");
}

#[test]
fn the_vdso_is_rewritten_before_a_second_thread_could_be_in_it() {
    let scratch = Scratch::new();
    let mut command = native(compile("programs/thread_clock.c"));
    command
        .env("LD_PRELOAD", library())
        .env("SYSCOMB_STATS", scratch.path("stats"));
    command.run().assert_success();
    let stats = read_stats(scratch.path("stats"));
    assert!(stats.slow_path_calls < 50, "{stats:?}");
}
