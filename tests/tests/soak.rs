//! Threads, transitions, signals and spawns all at once, for a long time.
#![forbid(unsafe_code)]

use std::process::Command;
use std::time::Duration;

use syscomb_tests::*;

/// Room for the code that rewriting adds. A page per spawn would exceed it, as
/// would 16 bytes per thread at full length.
const GROWTH_LIMIT_KIB: i64 = 1024;

/// Returns how many of the program's own sites were rewritten.
fn soak(mut command: Command, scratch: &Scratch) -> u64 {
    let (counts, limit) = if full_length() {
        (["100000", "10000"], Duration::from_secs(3600))
    } else {
        (["3000", "300"], Duration::from_secs(300))
    };
    command.args(counts).current_dir(scratch.root());
    let outcome = command.run_within(limit);
    outcome.assert_success();

    let samples = json_lines(scratch.write("samples", &outcome.stdout));
    let [first, .., last] = &samples[..] else {
        panic!("too few samples: {outcome}");
    };
    let growth = |key: &str| last[key].as_i64().unwrap() - first[key].as_i64().unwrap();
    assert!(growth("signals") > 0, "no storm: {outcome}");
    assert_eq!(growth("descriptors"), 0, "{outcome}");
    assert!(growth("virtual_kib") < GROWTH_LIMIT_KIB, "{outcome}");
    assert!(growth("private_kib") < GROWTH_LIMIT_KIB, "{outcome}");
    last["rewritten"].as_u64().unwrap()
}

fn soak_under(layers: &str, rewrite: &str) -> u64 {
    let scratch = Scratch::new();
    let policy = Policy::denying_after("narrow", &["mkdir"]).save(&scratch);
    let options = ["--layers", layers, "--log", &scratch.arg("log")];
    let mut command = enforce(&policy, &options);
    command.arg(compile("soak/soak.c"));
    command.envs([("HAZARD_DENIED", "1"), ("SYSCOMB_REWRITE", rewrite)]);
    let rewritten = soak(command, &scratch);
    assert!(!scratch.path("probe").exists(), "a mkdir escaped");
    rewritten
}

#[test]
fn natively() {
    assert_eq!(soak(native(compile("soak/soak.c")), &Scratch::new()), 0);
}

#[test]
fn under_the_interposer_alone() {
    assert!(soak_under("interposer", "on") >= 100);
}

#[test]
fn under_both_layers() {
    assert!(soak_under("interposer,seccomp", "on") >= 100);
}

#[test]
fn on_the_slow_path() {
    assert_eq!(soak_under("interposer", "off"), 0);
}
