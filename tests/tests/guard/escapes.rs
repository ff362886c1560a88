//! Ways around the guard, none of which lets a denied call pass unnoticed.

use std::io::Write;

use syscomb_tests::*;

use crate::machine::{Machine, Stopper, attached, is_late};

const FOREIGN: &str = "int80 x32";
/// In the table's gap, past its end, negative, and past the x32 range.
const UNKNOWN: &str = "400 511 600 -1 2147483648";

/// Denying mkdir and nothing else, so that its number in another ABI is allowed in this one.
fn policy() -> Policy {
    Policy::denying_after("serve", &["mkdir"])
}

#[test]
fn a_launched_program_has_no_other_abi_and_no_unknown_numbers() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("guard/effects");
    if in_guest() {
        let natively = native(&program)
            .current_dir(machine.scratch.root())
            .args(["int80", "x32"])
            .run();
        natively.assert_stdout("int80 ok happened\nx32 ok happened\n");
    }
    for (action, fate) in machine.actions().iter().rev().zip(["killed", "EPERM"]) {
        let options = format!("--layers ebpf --action {action}");
        let outcome = machine.launch(
            &policy(),
            &options,
            &program,
            &format!("{FOREIGN} {UNKNOWN}"),
        );
        let unknown = String::from_iter(
            UNKNOWN
                .split(' ')
                .map(|number| format!("{number} ENOSYS none\n")),
        );
        outcome.assert_stdout(&format!("int80 {fate} none\nx32 {fate} none\n{unknown}"));
    }
}

#[test]
fn an_attached_program_is_killed_for_another_abi() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("guard/effects");
    for action in machine.actions() {
        let script = format!("wait {FOREIGN} {UNKNOWN}");
        let mut target = native(&program)
            .current_dir(machine.scratch.root())
            .args(script.split(' '))
            .start();
        target.await_stdout("waiting");
        let holder = attached(&mut machine.run(
            &policy(),
            &format!("--action {action} --pid {}", target.pid()),
        ));
        target.stdin().write_all(b"\n").unwrap();
        let outcome = target.finish();
        holder.finish().assert_success();

        for (kind, name) in [
            ("int80", "i386_syscall_39"),
            ("x32", "x32_syscall_1073741907"),
        ] {
            let happened = outcome.stdout.contains(&format!("{kind} killed happened"));
            assert!(
                happened || outcome.stdout.contains(&format!("{kind} killed none")),
                "{outcome}"
            );
            assert!(
                !happened || machine.stopper == Stopper::Nothing,
                "{outcome}"
            );
            assert_eq!(
                machine.count(|line| line["syscall"] == name && (is_late(line) || !happened)),
                1,
                "{:?}",
                machine.log()
            );
        }
        assert_eq!(
            outcome.stdout.matches("ENOSYS none").count(),
            5,
            "{outcome}"
        );
    }
}

#[test]
fn the_upper_half_of_the_number_hides_nothing() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let outcome = machine.launch(
        &policy(),
        "--layers ebpf --action kill",
        &machine.statically("guard/effects"),
        "high-bits",
    );
    outcome.assert_stdout_has(if machine.stopper == Stopper::Nothing {
        "killed"
    } else {
        "killed none"
    });
    assert_eq!(machine.count(|line| line["syscall"] == "mkdir"), 1);
}

/// `serve` may only go on; `drain`, which allows getppid, is reached from the start alone.
fn forked_policy() -> Policy {
    Policy::least_privilege([
        State::everything_but("startup", &[]).next(&[1, 2]),
        State::everything_but("serve", &["getppid"]).at("serve"),
        State::everything_but("drain", &[]).at("drain"),
    ])
}

#[test]
fn a_forged_transition_gains_nothing() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("guard/verdicts");
    // Reaching a point without an edge, and announcing another state, the start, or no state at all.
    for (layers, paths) in [
        ("ebpf", &["d", "sd"][..]),
        ("interposer,ebpf", &["d", "s2", "s0", "s9"]),
    ] {
        let line = |path: &&str| format!("{path} {} 0 0 0 0 0 0\n", libc::SYS_getppid);
        machine
            .scratch
            .write("script", String::from_iter(paths.iter().map(line)));
        let script = if layers == "ebpf" {
            "script"
        } else {
            "script evade"
        };
        let forgeries = paths.len() - 1;
        for action in machine.actions() {
            let outcome = machine.launch(
                &forked_policy(),
                &format!("--layers {layers} --action {action}"),
                &program,
                script,
            );
            let is_refused = *action == "errno" && machine.stopper == Stopper::Kprobes;
            outcome.assert_stdout(&format!(
                "ok\n{}",
                if is_refused { "EPERM\n" } else { "killed\n" }.repeat(forgeries)
            ));
            assert_eq!(
                machine.count(|line| line["event"] == "transition" && line["state"] == "serve"),
                forgeries as u64
            );
        }
    }
}

#[test]
fn a_skipped_kprobe_ends_the_process() {
    let Some(machine) = Machine::with(Stopper::Kprobes) else {
        return;
    };
    if !in_guest() || !machine.is_fully_preemptible() {
        return runs_elsewhere("this needs the guest with full preemption");
    }
    let (policy, program) = (
        Policy::denying_after("serve", &["lseek"]),
        machine.statically("guard/probes"),
    );
    for action in machine.actions() {
        let outcome = machine.launch(
            &policy,
            &format!("--layers ebpf --action {action}"),
            &program,
            "skip 40",
        );
        outcome.assert_success().assert_stderr_has("preempt=full");
        let times = |line: &str| outcome.stdout.matches(line).count() as u64;
        let stopped = times(if *action == "errno" {
            "EPERM none"
        } else {
            "killed none"
        });
        assert!(
            times("killed happened") > 0,
            "no probe was skipped, so nothing was tested: {outcome}"
        );
        assert_eq!(times("killed happened") + stopped, 40, "{outcome}");
        assert_eq!(machine.count(is_late), times("killed happened"));
    }
}
