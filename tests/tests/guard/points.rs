//! Points as uprobes, and their truce with the library's detours.

use syscomb_tests::*;

use crate::machine::Machine;

/// How often `script` makes a directory in the state that `probe` leads to.
fn mkdirs_after(
    machine: &Machine,
    probe: Value,
    layers: &str,
    program: &std::path::Path,
    script: &str,
) -> u64 {
    let policy = Policy::denying_after_probe(probe, &["mkdir"]);
    machine
        .launch(
            &policy,
            &format!("--layers {layers} --action log"),
            program,
            script,
        )
        .assert_success();
    machine.count(|line| line["syscall"] == "mkdir" && line["state"] == "serve")
}

#[test]
fn every_kind_of_point_fires() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("steps");
    let plugin = machine.own(&Source::new("programs/plugin.c").shared().compile());
    let load = format!("dlopen {} mkdir a plugin mkdir b", plugin.display());
    for (probe, script) in [
        (
            json!({"symbol": "unexported"}),
            "mkdir a unexported mkdir b",
        ),
        (
            json!({"path": program, "symbol": "branch", "offset": 4}),
            "branch 0 mkdir a branch 1 mkdir b",
        ),
        (json!({"syscall": "symlink"}), "mkdir a symlink c mkdir b"),
        (json!({"path": plugin, "symbol": "plugin_serve"}), &load),
    ] {
        assert_eq!(
            mkdirs_after(&machine, probe.clone(), "ebpf", &program, script),
            1,
            "{probe}"
        );
    }
}

#[test]
fn a_syscall_point_switches_before_its_call_is_judged() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let policy = Policy::denying_after_probe(json!({"syscall": "getpgrp"}), &["mkdir"]);
    let outcome = machine.launch(
        &policy,
        "--layers ebpf --action kill",
        &machine.dynamic("steps"),
        "mkdir a getpgrp mkdir b",
    );
    outcome.assert_stdout("a: ok\n").assert_killed();
    let policy = Policy::denying_after_probe(json!({"syscall": "mkdir"}), &["mkdir"]);
    machine
        .launch(
            &policy,
            "--layers ebpf --action kill",
            &machine.dynamic("steps"),
            "mkdir c",
        )
        .assert_killed();
}

#[test]
fn a_point_without_a_path_is_found_in_a_later_program_or_reported() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("guard/effects");
    let policy = Policy::denying_after("serve", &["mkdir"]);
    let mut command = machine.run(&policy, "--layers ebpf --action log --");
    let script = "wait mkdir".split(' ');
    let mut running = command
        .arg(machine.dynamic("guard/wrapper"))
        .arg(&program)
        .args(script)
        .start();
    running.await_stdout("waiting");
    // One uprobe is the wrapper's start line.
    eventually("the point has its probe", || {
        let facts = machine.holders_descriptors();
        facts
            .iter()
            .filter(|facts| facts.contains("link_type:\tperf"))
            .count()
            == 2
    });
    std::io::Write::write_all(running.stdin(), b"\n").unwrap();
    running
        .finish()
        .assert_success()
        .assert_stderr_has("give it a path");
    assert_eq!(machine.count(|line| line["syscall"] == "mkdir"), 1);

    let misspelt = Policy::denying_after("sreve", &["mkdir"]);
    machine
        .launch(&misspelt, "--layers ebpf --action log", &program, "mkdir")
        .assert_stderr_has("never resolved");
}

#[test]
fn a_static_child_of_the_library_gets_its_points_from_the_guard() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let child = machine.statically("guard/effects");
    let probe = json!({"path": child, "symbol": "serve"});
    let script = format!("exec {} mkdir", child.display());
    assert_eq!(
        mkdirs_after(
            &machine,
            probe,
            "interposer,ebpf",
            &machine.dynamic("steps"),
            &script
        ),
        1
    );
}

#[test]
fn a_program_that_the_library_cannot_follow_is_not_stranded_in_its_first_state() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let (wrapper, child) = (
        machine.dynamic("guard/wrapper"),
        machine.statically("guard/tasks"),
    );
    for probe in [
        json!({"symbol": "serve"}),
        json!({"syscall": "mkdir"}),
        json!({"path": child, "symbol": "serve"}),
    ] {
        let policy = Policy::least_privilege([
            State::everything_but("startup", &["mkdir"]).next(&[1]),
            State::everything_but("serve", &[]).probe(probe),
        ]);
        let script = format!("{} flood 1", child.display());
        machine
            .launch(
                &policy,
                "--layers interposer,seccomp,ebpf --action kill",
                &wrapper,
                &script,
            )
            .assert_success();
    }
}

#[test]
fn a_setuid_child_of_the_library_gets_its_points_from_the_guard() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let child = machine.dynamic("steps");
    native("chmod")
        .arg("4755")
        .arg(&child)
        .run()
        .assert_success();
    let (probe, script) = (
        json!({"path": child, "symbol": "serve"}),
        format!("{} mkdir a serve mkdir b", child.display()),
    );
    let layers = "interposer,ebpf --user nobody";
    assert_eq!(
        mkdirs_after(
            &machine,
            probe,
            layers,
            &machine.dynamic("guard/wrapper"),
            &script
        ),
        1
    );
}

#[test]
fn a_second_program_is_reported_where_a_point_has_no_path() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let (program, policy) = (
        machine.dynamic("steps"),
        Policy::denying_after("serve", &["mkdir"]),
    );
    machine
        .launch(
            &policy,
            "--layers ebpf --action log",
            &program,
            "exec /bin/true",
        )
        .assert_success()
        .assert_stderr_has("another program was executed");
}

#[test]
fn a_copy_of_a_points_file_is_probed_too() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("steps");
    let copy = machine.scratch.path("copy");
    native("cp").arg(&program).arg(&copy).run().assert_success();
    let probe = json!({"path": copy, "symbol": "serve"});
    let policy = Policy::denying_after_probe(probe, &["mkdir"]);
    let options = "--layers ebpf --action kill";
    machine
        .launch(
            &policy,
            options,
            &program,
            "mkdir a serve mkdir b symlink c",
        )
        .assert_killed();
    assert!(machine.has("a") && !machine.scratch.path("c").is_symlink());
}

#[test]
fn a_process_whose_point_an_upgrade_took_away_is_killed() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("steps");
    let stripped = Source::new("programs/steps.c").flags(&["-static", "-O0", "-s"]);
    let upgrade = r#"cp --remove-destination "$1" "$0" && exec "$0" pause"#;
    let probe = json!({"path": program, "symbol": "serve"});
    let policy = Policy::denying_after_probe(probe, &["mkdir"]);
    let mut command = machine.run(&policy, "--layers ebpf --action kill -- sh -c");
    let outcome = command
        .arg(upgrade)
        .arg(&program)
        .arg(stripped.compile())
        .run();

    outcome.assert_killed().assert_stderr_has("does not define");
}

#[test]
fn a_running_process_outlives_the_upgrade_of_its_file() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("steps");
    let probe = json!({"path": program, "symbol": "serve"});
    let policy = Policy::denying_after_probe(probe, &["mkdir"]);
    // The sleep outlasts a review of the points' files, and each exec brings a search.
    let script = r#""$0" serve pause & until grep -q pausing out; do sleep 0.1; done
        chmod 700 "$0"; cp "$0" new; mv new "$0"; sleep 2; kill $!; wait $!; echo $? >&2"#;
    let mut command = machine.run(&policy, "--layers ebpf --action kill -- sh -c");
    let outcome = command
        .arg(format!("exec > out; {script}"))
        .arg(&program)
        .run();
    outcome.assert_success().assert_stderr_has("143\n");
}

#[test]
fn a_constructors_child_comes_under_the_guard() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let (program, policy) = (
        machine.dynamic("early_child"),
        Policy::everything_but(&["mkdir"]),
    );
    machine
        .launch(&policy, "--layers ebpf --action kill", &program, "fork")
        .assert_code(1);
    assert!(!machine.scratch.path("link").is_symlink());
    assert_eq!(machine.count(|line| line["syscall"] == "mkdir"), 1);
}

#[test]
fn an_address_inside_an_instruction_is_refused() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("steps");
    let policy = Policy::denying_after_probe(
        json!({"path": program, "symbol": "branch", "offset": 5}),
        &[],
    );
    let outcome = machine.launch(&policy, "--layers ebpf --action log", &program, "mkdir a");
    outcome
        .assert_code(125)
        .assert_stderr_has("middle of the instruction");
    assert!(!machine.has("a"));
}

#[test]
fn uprobes_and_detours_of_different_runs_leave_each_other_whole() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let (program, policy) = (
        machine.dynamic("steps"),
        Policy::denying_after("serve", &["mkdir"]),
    );
    let paused = |layers: &str| {
        let mut command = machine.run(&policy, &format!("--layers {layers} --action log --"));
        let running = command.arg(&program).arg("pause").start();
        running.await_stdout("pausing");
        running
    };
    let probed = paused("ebpf");
    let trial = policy.try_program(
        &["--layers", "interposer,seccomp"],
        &program,
        "mkdir a serve mkdir b",
    );
    assert!(
        !trial
            .assert_made("a")
            .assert_success()
            .stderr
            .contains("cannot")
    );
    probed.signal(libc::SIGKILL);
    probed.finish();

    let detoured = paused("interposer");
    let refused = machine.launch(&policy, "--layers ebpf --action log", &program, "mkdir c");
    refused
        .assert_code(125)
        .assert_stderr_has(&format!("in process {}", detoured.pid()));
    assert!(!machine.has("c"));
}
