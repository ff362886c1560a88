//! The seccomp layer holds against code that evades the interposer.
#![forbid(unsafe_code)]

use syscomb_tests::*;

fn attempt(denied: &[&str], options: &[&str], way: &str) -> Trial {
    let program = compile("programs/bypass.c");
    Policy::denying_after("serve", denied).try_program(options, &program, way)
}

/// The same attempt succeeds against the interposer alone, so the refusal is the kernel's.
#[track_caller]
fn assert_only_seccomp_stops(way: &str) {
    let unguarded = attempt(&["mkdir"], &["--layers", "interposer"], way);
    unguarded.assert_made("escaped").assert_success();

    let refused = attempt(&["mkdir"], &[], way);
    refused.assert_made("").assert_stdout_has("mkdir: -1\n");
    let killed = attempt(&["mkdir"], &["--action", "kill"], way);
    killed
        .assert_made("")
        .assert_stdout_has("trying")
        .assert_killed();
}

#[test]
fn switching_dispatch_off() {
    assert_only_seccomp_stops("sud-off syscall");
}

#[test]
fn jumping_to_the_gates_syscall() {
    assert_only_seccomp_stops("gate");
}

#[test]
fn the_runtime_list_does_not_let_dispatch_be_switched_off() {
    let trial = attempt(&["mkdir", "prctl"], &[], "sud-off syscall");
    trial
        .assert_made("")
        .assert_stdout("sud-off: -1\ntrying\nmkdir: -1\n");
}

/// Another ABI's mkdir never runs, even where the policy allows mkdir and its number.
#[track_caller]
fn assert_foreign_abi_is_closed(way: &str, behind_the_interposer: &[&str]) {
    let natively = Trial::of(&mut native(compile("programs/bypass.c")), way);
    if !natively.stdout.contains("mkdir: 0") && !in_guest() {
        return runs_elsewhere(&format!("this kernel has no {way}; the guest's has"));
    }
    natively.assert_made("escaped");

    let direct = LAYERS.map(|layers| (layers, way));
    let indirect = behind_the_interposer.iter().map(|&way| ("auto", way));
    for (layers, way) in direct.into_iter().chain(indirect) {
        for action in ["errno", "kill"] {
            let trial = attempt(&[], &["--layers", layers, "--action", action], way);
            trial.assert_made("").assert_stdout_has("trying");
        }
    }
}

#[test]
fn int_0x80() {
    assert_foreign_abi_is_closed("int80", &["sud-off int80"]);
}

#[test]
fn x32_numbers() {
    assert_foreign_abi_is_closed("x32", &["sud-off x32", "gate-x32"]);
}
