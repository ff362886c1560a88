//! Learning in the kernel, and policies that cross between the layers.

use std::process::Command;

use syscomb_tests::*;

use crate::machine::{Machine, attached};

#[test]
fn both_layers_learn_the_same_from_the_entry_point() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("steps");
    let learn = |layers: &str| {
        let mut command = machine.syscomb(&format!(
            "learn --exact -o {layers}.json --layers {layers} --state serve=serve --"
        ));
        command
            .arg(&program)
            .args(["mkdir", layers, "serve", "fork", "[", "getpgrp", "]"])
            .run()
            .assert_success();
        read_json(machine.scratch.path(&format!("{layers}.json")))["states"].clone()
    };
    let in_kernel = learn("ebpf");
    assert_eq!(in_kernel, learn("interposer"));
    assert_eq!(in_kernel[1]["probe"]["path"], json!(program));
    assert!(
        !in_kernel.to_string().contains("arch_prctl"),
        "the loader's calls were learned: {in_kernel}"
    );
}

#[test]
fn a_policy_learned_under_one_layer_runs_under_the_other() {
    let Some(machine) = Machine::outside_guest() else {
        return;
    };
    for (learning, enforcing, strategy) in [
        ("ebpf", "interposer,seccomp", "seccomp"),
        ("interposer,seccomp", "ebpf", "least-privilege"),
        ("ebpf", "interposer,seccomp,ebpf", "least-privilege"),
    ] {
        let Some(redis) = Redis::new() else { return };
        let exercise = |_| {
            redis.load(200);
            redis.save_in_background();
        };
        let states = "--state listen=syscall:listen --state serve=syscall:accept4";
        let learn =
            format!("learn -o redis.json --layers {learning} --strategy {strategy} {states} --");
        redis.serve(&mut machine.syscomb(&learn), exercise);
        let run =
            format!("run --policy redis.json --layers {enforcing} --action kill --log log --");
        redis.serve(&mut machine.syscomb(&run), exercise);
        assert_eq!(machine.log(), [] as [Value; 0]);
    }
}

#[test]
fn a_static_go_server_is_learned_and_held() {
    let Some(machine) = Machine::outside_guest() else {
        return;
    };
    let Some(go) = tool("go") else { return };
    let server = machine.scratch.path("server");
    compile_go(&go, "runtimes/go-server", false, &server);

    let address = free_address();
    let serve = |command: &mut Command| {
        let running = command.arg(&server).arg(address.to_string()).start();
        running.await_stdout("ready");
        (0..50).for_each(|_| assert_eq!(http(address, "GET", "/").1, "hello"));
        running
    };
    // Go moves goroutines between threads, so its phases are not a thread's: one state holds it.
    let learning = serve(&mut machine.syscomb("learn --exact -o go.json --layers ebpf --"));
    learning.signal(libc::SIGTERM);
    learning
        .finish()
        .assert_success()
        .assert_stdout_has("stopped");
    let learned = state_syscalls(&read_json(machine.scratch.path("go.json")), "startup");
    assert!(
        ["arch_prctl", "bind", "accept4"]
            .iter()
            .all(|call| learned.contains(*call)),
        "{learned:?}"
    );
    assert!(!learned.contains("execve") && !learned.contains("mkdirat"));

    let logging =
        serve(&mut machine.syscomb("run --policy go.json --layers ebpf --action log --log log --"));
    http(address, "GET", "/?mkdir=made");
    logging.signal(libc::SIGTERM);
    logging.finish().assert_success();
    assert_eq!(machine.count(|line| line["syscall"] == "mkdirat"), 1);
}

#[test]
fn ending_a_learning_run_stops_a_launched_program_but_not_an_attached_one() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("steps");
    let calls = || state_syscalls(&read_json(machine.scratch.path("learned.json")), "startup");
    let mut timed = machine.syscomb("learn --exact -o learned.json --layers ebpf --duration 2 --");
    timed.arg(&program).arg("pause").run().assert_success();
    assert!(calls().contains("pause"));

    let script =
        "trap 'mkdir cleanup; exit' TERM; trap '' INT; echo ready; while :; do sleep 0.1; done";
    let mut interrupted = machine.syscomb("learn --exact -o learned.json --layers ebpf --");
    let launched = interrupted
        .arg(machine.own("/bin/sh".as_ref()))
        .args(["-c", script])
        .start();
    launched.await_stdout("ready");
    launched.signal(libc::SIGINT);
    launched.finish().assert_success();
    assert!(machine.has("cleanup") && calls().contains("mkdir"));

    let target = native("sh")
        .args(["-c", "while :; do sleep 0.1; done"])
        .start();
    attached(&mut machine.syscomb(&format!(
        "learn --exact -o learned.json --duration 3 --pid {}",
        target.pid()
    )))
    .finish()
    .assert_success();
    assert!(calls().contains("execve") && !target.has_exited());
}
