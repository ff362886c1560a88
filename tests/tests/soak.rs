//! Threads, transitions, signals and spawns all at once, for a long time.
#![forbid(unsafe_code)]

use std::process::Command;
use std::time::Duration;

use syscomb_tests::*;

/// Room for the code that rewriting adds. A page per spawn would exceed it, as
/// would 16 bytes per thread at full length.
const GROWTH_LIMIT_KIB: i64 = 1024;

fn soak(mut command: Command, scratch: &Scratch) {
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
}

fn soak_under(layers: &str, rewrite: &str) -> Stats {
    let scratch = Scratch::new();
    let policy = Policy::denying_after("narrow", &["mkdir"]).save(&scratch);
    let options = ["--layers", layers, "--log", &scratch.arg("log")];
    let mut command = enforce(&policy, &options);
    command
        .arg(compile("soak/soak.c"))
        .env("HAZARD_DENIED", "1")
        .env("SYSCOMB_REWRITE", rewrite)
        .env("SYSCOMB_STATS", scratch.path("stats"));
    soak(command, &scratch);
    assert!(!scratch.path("probe").exists(), "a mkdir escaped");
    read_stats(scratch.path("stats"))
}

#[track_caller]
fn assert_sites_were_rewritten(stats: Stats) {
    let rewritten = stats.sites_detoured + stats.sites_call_rax;
    assert!(rewritten >= 300, "{stats:?}");
}

#[test]
fn natively() {
    soak(native(compile("soak/soak.c")), &Scratch::new());
}

#[test]
fn under_the_interposer_alone() {
    assert_sites_were_rewritten(soak_under("interposer", "on"));
}

#[test]
fn under_both_layers() {
    assert_sites_were_rewritten(soak_under("interposer,seccomp", "on"));
}

#[test]
fn on_the_slow_path() {
    let stats = soak_under("interposer", "off");
    assert_eq!(stats.sites_detoured + stats.sites_call_rax, 0);
}
