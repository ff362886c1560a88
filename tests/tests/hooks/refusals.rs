//! A program never runs without the hook that was asked for.

use std::path::Path;

use syscomb_tests::*;

use crate::hooked;
use crate::interface::scripted;

#[track_caller]
fn assert_refused(trial: &Trial, words: &str) {
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has(words);
}

#[test]
fn a_file_that_is_no_hook() {
    let scratch = Scratch::new();
    let plugin = Source::new("programs/plugin.c").shared().compile();
    let text = scratch.write("hook.c", "int syscomb_hook();\n".repeat(10));
    let cases = [
        (Path::new("missing.so"), "No such file"),
        (scratch.root(), "Is a directory"),
        (&text, "invalid ELF header"),
        (&plugin, "exports no function named syscomb_hook"),
    ];
    for (hook, words) in cases {
        assert_refused(&Trial::of(&mut hooked(hook, steps()), "mkdir a"), words);
        let options = ["--hook", hook.to_str().unwrap()];
        let trial = Policy::everything_but(&[]).try_steps(&options, "mkdir a");
        assert_refused(&trial, words);
    }
}

#[test]
fn a_hook_that_refuses_to_start() {
    let trial = Trial::of(
        hooked(&scripted(), steps()).env("HOOK", "refuse"),
        "mkdir a",
    );
    assert_refused(&trial, "syscomb_hook_init returned 7");
}

#[test]
fn a_hook_that_is_gone_at_the_next_exec() {
    let scratch = Scratch::new();
    let hook = scratch.write("hook.so", std::fs::read(scripted()).unwrap());
    let mut shell = hooked(&hook, "sh");
    shell.args(["-c", "rm $SYSCOMB_HOOK; exec mkdir a"]);
    assert_refused(&Trial::of(&mut shell, ""), "cannot load the hook");
}

#[test]
fn layers_and_programs_without_the_interposer() {
    let (policy, hook) = (Policy::everything_but(&[]), scripted());
    let hook = hook.to_str().unwrap();
    for layers in ["seccomp", "ebpf"] {
        let trial = policy.try_steps(&["--hook", hook, "--layers", layers], "mkdir a");
        assert_refused(&trial, "a hook runs in the interposer layer");
    }
    let program = Source::new("programs/hooks/reader.c").flags(&["-static"]);
    let trial = policy.try_program(&["--hook", hook], &program.compile(), "");
    assert_refused(&trial, "a hook needs glibc's dynamic loader");
}

#[test]
fn a_crash_is_laid_at_the_hooks_door() {
    let trial = Trial::of(hooked(&scripted(), steps()).env("HOOK", "crash"), "mkdir a");
    trial.assert_made("").assert_signal(libc::SIGSEGV);
    trial.assert_stderr_has("the hook has crashed");
}

#[test]
fn the_program_never_catches_the_hooks_exception() {
    let source = "programs/hooks/catching.cc";
    let outcome = hooked(&compile_hook(source), compile(source)).run();
    outcome.assert_signal(libc::SIGABRT);
    outcome.assert_stderr_has("the hook's own trouble");
}
