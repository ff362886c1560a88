//! A damaged program gets the kernel's error or a clear one of ours.

use std::fs;

use syscomb_tests::*;

use crate::narrowing;

const HEADERS: usize = 64;

/// Each with a part of what is said of it.
fn damaged_programs() -> Vec<(Vec<u8>, &'static str)> {
    let whole = fs::read(static_steps()).unwrap();
    let with = |offset: usize, bytes: &[u8]| {
        let mut copy = whole.clone();
        copy[offset..][..bytes.len()].copy_from_slice(bytes);
        copy
    };
    let (huge, unknown) = ((u64::MAX - 4095).to_le_bytes(), "Exec format error");
    vec![
        (whole[..30].to_vec(), unknown),
        (whole[..100].to_vec(), unknown),
        (whole[..whole.len() / 4].to_vec(), "is cut short"),
        // e_type, e_entry, e_phoff, e_phentsize and e_phnum
        (with(16, &[1]), unknown),
        (with(24, &[0; 8]), "its entry point is not in its code"),
        (with(32, &huge), unknown),
        (with(54, &[55]), unknown),
        (with(56, &[255; 2]), unknown),
        // The first segment's p_offset, p_vaddr, p_filesz and p_memsz
        (with(HEADERS + 8, &huge), "is cut short"),
        (with(HEADERS + 16, &huge), "a segment cannot be mapped"),
        (with(HEADERS + 32, &huge), "a segment cannot be mapped"),
        (with(HEADERS + 40, &huge), "a segment cannot be mapped"),
    ]
}

#[test]
fn as_the_first_program() {
    for (bytes, cause) in damaged_programs() {
        let scratch = Scratch::new();
        let trial = Trial::of(
            narrowing(&scratch).arg(scratch.executable("damaged", bytes)),
            "symlink ran",
        );
        trial
            .assert_made("")
            .assert_code(126)
            .assert_stderr_has(cause);
    }
}

#[test]
fn as_a_later_program() {
    for (bytes, _) in damaged_programs() {
        let scratch = Scratch::new();
        let mut command = narrowing(&scratch);
        command
            .arg(steps())
            .arg("exec")
            .arg(scratch.executable("damaged", bytes));
        Trial::of(&mut command, "symlink ran")
            .assert_made("")
            .assert_stdout("exec: ENOEXEC\n");
    }
}

/// The kernel does not look at sections.
#[test]
fn damaged_sections_change_nothing() {
    let whole = fs::read(static_steps()).unwrap();
    let sections = u64::from_le_bytes(*whole[40..].first_chunk().unwrap()) as usize;
    let mut spoiled = whole.clone();
    spoiled[sections..].fill(0xf7);
    for bytes in [&spoiled, &whole[..sections]] {
        let scratch = Scratch::new();
        let program = scratch.executable("program", bytes);
        Policy::everything_but(&["mkdir"]).assert_lets_make("b", &program, "mkdir a symlink b");
    }
}
