//! A launched program finds itself started as it would natively.

use std::path::Path;
use std::process::Command;

use syscomb_tests::*;

use crate::{built, launched_builds};

/// What `programs/identity.c` prints behind `env -i`, and then of its own exec.
fn identity(launcher: &mut Command, program: &Path) -> String {
    let outcome = (launcher.args(["env", "-i", "A=1", "B="]).arg(program))
        .args(["one two", "", "again"])
        .run();
    assert_eq!(outcome.assert_success().stderr, "");
    assert!(outcome.stdout.contains("argument: other name"), "{outcome}");
    outcome.stdout
}

fn denying(calls: &[&str], scratch: &Scratch) -> Command {
    enforce(
        &Policy::everything_but(calls).save(scratch),
        &["--layers", "interposer,seccomp"],
    )
}

#[test]
fn as_a_later_program() {
    for &build in launched_builds() {
        let (program, scratch) = (built("programs/identity.c", build), Scratch::new());
        let natively = identity(&mut native("env"), &program);
        assert_eq!(
            identity(&mut denying(&["mkdir"], &scratch), &program),
            natively,
            "{build:?}"
        );
    }
}

#[test]
fn as_the_first_program() {
    for &build in launched_builds() {
        let (program, scratch) = (built("programs/identity.c", build), Scratch::new());
        let [natively, launched] =
            [native("env"), denying(&["mkdir"], &scratch)].map(|mut command| {
                let outcome = command
                    .env_clear()
                    .env("A", "1")
                    .arg(&program)
                    .arg("again")
                    .run();
                outcome.assert_success().stdout.clone()
            });
        assert_eq!(launched, natively, "{build:?}");
    }
}

/// The kernel then describes the launcher, which only the lines about its own view may show.
#[test]
fn where_the_state_cannot_have_the_kernel_rename_it() {
    let own_view = |text: String| {
        let lines = text.lines().filter(|line| !line.starts_with("kernel:"));
        Vec::from_iter(lines.map(str::to_owned))
    };
    let but_the_map =
        json!({"name": "prctl", "args": [{"index": 0, "op": "ne", "value": libc::PR_SET_MM}]});
    let policy = Policy::seccomp([State::everything_but("only", &["prctl"]).with(but_the_map)]);
    for &build in launched_builds() {
        let (program, scratch) = (built("programs/identity.c", build), Scratch::new());
        let mut run = enforce(&policy.save(&scratch), &["--layers", "interposer,seccomp"]);
        let [natively, launched] = [&mut native("env"), &mut run].map(|it| identity(it, &program));
        assert_ne!(launched, natively);
        assert_eq!(own_view(launched), own_view(natively), "{build:?}");
    }
}

#[test]
fn behind_as_many_scripts_as_the_kernel_runs() {
    let scratch = Scratch::new();
    let mut program = built("programs/identity.c", Build::Static);
    for (depth, option) in ["", " -x", "\t two  words ", " ", " 5"].iter().enumerate() {
        let line = format!("#!{}{option}\n", program.display());
        program = scratch.executable(&format!("script{depth}"), line);
        let natively = identity(&mut native("env"), &program);
        assert_eq!(
            identity(&mut denying(&["mkdir"], &scratch), &program),
            natively
        );
    }
}

#[test]
fn with_an_executable_stack() {
    let source = Source::new("programs/identity.c").build(Build::Static);
    let (program, scratch) = (
        source.flags(&["-Wl,-z,execstack"]).compile(),
        Scratch::new(),
    );
    assert!(identity(&mut denying(&["mkdir"], &scratch), &program).contains("stack: rwxp 1"));
}

#[test]
fn gdb_attaches_and_finds_the_programs_variables() {
    let Some(gdb) = tool("gdb") else { return };
    if !is_root() {
        return runs_elsewhere("Yama may keep another user from attaching");
    }
    for &build in launched_builds() {
        let scratch = Scratch::new();
        let running = denying(&["mkdir"], &scratch)
            .arg(crate::steps_as(build))
            .args(["serve", "pause"])
            .start();
        running.await_stdout("pausing");
        let mut attach = native(&gdb);
        attach.args(["-nx", "-batch", "-p", &running.pid().to_string()]);
        attach
            .args(["-ex", "print visits"])
            .run()
            .assert_stdout_has("$1 = 1");
    }
}

#[test]
fn gdb_runs_a_static_program_and_stops_at_its_function() {
    let Some(gdb) = tool("gdb") else { return };
    let scratch = Scratch::new();
    let mut command = denying(&["mkdir"], &scratch);
    command.arg(gdb).args([
        "-nx",
        "-batch",
        "-ex",
        "break serve",
        "-ex",
        "run",
        "-ex",
        "continue",
        "--args",
    ]);
    Trial::of(command.arg(static_steps()), "serve mkdir a symlink b")
        .assert_made("b")
        .assert_stdout_has("Breakpoint 1, serve ()");
}

#[test]
fn with_a_small_stack() {
    let scratch = Scratch::new();
    let mut command = crate::narrowing(&scratch);
    crate::assert_narrows(
        command
            .args(["sh", "-c", r#"ulimit -s 48 && exec "$0" "$@""#])
            .arg(static_steps()),
    );
}
