//! The state follows threads, children and execs, also into pid namespaces and other users.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use syscomb_tests::*;

use crate::machine::{Machine, Stopper};

fn policy() -> Policy {
    Policy::denying_after("serve", &["mkdir"])
}

#[test]
fn each_thread_has_its_own_state_and_children_inherit_it() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("steps");
    let script = format!(
        "sleeper [ mkdir a ] thread [ serve ] mkdir b serve thread [ mkdir c ] fork [ mkdir d ] wake exec {} mkdir e",
        program.display()
    );
    machine
        .launch(&policy(), "--layers ebpf --action log", &program, &script)
        .assert_success();
    assert_eq!(machine.count(|line| line["state"] == "serve"), 3);
    assert_eq!(machine.count(|_| true), 3);
}

#[test]
fn an_exec_from_another_thread_than_the_leader_keeps_that_threads_state() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let script = format!("exec-from-thread {} mkdir a symlink b", steps().display());
    let outcome = machine.launch(
        &policy(),
        "--layers ebpf --action kill",
        &machine.statically("guard/tasks"),
        &script,
    );
    outcome.assert_killed();
    assert!(!machine.has("b") && (!machine.has("a") || machine.stopper == Stopper::Nothing));
    assert_eq!(
        machine.count(|line| line["state"] == "serve" && line["pid"] == line["tid"]),
        1
    );
}

#[test]
fn no_child_of_a_fork_storm_is_lost() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let forks = if in_guest() { 200 } else { 2000 };
    let program = machine.statically("guard/tasks");
    machine
        .launch(
            &policy(),
            "--layers ebpf --action log",
            &program,
            &format!("storm {forks}"),
        )
        .assert_success();
    assert_eq!(machine.count(|_| true), forks);
}

#[test]
fn a_flood_of_violations_is_counted_to_the_last() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let calls = if in_guest() { 20_000 } else { 500_000 };
    let program = machine.statically("guard/tasks");
    let outcome = machine.launch(
        &policy(),
        "--layers ebpf --action log",
        &program,
        &format!("flood {calls}"),
    );
    let mut words = outcome
        .assert_success()
        .stderr
        .rsplit_once("lost ")
        .map(|(_, rest)| rest.split(' '));
    let lost = words
        .as_mut()
        .map_or(0, |words| words.next().unwrap().parse().unwrap());
    assert_eq!(machine.count(|_| true) + lost, calls, "{outcome}");
    assert!(machine.log().len() < 20);
}

#[test]
fn tasks_are_named_as_in_syscombs_pid_namespace() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let Some(unshare) = tool("unshare") else {
        return;
    };
    let program = machine.dynamic("steps");
    let policy =
        Policy::denying_after_probe(json!({"path": program, "symbol": "serve"}), &["mkdir"]);
    let script = "pid serve mkdir a symlink b";

    // The program is the init of a namespace of its own, which ignores most signals.
    let inner = format!("--pid --fork {} {script}", program.display());
    machine
        .launch(&policy, "--layers ebpf --action kill", &unshare, &inner)
        .assert_stdout("pid 1\n");
    assert!(!machine.has("b"));
    assert_eq!(machine.count(|line| line["pid"].as_u64() > Some(2)), 1);

    let mut inside = native(&unshare);
    inside.current_dir(machine.scratch.root()).args([
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
    ]);
    // The shell is init, and outlives the collector by reading its pipe.
    let run = format!(
        "\"$0\" run --policy policy.json --layers ebpf --action log -- \"$1\" {script} 2>&1 | cat"
    );
    let outcome = inside.arg(run).arg(syscomb_path()).arg(&program).run();
    let pid = outcome
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("pid "))
        .unwrap();
    outcome.assert_stdout_has(&format!("(pid {pid}, thread {pid}, ebpf layer)"));
}

#[test]
fn a_setuid_program_keeps_its_privilege_and_its_policy() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("steps");
    let owner = |name| {
        fs::symlink_metadata(machine.scratch.path(name))
            .unwrap()
            .uid()
    };
    let as_nobody = |layers: &str, script| {
        machine.launch(
            &policy(),
            &format!("--layers {layers} --action kill --user nobody"),
            &program,
            script,
        )
    };
    as_nobody("ebpf", "symlink a serve mkdir x symlink y").assert_killed();
    as_nobody("interposer,ebpf", "symlink b serve mkdir z symlink y").assert_killed();
    assert_eq!([owner("a"), owner("b")], [65534; 2]);

    fs::set_permissions(&program, fs::Permissions::from_mode(0o4755)).unwrap();
    as_nobody("ebpf", "symlink c serve mkdir w symlink y").assert_killed();
    assert_eq!(owner("c"), 0);
    assert!(fs::symlink_metadata(machine.scratch.path("y")).is_err());

    let mut learn = machine.syscomb("learn --exact -o learned.json --layers ebpf --user nobody --");
    learn
        .arg(&program)
        .args(["symlink", "d"])
        .run()
        .assert_success();
    assert_eq!(owner("d"), 0);
    assert!(
        state_syscalls(&read_json(machine.scratch.path("learned.json")), "startup")
            .contains("symlink")
    );
}

#[test]
fn a_library_that_the_new_user_cannot_read_is_copied_or_stops_the_start() {
    let Some(machine) = Machine::outside_guest() else {
        return;
    };
    let private = Scratch::new();
    fs::set_permissions(private.root(), fs::Permissions::from_mode(0o700)).unwrap();
    native("cp")
        .arg(syscomb_path())
        .arg(library())
        .arg(private.root())
        .run()
        .assert_success();
    let policy = Policy::everything_but(&["mkdir"]).save(&machine.scratch);
    let run_with_copy_in = |place: &Scratch| {
        let mut run = native(private.path("syscomb"));
        run.env("SYSCOMB_LIBRARY_DIR", place.root());
        run.args(["run", "--user", "nobody", "--policy"]);
        Trial::of(run.arg(&policy).arg("--").arg(steps()), "mkdir a symlink b")
    };
    (run_with_copy_in(&private).assert_made(""))
        .assert_code(125)
        .assert_stderr_has("closed to other users");
    (run_with_copy_in(&Scratch::new()).assert_made("b")).assert_stdout_has("a: EPERM");
}
