//! The program keeps its identity, and syscomb's own statuses are as in `env`.
#![forbid(unsafe_code)]

use std::process::Command;

use syscomb_tests::*;

fn run(scratch: &Scratch) -> Command {
    enforce(&Policy::everything_but(&["mkdir"]).save(scratch), &[])
}

/// `run`, `learn` and `trace`, each up to its `--`.
fn launchers(scratch: &Scratch) -> [Command; 3] {
    let writing = |subcommand| {
        let mut command = syscomb();
        command.args([subcommand, "-o", &scratch.arg(subcommand), "--"]);
        command
    };
    [run(scratch), writing("learn"), writing("trace")]
}

#[test]
fn the_exit_status_is_the_programs() {
    let scratch = Scratch::new();
    for mut launcher in launchers(&scratch) {
        launcher.args(["sh", "-c", "exit 42"]).run().assert_code(42);
    }
}

#[test]
fn run_execs_in_place() {
    let scratch = Scratch::new();
    let running = run(&scratch).arg(steps()).args(["pid", "pause"]).start();
    running.await_stdout(&format!("pid {}\npausing\n", running.pid()));
    running.signal(libc::SIGUSR1);
    running.finish().assert_signal(libc::SIGUSR1);
}

#[test]
fn the_program_has_no_child_that_it_did_not_start() {
    let scratch = Scratch::new();
    let wait_for_any = format!("call {}", libc::SYS_wait4);
    let trial = Trial::of(run(&scratch).arg(steps()), &wait_for_any);
    trial.assert_stdout_has("ECHILD");
}

#[test]
fn a_missing_program_is_127_and_an_unusable_one_126() {
    let scratch = Scratch::new();
    let data = scratch.write("data", "not a program");
    for (program, code) in [("no-such-program".as_ref(), 127), (data.as_os_str(), 126)] {
        for mut launcher in launchers(&scratch) {
            let outcome = launcher.env("PATH", "/usr/bin").arg(program).run();
            outcome
                .assert_code(code)
                .assert_stderr_has(program.to_str().unwrap());
        }
    }
}

#[test]
fn arguments_arrive_unchanged() {
    let scratch = Scratch::new();
    for mut launcher in launchers(&scratch) {
        let script = "cat /proc/$$/cmdline; true";
        let outcome = launcher
            .args(["sh", "-c", script, "", "a b", "--", "-o"])
            .run();
        outcome.assert_stdout(&format!("sh\0-c\0{script}\0\0a b\0--\0-o\0"));
    }
}

#[test]
fn the_environment_is_the_callers() {
    let scratch = Scratch::new();
    let plugin = Source::new("programs/plugin.c").shared().compile();
    for preload in [None, Some(&plugin)] {
        let print = |launcher: &mut Command| {
            launcher.env_clear().env("A", "1").env("Z", "two words");
            launcher.envs(preload.map(|library| ("LD_PRELOAD", library)));
            // The second `env` shows that an exec adds nothing either.
            launcher.args(["/usr/bin/env", "/usr/bin/env"]).run()
        };
        let natively = print(&mut native("/usr/bin/env"));
        for mut launcher in launchers(&scratch) {
            print(&mut launcher).assert_stdout(&natively.stdout);
        }
    }
}

#[test]
fn no_descriptor_or_signal_setting_leaks_in() {
    let scratch = Scratch::new();
    for words in [
        "ls /proc/self/fd",
        "grep -E ^Sig(Blk|Ign) /proc/self/status",
    ] {
        let natively = Trial::of(&mut native("env"), words);
        for mut launcher in launchers(&scratch) {
            Trial::of(&mut launcher, words).assert_stdout(&natively.stdout);
        }
    }
}

#[test]
fn standard_input_reaches_the_program() {
    let scratch = Scratch::new();
    for mut launcher in launchers(&scratch) {
        let mut running = launcher.arg("cat").start();
        std::io::Write::write_all(running.stdin(), b"typed\n").unwrap();
        running.finish().assert_success().assert_stdout("typed\n");
    }
}

#[test]
fn a_program_built_with_address_sanitizer_runs() {
    let sanitized = Source::new("programs/steps.c").flags(&["-fsanitize=address"]);
    let policy = Policy::denying_after("serve", &["mkdir"]);
    policy.assert_lets_make("a", &sanitized.compile(), "mkdir a serve mkdir b");
}

#[test]
fn a_learned_policy_without_points_starts_where_code_cannot_be_written() {
    let scratch = Scratch::new();
    let [_, mut learn, _] = launchers(&scratch);
    Trial::of(learn.arg(steps()), "mkdir a").assert_success();

    let mut command = native(compile("programs/deny_write_execute.c"));
    command.arg(syscomb_path());
    command.args(["run", "--policy", &scratch.arg("learn"), "--"]);
    let trial = Trial::of(command.arg(steps()), "mkdir a symlink b");
    if trial.status.code() == Some(77) {
        return skip(trial.stderr.trim());
    }
    trial.assert_made("a").assert_success();
}

#[test]
fn a_thread_that_starts_before_the_library_stops_the_program() {
    let early = Source::new("programs/early_thread.c").shared();
    let early = early.flags(&["-Wl,-z,initfirst"]).compile();
    let flags = ["-Wl,--no-as-needed", early.to_str().unwrap()];
    let program = Source::new("programs/steps.c").flags(&flags).compile();
    Trial::of(run(&Scratch::new()).arg(program), "symlink a")
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("thread");
}
