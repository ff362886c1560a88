//! The Dockerfile's entry point, and syscomb as pid 1.

use std::fs;

use syscomb_tests::*;

use crate::image::REDIS_ID;
use crate::runtime::Container;
use crate::{ITS_EFFECT, UNTRAINED};

const POLICY: &str = "etc/syscomb/redis.json";

fn instruction(name: &str) -> Vec<&'static str> {
    let mut lines = include_str!("../../../deploy/container/Dockerfile").lines();
    serde_json::from_str(lines.find_map(|line| line.strip_prefix(name)).unwrap()).unwrap()
}

/// Runs the words of `line` after the entry point's `run`, under a policy without `mkdir`.
fn without_mkdir(container: &Container, line: &str) -> Outcome {
    let policy = Policy::everything_but(&["mkdir"]);
    container.image.write(POLICY, policy.to_json());
    let mut words = instruction("ENTRYPOINT");
    words.pop();
    words.extend(line.split(' '));
    let outcome = container.start(&words).finish();
    assert!(!container.image.path("var/lib/redis/denied").exists());
    outcome
}

#[test]
fn redis_is_learned_and_then_held_as_pid_1() {
    for uid in [0, REDIS_ID] {
        let Some(mut container) = Container::new() else {
            return;
        };
        container.uid = uid;
        let serve = |entry_point: Vec<&str>| {
            let running = container.start(&[entry_point, instruction("CMD")].concat());
            running.await_stdout("Ready to accept connections");
            container.exec("redis-cli incr visits").assert_success();
            let info = container.exec("redis-cli info server");
            (running, info)
        };
        let learn = "syscomb learn -o redis.json --";
        let (running, _) = serve(learn.split(' ').collect());
        container.stop(running).assert_success();
        let learned = container.image.read("var/lib/redis/redis.json");
        container.image.write(POLICY, learned);

        let (running, info) = serve(instruction("ENTRYPOINT"));
        info.assert_stdout_has("process_id:1\r");
        container.exec("redis-cli get visits").assert_stdout("2\n");
        container.exec(UNTRAINED);
        assert!(!container.image.path(ITS_EFFECT).exists());
        // What the engine starts beside the entry point is not filtered.
        container.exec("mkdir beside").assert_success();
        (container.stop(running).assert_success())
            .assert_stdout_has("bye bye")
            .assert_stderr_has("denied mkdir in state \"serve\"");
    }
}

#[test]
fn pid_1_keeps_its_status_and_its_last_reports() {
    let Some(container) = Container::new() else {
        return;
    };
    let line = "--log log -- steps mkdir denied mkdir denied mkdir denied unknown";
    without_mkdir(&container, line).assert_code(99);
    let lines = json_lines(container.image.path("var/lib/redis/log"));
    let counts = lines.iter().map(|line| line["count"].as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), 3, "{lines:?}");
}

#[test]
fn the_action_kill_ends_pid_1() {
    let Some(container) = Container::new() else {
        return;
    };
    for layers in ["auto", "interposer", "seccomp"] {
        for script in ["mkdir denied pid", "thread [ mkdir denied ] pid"] {
            let line = format!("--action kill --layers {layers} -- steps {script}");
            let outcome = without_mkdir(&container, &line);
            outcome.assert_code(128 + libc::SIGSYS).assert_stdout("");
            assert_eq!(
                outcome.stderr.contains("mkdir"),
                layers != "seccomp",
                "{outcome}"
            );
        }
    }
}

#[test]
fn pid_1_does_not_wait_for_the_collector() {
    let Some(container) = Container::new() else {
        return;
    };
    let line = format!("-- steps call {}", libc::SYS_wait4);
    without_mkdir(&container, &line).assert_stdout_has("ECHILD");
}

#[test]
fn reports_need_no_writable_folder() {
    let Some(mut container) = Container::new() else {
        return;
    };
    for shm in ["size=64k", "ro"] {
        (container.shm, container.has_tmp) = (shm, false);
        without_mkdir(&container, "-- steps mkdir denied").assert_stderr_has("denied mkdir");
    }
}

#[test]
fn learn_as_pid_1_reaps_orphans_and_passes_the_status_on() {
    let Some(container) = Container::new() else {
        return;
    };
    let script =
        "orphan=$(sleep 0 & echo $!); while [ -e /proc/$orphan ]; do sleep 0.1; done; exit 7";
    let words = [
        "syscomb", "learn", "-o", "sh.json", "--", "sh", "-c", script,
    ];
    container.start(&words).finish().assert_code(7);
    assert!(fs::exists(container.image.path("var/lib/redis/sh.json")).unwrap());
}
