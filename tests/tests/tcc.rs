//! Syscalls in code that `tcc -run` compiles into memory.
#![forbid(unsafe_code)]

use std::process::Command;

use syscomb_tests::*;

/// Adds `tcc -run jit.c` to a command that runs other programs.
fn try_jit(launcher: &mut Command) -> Option<Trial> {
    launcher.arg(tool("tcc")?).arg("-run");
    Some(Trial::of(launcher.arg(source_path("programs/jit.c")), ""))
}

#[test]
fn natively_the_call_takes_effect() {
    let Some(trial) = try_jit(&mut native("env")) else {
        return;
    };
    trial
        .assert_made("compiled")
        .assert_stdout("site: 0f 05\nmkdir: 0\n");
}

#[test]
fn the_call_is_traced() {
    let scratch = Scratch::new();
    let trace = scratch.arg("trace");
    let Some(trial) = try_jit(syscomb().args(["trace", "--json", "-o", &trace, "--"])) else {
        return;
    };
    trial.assert_made("compiled").assert_success();

    let calls = json_lines(trace);
    let count = |name: &str| calls.iter().filter(|call| call["syscall"] == name).count();
    assert_eq!(count("mkdir"), 1);
    assert!(count("getpid") >= 100);
}

#[test]
fn the_call_is_denied() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    for layers in LAYERS {
        let Some(trial) = try_jit(&mut enforce(&policy, &["--layers", layers])) else {
            return;
        };
        trial.assert_made("").assert_stdout_has("mkdir: -1\n");
    }
}

fn deny_with_stats(page_zero: &str) -> Option<(Trial, Stats)> {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    let mut command = enforce(&policy, &["--layers", "interposer"]);
    command.env("SYSCOMB_STATS", scratch.path("stats"));
    let trial = try_jit(command.env("SYSCOMB_PAGE_ZERO", page_zero))?;
    trial.assert_made("").assert_stdout_has("mkdir: -1\n");
    Some((trial, read_stats(scratch.path("stats"))))
}

#[test]
fn without_page_zero_libc_is_detoured_and_compiled_code_stays_slow() {
    // Only root may be granted page zero, so anyone else must find this out unaided.
    let page_zero = if is_root() { "off" } else { "auto" };
    let Some((trial, stats)) = deny_with_stats(page_zero) else {
        return;
    };
    trial.assert_stdout_has("site: 0f 05\n");
    assert!(stats.sites_detoured > 0, "{stats:?}");
    assert!(stats.sites_left > 0, "{stats:?}");
    assert!(stats.slow_path_calls > 100, "{stats:?}");
    assert_eq!(stats.sites_call_rax, 0);
}

#[test]
fn with_page_zero_the_compiled_site_becomes_call_rax() {
    if !in_guest() {
        return runs_elsewhere("page zero is tested in the guest");
    }
    let Some((trial, stats)) = deny_with_stats("auto") else {
        return;
    };
    trial.assert_stdout_has("site: ff d0\n");
    assert!(stats.sites_call_rax > 1, "{stats:?}");
    assert!(stats.slow_path_calls < 100, "{stats:?}");
}
