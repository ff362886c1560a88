//! Real runtimes are learned, and then give their native output under `kill`.
#![forbid(unsafe_code)]

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use syscomb_tests::*;

const TRAINING_RUNS: usize = 2;

/// Runs in a fresh directory, with an environment that hides the caller's tools.
fn output_of(command: &mut Command) -> String {
    let scratch = Scratch::new();
    command.current_dir(scratch.root());
    command
        .env("HOME", scratch.root())
        .env("PATH", "/usr/bin:/bin");
    let outcome = command.run_within(Duration::from_secs(300));
    outcome.assert_success();
    outcome.stdout
}

fn learn_then_enforce(program: &Path, arguments: &[&dyn AsRef<OsStr>]) {
    let learning = Learning::new();
    let expected = output_of(native(program).args(arguments));
    assert!(!expected.is_empty());

    for _ in 0..TRAINING_RUNS {
        let mut learn = learning.learn(&["--append"]);
        assert_eq!(output_of(learn.arg(program).args(arguments)), expected);
    }

    let (scratch, policy) = (&learning.scratch, learning.path());
    for run in 0..if full_length() { 20 } else { 2 } {
        let (log, stats) = (format!("log-{run}"), scratch.path(&format!("stats-{run}")));
        let mut command = enforce(&policy, &["--action", "kill", "--log", &scratch.arg(&log)]);
        command.arg(program).args(arguments);
        assert_eq!(output_of(command.env("SYSCOMB_STATS", &stats)), expected);
        // A runtime may survive the death of a helper process.
        assert_eq!(scratch.read(&log), "");
        let stats = read_stats(stats);
        assert!(stats.sites_detoured + stats.sites_call_rax > 0, "{stats:?}");
    }
}

#[test]
fn go_with_cgo_preemption_and_children() {
    let Some(go) = tool("go") else { return };
    let scratch = Scratch::new();
    let program = scratch.path("runtimes");
    compile_go(&go, "runtimes/go", true, &program);
    learn_then_enforce(&program, &[]);
}

#[test]
fn node_with_workers_and_children() {
    let Some(node) = tool("node") else { return };
    let script = source_path("runtimes/workers.js");
    learn_then_enforce(&node, &[&script]);
}

#[test]
fn java_with_threads_and_collections() {
    let (Some(java), Some(javac)) = (tool("java"), tool("javac")) else {
        return;
    };
    let classes = Scratch::new();
    let mut build = native(javac);
    build
        .args(["-Xlint:all", "-Werror", "-d"])
        .arg(classes.root());
    output_of(build.arg(source_path("runtimes/Threads.java")));
    // With performance data, a JVM's calls depend on what others left in /tmp.
    let arguments: [&dyn AsRef<OsStr>; _] = [
        &"-XX:-UsePerfData",
        &"-XX:+UseG1GC",
        &"-Xmx64m",
        &"-cp",
        &classes.root(),
        &"Threads",
    ];
    learn_then_enforce(&java, &arguments);
}

#[test]
fn python_with_multiprocessing() {
    let Some(python) = tool("python3") else {
        return;
    };
    let script = source_path("runtimes/pools.py");
    learn_then_enforce(&python, &[&"-B", &script]);
}

#[test]
fn a_shell_pipeline() {
    let script = source_path("runtimes/pipeline.sh");
    learn_then_enforce(Path::new("/bin/sh"), &[&script]);
}

#[test]
fn make_driving_gcc() {
    let Some(make) = tool("make") else { return };
    let makefile = source_path("runtimes/make/Makefile");
    learn_then_enforce(&make, &[&"-s", &"-j2", &"-f", &makefile]);
}

#[test]
fn git_from_init_to_clone() {
    if tool("git").is_some() {
        let script = source_path("runtimes/repository.sh");
        learn_then_enforce(Path::new("/bin/sh"), &[&script]);
    }
}
