//! Running processes, threads and users.

use std::io::Write;
use std::os::unix::process::CommandExt;

use syscomb_tests::*;

use crate::machine::{Machine, attached};

fn two_threads(machine: &Machine) -> (Running, u64) {
    let mut command = native(machine.dynamic("guard/tasks"));
    let target = command
        .current_dir(machine.scratch.root())
        .arg("two-threads")
        .start();
    target.await_stdout("\n");
    let tid = target
        .stdout()
        .trim()
        .strip_prefix("tid ")
        .unwrap()
        .parse()
        .unwrap();
    (target, tid)
}

#[test]
fn a_process_has_all_its_threads_and_a_thread_only_itself() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let policy = Policy::denying_after("serve", &["mkdir"]);
    for (flag, start, threads) in [
        ("--pid", "serve", 2),
        ("--tid", "1", 1),
        ("--pid", "startup", 0),
    ] {
        let (mut target, tid) = two_threads(&machine);
        let id = if flag == "--pid" {
            target.pid().into()
        } else {
            tid
        };
        let holder = attached(&mut machine.run(
            &policy,
            &format!("--action log {flag} {id} --start-state {start}"),
        ));
        target.stdin().write_all(b"\n").unwrap();
        target.finish().assert_success();
        holder.finish().assert_success();
        assert_eq!(machine.count(|_| true), threads);
        assert_eq!(machine.count(|line| line["tid"] == tid), threads.min(1));
    }
}

#[test]
fn a_user_has_its_running_and_its_later_tasks_and_no_others() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let uid = 3_000_000_000 + std::process::id();
    let program = machine.dynamic("guard/tasks");
    let as_user = |uid| {
        let mut command = native(&program);
        command
            .current_dir(machine.scratch.root())
            .uid(uid)
            .gid(uid)
            .arg("two-threads")
            .start()
    };
    let earlier = as_user(uid);
    earlier.await_stdout("\n");
    let holder = attached(&mut machine.run(
        &Policy::everything_but(&["mkdir"]),
        &format!("--action log --uid {uid}"),
    ));
    assert!(
        holder.stderr().contains("(2 threads)"),
        "{}",
        holder.stderr()
    );
    earlier.finish().assert_success();
    for uid in [uid, uid + 1] {
        as_user(uid).finish().assert_success();
    }
    holder.signal(libc::SIGTERM);
    holder.finish().assert_success();
    assert_eq!(machine.count(|_| true), 4);
    assert_eq!(machine.guards().len(), 0);
}

#[test]
fn bad_targets_are_refused() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let policy = Policy::everything_but(&[]);
    for (options, reason) in [
        ("--pid 4194305", "there is no process 4194305"),
        ("--uid 0", "init and syscomb itself"),
        ("--uid no-such-user", "no such user"),
        ("--pid 4194305 --layers interposer", "only the ebpf layer"),
        (
            "--pid 4194305 --start-state serve",
            "there is no state \"serve\"",
        ),
        ("--pid 4194305 --tid 4194305", "cannot be used with"),
        ("--start-state 0 -- true", "cannot be used with"),
    ] {
        machine
            .run(&policy, &format!("--action log {options}"))
            .run()
            .assert_code(125)
            .assert_stderr_has(reason);
    }
}

#[test]
fn a_running_redis_is_learned_logged_and_detached_unharmed() {
    let Some(machine) = Machine::outside_guest() else {
        return;
    };
    let Some(redis) = Redis::new() else { return };
    redis.serve(&mut native("env"), |pid| {
        redis.load(20);
        let learning = attached(&mut machine.syscomb(&format!("learn -o redis.json --pid {pid}")));
        redis.load(200);
        learning.signal(libc::SIGINT);
        learning.finish().assert_success();
        let learned = state_syscalls(&read_json(machine.scratch.path("redis.json")), "serve");
        assert!(
            learned.contains("accept4") && !learned.contains("bind"),
            "{learned:?}"
        );

        let logging = attached(&mut machine.syscomb(&format!(
            "run --policy redis.json --action log --log log --pid {pid}"
        )));
        redis.save_in_background();
        let row = machine.guards().remove(0);
        assert_eq!(row[1..3], ["log", "detects"]);
        machine
            .syscomb("detach")
            .arg(&row[0])
            .run()
            .assert_success();
        logging
            .finish()
            .assert_success()
            .assert_stderr_has("was detached");
        assert_eq!(
            machine.count(|line| line["syscall"] == "rename" && line["pid"] != pid),
            1
        );

        redis.load(200);
        redis.save_in_background();
        assert_eq!(redis.command("GET k7"), "v7");
    });
}
