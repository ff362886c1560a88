//! States, running tasks and cgroups.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;

use syscomb_tests::*;

use super::{path_of, with_event};
use crate::machine::{Machine, Stopper, attached};

/// Each directory that was to be made, with the state and the outcome.
fn directories(machine: &Machine) -> Vec<String> {
    let in_short = |line: &Value| {
        let name = path_of(line).rsplit('/').next().unwrap();
        format!("{name} {} {}", line["state"], line["outcome"]).replace('"', "")
    };
    Vec::from_iter(with_event(&machine.record_without_loss(), "created").map(in_short))
}

#[test]
fn operations_carry_their_threads_state() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    machine.dynamic("steps");
    let policy = Policy::denying_after("serve", &["mkdir"]).save(&machine.scratch);
    let audit = |options: &str, script: &str| {
        let mut command = machine.audit(&format!("--log log {options} --policy"));
        let command = command.arg(&policy).args(["--", "./steps"]);
        command.args(script.split(' ')).run().assert_success();
        directories(&machine)
    };
    let script = "mkdir a thread [ serve mkdir b ] mkdir c";
    let expected = ["a startup ok", "b serve denied", "c startup ok"];
    assert_eq!(audit("--layers ebpf --action errno", script), expected);
    assert_eq!(machine.count(|line| line["syscall"] == "mkdir"), 1);
    assert!(machine.has("c") && !machine.has("b"));
    // The interposer answers for the second, so the kernel never sees it.
    assert_eq!(
        audit("--action errno", "mkdir d thread [ serve mkdir e ] mkdir f"),
        ["d startup ok", "e serve denied", "f startup ok"]
    );
    assert!(!machine.has("e"));
}

#[test]
fn a_running_process_and_a_users_later_tasks() {
    let Some(machine) = Machine::auditing() else {
        return;
    };
    let mut command = native(machine.dynamic("guard/tasks"));
    command
        .current_dir(machine.scratch.root())
        .arg("two-threads");
    let mut target = command.start();
    target.await_stdout("\n");
    let audit = attached(&mut machine.audit(&format!("--pid {}", target.pid())));
    target.stdin().write_all(b"\n").unwrap();
    target.finish().assert_success();
    audit.finish().assert_success();
    assert_eq!(directories(&machine).len(), 2);

    let uid = 3_000_000_000 + std::process::id();
    let audit = attached(&mut machine.audit(&format!("--uid {uid}")));
    for uid in [uid, uid + 1] {
        command.uid(uid).gid(uid).start().finish().assert_success();
    }
    audit.signal(libc::SIGINT);
    audit.finish().assert_success();
    assert_eq!(directories(&machine).len(), 2);
}

/// With a child called `inner`. It is removed with the test, unless a process is left in it.
fn cgroup() -> tempfile::TempDir {
    let cgroup = tempfile::tempdir_in("/sys/fs/cgroup").unwrap();
    fs::create_dir(cgroup.path().join("inner")).unwrap();
    cgroup
}

#[test]
fn a_cgroup_has_what_is_done_inside_it_and_nothing_else() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let cgroup = cgroup();
    let path = cgroup.path().to_str().unwrap();
    machine.statically("workload");
    machine.dynamic("steps");
    let script = format!(
        "./steps mkdir before; ./workload connections 3
         echo 0 >{path}/cgroup.procs; ./steps mkdir inside serve mkdir served
         echo 0 >{path}/inner/cgroup.procs; ./steps mkdir beneath; ./workload connections 2
         echo 0 >{path}/../cgroup.procs; ./steps mkdir after; ./workload connections 3"
    );
    let policy = Policy::denying_after_probe(
        json!({"path": machine.scratch.path("steps"), "symbol": "serve"}),
        &[],
    );
    let mut command = machine.audit(&format!("--cgroup {path} --policy"));
    command.arg(policy.save(&machine.scratch));
    command
        .args(["--", "sh", "-ec", &script])
        .run()
        .assert_success();

    let expected = ["inside startup ok", "served serve ok", "beneath startup ok"];
    assert_eq!(directories(&machine), expected);
    let record = machine.record();
    let counts = [
        "executed",
        "spawned",
        "exited",
        "bound",
        "connected",
        "accepted",
    ];
    assert_eq!(
        counts.map(|event| with_event(&record, event).count()),
        [3, 3, 3, 1, 2, 2]
    );
    let filtering = record[0]["filtering"].as_str().unwrap();
    // The small kernel has no CONFIG_CGROUP_BPF, which tries the other way.
    let attached = if machine.stopper == Stopper::Kprobes && in_guest() {
        0
    } else {
        9
    };
    assert!(
        filtering.starts_with(&format!("{attached} of the 9 hooks")),
        "{filtering}"
    );
    fs::remove_dir(cgroup.path().join("inner")).unwrap();
    fs::remove_dir(path).unwrap();
}

#[test]
fn a_cgroup_alone_is_watched_until_the_time_is_up_or_it_is_removed() {
    let Some(machine) = Machine::auditing() else {
        return;
    };
    let cgroup = cgroup();
    let inner = cgroup.path().join("inner");
    let watch = format!("--cgroup {}", inner.display());
    let mut resident = native("sh");
    resident.current_dir(machine.scratch.root());
    let mut resident = resident.args(["-c", "read line; : >inside"]).start();
    fs::write(inner.join("cgroup.procs"), resident.pid().to_string()).unwrap();

    let audit = attached(&mut machine.audit(&watch));
    machine.scratch.write("outside", "");
    resident.stdin().write_all(b"\n").unwrap();
    resident.finish().assert_success();
    fs::remove_dir(&inner).unwrap();
    audit.finish().assert_success();
    assert_eq!(machine.story(), ["opened ~/inside created", "exited 0"]);

    let briefly = format!("--duration 1 --cgroup {}", cgroup.path().display());
    machine.audit(&briefly).run().assert_success();
    assert_eq!(machine.record().len(), 2);
    fs::remove_dir(cgroup.path()).unwrap();
    for (options, reason) in [
        (watch.as_str(), "No such file"),
        ("--cgroup /tmp", "not a directory of a cgroup2 file system"),
        ("--cgroup /sys/fs/cgroup --pid 1", "cannot be used with"),
        (
            "--cgroup /sys/fs/cgroup --layers interposer",
            "only the ebpf layer",
        ),
    ] {
        machine
            .audit(options)
            .run()
            .assert_code(125)
            .assert_stderr_has(reason);
    }
}
