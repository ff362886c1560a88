//! Pins, `status` and `detach`: a guard outlives syscomb, but not its last task.

use std::fs;
use std::io::Write;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use syscomb_tests::*;

use crate::machine::{Machine, Stopper, attached};

const PINS: &str = "/sys/fs/bpf";

/// Mounts a fresh file system on the pins' place, for this test's thread and its children alone.
fn mount_privately(kind: &str) {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
    mount(Some(kind), PINS, Some(kind), MsFlags::empty(), NONE).unwrap();
}

fn pinned_guards() -> usize {
    let entries = fs::read_dir(PINS).unwrap().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("syscomb-"))
        .count()
}

fn start_waiting(machine: &Machine) -> Running {
    let mut command = machine.run(
        &Policy::denying_after("serve", &["mkdir"]),
        "--layers ebpf --action kill --",
    );
    let running = command
        .arg(machine.statically("guard/effects"))
        .args(["wait", "mkdir"])
        .start();
    running.await_stdout("waiting");
    running
}

fn go_on(mut running: Running) -> Outcome {
    running.stdin().write_all(b"\n").unwrap();
    running.finish()
}

fn assert_was_held(machine: &Machine, outcome: &Outcome) {
    outcome.assert_stdout_has(if machine.stopper == Stopper::Nothing {
        "mkdir killed"
    } else {
        "mkdir killed none"
    });
}

#[test]
fn killing_syscomb_changes_nothing() {
    let Some(machine) = Machine::get() else {
        return;
    };
    mount_privately("bpf");
    let running = start_waiting(&machine);
    kill(machine.identify().1, Signal::SIGKILL).unwrap();
    eventually("the holder is gone", || machine.guards()[0][6] == "gone");
    assert_eq!(machine.guards()[0][1], "kill");
    assert_eq!(machine.guards()[0][3..6], ["1", "0", "yes"]);
    assert_was_held(&machine, &go_on(running));

    // With no holder to tidy up, the next command does.
    assert_eq!(pinned_guards(), 1);
    assert_eq!((machine.guards().len(), pinned_guards()), (0, 0));
}

#[test]
fn nothing_is_left_after_the_last_task() {
    let Some(machine) = Machine::get() else {
        return;
    };
    mount_privately("bpf");
    let running = start_waiting(&machine);
    let (_, holder) = machine.identify();
    let descriptors = fs::read_dir(format!("/proc/{}/fd", running.pid())).unwrap();
    let targets = Vec::from_iter(
        descriptors
            .flatten()
            .map(|entry| fs::read_link(entry.path()).unwrap()),
    );
    assert!(!format!("{targets:?}").contains("bpf"), "{targets:?}");
    assert_eq!(pinned_guards(), 1);
    assert_was_held(&machine, &go_on(running));
    assert_eq!(pinned_guards(), 0);
    eventually("the holder has ended", || {
        fs::read_link(format!("/proc/{holder}/exe")).is_err()
    });
    eventually("the kernel has let go", || machine.guards().is_empty());

    let mut unwritable = machine
        .syscomb("run --layers ebpf --action kill --policy policy.json --log no/such/log -- true");
    unwritable.run().assert_code(125);
    assert_eq!(pinned_guards(), 0);
}

#[test]
fn the_policy_maps_are_frozen() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let running = start_waiting(&machine);
    let maps = machine
        .holders_descriptors()
        .into_iter()
        .filter(|facts| facts.contains("map_type:"));
    let (frozen, open): (Vec<_>, Vec<_>) = maps.partition(|facts| facts.contains("frozen:\t1"));
    let is_ring_or_label = |facts: &String| {
        facts.contains("map_type:\t27\n") || facts.contains("value_size:\t16384\n")
    };
    assert!(
        frozen.len() >= 7 && open.iter().all(is_ring_or_label),
        "{open:?}"
    );
    go_on(running);
}

#[test]
fn detach_ends_a_guard_with_or_without_pins_and_holder() {
    let Some(machine) = Machine::get() else {
        return;
    };
    for (file_system, has_holder) in [("tmpfs", true), ("bpf", true), ("bpf", false)] {
        mount_privately(file_system);
        let running = start_waiting(&machine);
        assert_eq!(
            running
                .stderr()
                .contains("ends with the process that holds it"),
            file_system == "tmpfs"
        );
        let (id, holder) = machine.identify();
        if !has_holder {
            kill(holder, Signal::SIGKILL).unwrap();
        }
        machine.syscomb("detach").arg(&id).run().assert_success();
        assert_eq!((machine.guards().len(), pinned_guards()), (0, 0));
        go_on(running).assert_stdout_has("mkdir ok happened");
        machine
            .syscomb("detach")
            .arg(&id)
            .run()
            .assert_code(125)
            .assert_stderr_has("there is no guard");
    }
}

#[test]
fn an_attached_guard_that_enforces_outlives_ctrl_c() {
    let Some(machine) = Machine::get() else {
        return;
    };
    mount_privately("bpf");
    let mut target = native(machine.statically("guard/effects"));
    let target = target
        .current_dir(machine.scratch.root())
        .args(["wait", "mkdir"])
        .start();
    target.await_stdout("waiting");
    let options = format!("--action kill --pid {}", target.pid());
    let holder = attached(&mut machine.run(&Policy::denying_after("serve", &["mkdir"]), &options));
    holder.signal(libc::SIGINT);
    holder
        .finish()
        .assert_success()
        .assert_stderr_has("stays in force");
    assert_was_held(&machine, &go_on(target));
    assert_eq!(machine.guards().len(), 0);
}

#[test]
fn a_process_that_keeps_being_refused_survives_the_end_of_its_guard() {
    let Some(machine) = Machine::with(Stopper::SecurityHooks) else {
        return;
    };
    for file_system in ["bpf", "tmpfs"] {
        mount_privately(file_system);
        let mut target = native(machine.statically("guard/tasks"));
        let target = target
            .current_dir(machine.scratch.root())
            .arg("insist")
            .start();
        let policy = Policy::everything_but(&["mkdir"]);
        let holder = attached(&mut machine.run(&policy, &format!("--pid {}", target.pid())));
        target.await_stdout("refused");
        match file_system {
            "bpf" => {
                _ = machine
                    .syscomb("detach")
                    .arg(machine.identify().0)
                    .run()
                    .assert_success()
            }
            _ => holder.signal(libc::SIGTERM),
        }
        holder.finish().assert_success();
        target.finish().assert_success();
    }
}
