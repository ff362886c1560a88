//! The core works in a program that has no libc.
#![forbid(unsafe_code)]

use syscomb_tests::*;

#[test]
fn the_core_denies_a_call_in_a_program_without_libc() {
    let program = program_without_libc();
    let symbols = native("nm").arg(&program).run();
    symbols.assert_success().assert_stdout_has("syscomb_gate");
    for line in symbols.stdout.lines() {
        assert!(!line.contains(" U ") && !line.contains("__libc_"), "{line}");
    }
    Trial::of(&mut native(&program), "")
        .assert_made("before")
        .assert_code(libc::EPERM);
}
