//! Exec sheds nothing, and programs that the library can't enter are not let loose.
#![forbid(unsafe_code)]

use std::path::PathBuf;

use syscomb_tests::*;

fn policy() -> Policy {
    Policy::denying_after("serve", &["mkdir"])
}

/// Nothing in a dynamic program's second life is made by mkdir, but it does run.
#[track_caller]
fn assert_state_survives(preparation: &str) {
    let exec = format!("{preparation} exec {} mkdir a symlink b", steps().display());
    policy().assert_lets_make("a b", &steps(), &exec);
    policy().assert_lets_make("b", &steps(), &format!("serve {exec}"));

    let trial = policy().try_steps(&[], &format!("serve {exec}"));
    trial.assert_stderr_has("mkdir").assert_stderr_has("serve");
}

#[test]
fn exec_keeps_the_state() {
    assert_state_survives("");
}

#[test]
fn a_cleared_environment_sheds_nothing() {
    assert_state_survives("clearenv");
}

#[test]
fn closed_descriptors_shed_nothing() {
    assert_state_survives("closefrom 3");
    assert_state_survives("clearenv closefrom 0");
}

#[test]
fn a_dropped_uid_sheds_nothing() {
    if !is_root() {
        return runs_elsewhere("only root can drop its uid");
    }
    for file in [library(), steps()] {
        let mut probe = native(steps());
        probe
            .args(["nobody", "exec", "/usr/bin/test", "-r"])
            .arg(file);
        if !probe.run().status.success() {
            return skip("the build is not readable by other users");
        }
    }
    assert_state_survives("clearenv closefrom 3 nobody");
}

#[test]
fn exec_keeps_the_state_of_the_thread_that_calls_it() {
    let script = format!(
        "thread [ serve exec {} mkdir a symlink b ]",
        steps().display()
    );
    // The new program reads the closing bracket as the end of its steps.
    policy().assert_lets_make("b", &steps(), &script);
}

#[test]
fn a_program_cannot_ask_for_another_policy() {
    let scratch = Scratch::new();
    let lax = Policy::everything_but(&[]).save(&scratch);
    let script = format!(
        "serve exec /usr/bin/env SYSCOMB_ACTION=log SYSCOMB_POLICY={} LD_PRELOAD= {} mkdir a symlink b",
        lax.display(),
        steps().display()
    );
    policy().assert_lets_make("b", &steps(), &script);
}

#[test]
fn the_policy_file_is_not_needed_after_the_start() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    let mut command = enforce(&policy, &["--layers", "interposer"]);
    command.args(["sh", "-c", r#"rm "$0" && exec "$@""#]);
    let trial = Trial::of(command.arg(&policy).arg(steps()), "mkdir a symlink b");
    trial.assert_made("b").assert_success();
}

#[test]
fn a_static_program_goes_on_under_the_kernel_filter_where_no_interposer_runs() {
    let script = format!("serve exec {} mkdir a symlink b", static_steps().display());
    let trial = policy().try_steps(&["--layers", "seccomp"], &script);
    trial
        .assert_made("b")
        .assert_success()
        .assert_stderr_has("that takes the interposer layer");
}

#[test]
fn a_32_bit_first_program_is_refused() {
    for layers in LAYERS {
        let trial = policy().try_program(&["--layers", layers], &foreign(), "");
        trial
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has("not an x86-64 program");
    }
}

#[test]
fn a_later_32_bit_program_is_held_by_the_kernel_and_is_a_loss_in_the_log() {
    let (scratch, script) = (
        Scratch::new(),
        format!("serve exec {}", foreign().display()),
    );
    for (action, made) in [("log", "foreign"), ("kill", "")] {
        let log = scratch.arg(action);
        let trial = policy().try_steps(&["--action", action, "--log", &log], &script);
        trial.assert_made(made);
        let losses = Vec::from_iter(
            json_lines(log)
                .into_iter()
                .filter(|it| it["event"] == "loss"),
        );
        assert!(
            losses.len() == 1 && losses[0].to_string().contains("not an x86-64 program"),
            "{losses:?}"
        );
    }
    let alone = policy().try_steps(&["--layers", "interposer"], &script);
    alone.assert_made("").assert_stdout("exec: EPERM\n");
}

#[test]
fn an_exec_that_is_itself_a_point_is_followed() {
    let policy = Policy::seccomp([
        State::everything_but("startup", &[]).next(&[1]),
        State::everything_but("exec", &[]).at("execve").next(&[2]),
        State::everything_but("serve", &["mkdir"]).at("serve"),
    ]);
    let script = format!("exec {} mkdir a serve mkdir b", steps().display());
    policy.assert_lets_make("a", &steps(), &script);
}

#[test]
fn the_loader_as_a_command_sheds_nothing() {
    let script = format!(
        "serve exec /lib64/ld-linux-x86-64.so.2 {} mkdir a symlink b",
        static_steps().display()
    );
    let trial = policy().try_steps(&["--layers", "interposer"], &script);
    trial.assert_made("b").assert_stdout("a: EPERM\nb: ok\n");
}

#[test]
fn the_interposer_alone_refuses_an_exec_with_no_room_for_the_library() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    let mut command = enforce(&policy, &["--layers", "interposer"]);
    command.args(["sh", "-c", r#"ulimit -v 4000 && exec "$0" "$@""#]);
    Trial::of(command.arg(steps()), "mkdir a symlink b")
        .assert_made("")
        .assert_stderr_has("Operation not permitted")
        .assert_stderr_has("RLIMIT_AS");
}

#[test]
fn a_constructors_child_comes_under_the_policy() {
    let (program, policy) = (
        compile("programs/early_child.c"),
        Policy::everything_but(&["mkdir"]),
    );
    let spawn = |child: PathBuf| format!("spawn {} mkdir child symlink link", child.display());
    policy.assert_lets_make("link", &program, "fork");
    policy.assert_lets_make("link", &program, &spawn(steps()));
    for script in ["clone", &spawn(static_steps())] {
        let trial = policy.try_program(&[], &program, script);
        trial.assert_made("link").assert_success();
    }
    Trial::of(&mut native(&program), "fork").assert_made("child link");
}

#[test]
fn a_constructors_thread_starts_under_a_policy_that_creates_none() {
    let policy = Policy::everything_but(&["mkdir", "clone", "clone3", "fork", "vfork", "prctl"]);
    policy.assert_lets_make("link", &compile("programs/early_child.c"), "thread");
}

#[test]
fn a_helper_keeps_its_privilege_under_log_and_is_named_where_it_cannot() {
    if !is_root() {
        return runs_elsewhere("only root can make a file setgid to another group");
    }
    let scratch = Scratch::new();
    let helper = scratch.executable("helper", std::fs::read("/usr/bin/id").unwrap());
    std::os::unix::fs::chown(&helper, None, Some(4242)).unwrap();
    native("chmod")
        .arg("g+s")
        .arg(&helper)
        .run()
        .assert_success();
    let script = format!("exec {} -g", helper.display());
    if Trial::of(&mut native(steps()), &script).stdout != "4242\n" {
        return runs_elsewhere("the scratch directory does not honour setgid");
    }
    for (action, group) in [("log", "4242\n"), ("errno", "0\n")] {
        let trial = policy().try_steps(&["--action", action], &script);
        trial
            .assert_stdout(group)
            .assert_stderr_has("helper")
            .assert_stderr_has("no_new_privs");
    }
    let first = policy().try_program(&["--action", "log"], &helper, "-g");
    first.assert_stdout("0\n").assert_stderr_has("no_new_privs");
    let plain = policy().try_steps(&[], "serve exec /usr/bin/id -g");
    assert!(!plain.stderr.contains("no_new_privs"), "{}", *plain);
}

#[test]
fn sanitizers_start_and_keep_the_programs_options() {
    for sanitizer in ["address", "leak", "thread", "undefined"] {
        let source = Source::new("programs/sanitized.c");
        let program = source
            .flags(&[&format!("-fsanitize={sanitizer}")])
            .compile();
        for script in ["", "overrun"] {
            let natively = Trial::of(&mut native(&program), script);
            assert_eq!(
                natively.status.code() == Some(7),
                sanitizer == "address" && !script.is_empty()
            );
            let mut trace = syscomb();
            trace.args(["trace", "-o", "/dev/null", "--"]).arg(&program);
            let enforced = Policy::everything_but(&["mkdir"]).try_program(&[], &program, script);
            for trial in [Trial::of(&mut trace, script), enforced] {
                assert_eq!(trial.status, natively.status, "{sanitizer}: {}", *trial);
                trial.assert_stdout(&natively.stdout);
            }
        }
    }
}
