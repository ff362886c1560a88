//! Big workloads, held against their own counts.

use std::time::Duration;

use syscomb_tests::*;

use crate::{Audit, RECORD, audit};

/// The ring is 4 MiB of it. Each of the whole records is larger than this.
const PEAK_KIB: u64 = 20 << 10;

/// The everyday suite takes a tenth.
fn scaled(count: usize) -> usize {
    if whole_matrix() { count } else { count / 10 }
}

/// In `script`, `$0` is the workload and `$PPID` the collector.
fn audit_script(script: &str) -> Audit {
    let scratch = Scratch::new();
    let mut command = audit(&scratch, &[]);
    command
        .args(["sh", "-c", script])
        .arg(compile("programs/workload.c"));
    let outcome = command.start().finish_within(Duration::from_secs(600));
    outcome.assert_success();
    Audit::read(scratch, outcome)
}

#[track_caller]
fn audit_load(kind: &str, count: usize) -> Audit {
    let audit = audit_script(&format!(
        "$0 {kind} {count} && grep VmHWM /proc/$PPID/status"
    ));
    let words = Vec::from_iter(audit.outcome.stdout.split_whitespace());
    assert_eq!(words[0], count.to_string());
    assert!(words[2].parse::<u64>().unwrap() < PEAK_KIB, "{words:?}");
    assert!(
        audit.last()["lost"] == 0 && audit.last()["gaps"] == 0,
        "{}",
        audit.last()
    );
    audit
}

fn in_graph(audit: &Audit, text: &str) -> usize {
    let graph = syscomb().arg("graph").arg(audit.scratch.path(RECORD)).run();
    graph.assert_success().stdout.matches(text).count()
}

#[test]
fn many_files() {
    let count = scaled(50_000);
    let audit = audit_load("files", count);
    let story = audit.story("opened removed", "event file/path access created outcome");
    let expected = (0..count).flat_map(|index| {
        [
            ("opened", " write true"),
            ("opened", " read false"),
            ("removed", ""),
        ]
        .map(|(event, how)| format!("{event} ~/file-{index}{how} ok"))
    });
    assert!(
        story
            .lines()
            .filter(|line| line.contains("~/file-"))
            .eq(expected)
    );
    assert_eq!(in_graph(&audit, "\"removed\""), count);
}

#[test]
fn many_connections() {
    let count = scaled(50_000);
    let audit = audit_load("connections", count);
    let port = audit.story("bound", "local/port");
    assert!(audit.story("connected", "outcome peer/port") == format!("ok {port}").repeat(count));
    let accepted = audit.story("accepted", "outcome peer/address local/port");
    assert!(accepted == format!("ok 127.0.0.1 {port}").repeat(count));
    assert_eq!(in_graph(&audit, &format!("\"connected x{count}\"")), 1);
}

#[test]
fn many_execs() {
    let count = scaled(5000);
    let audit = audit_load("execs", count);
    let story = audit.story("executed", "outcome arguments/1");
    assert_eq!(story.matches("ok nothing\n").count(), count);
    // The shell also starts the workload and grep.
    assert_eq!(audit.events("spawned").count(), count + 2);
    assert_eq!(in_graph(&audit, "\"spawned\""), count + 2);
}

#[test]
fn what_a_stopped_collector_misses_is_counted() {
    const FILES: u64 = 10_000;
    let audit = audit_script(&format!(
        "kill -STOP $PPID; $0 files {FILES}; kill -CONT $PPID"
    ));
    audit.outcome.assert_stderr_has("lost");
    let lost = audit.last()["lost"].as_u64().unwrap();
    let counts = audit
        .events("lost")
        .map(|line| line["count"].as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), lost);

    // A file is three operations, of two events each, and two closes.
    let story = audit.story("opened removed", "file/path");
    let missing = 3 * FILES - story.matches("file-").count() as u64;
    assert!(
        missing > 0 && lost.abs_diff(missing * 8 / 3) < 10,
        "{lost} for {missing}"
    );
    // After a loss, the base on hand may be that of an earlier call, and is not used.
    let removed = audit.story("removed", "file/naming file/path");
    let is_true =
        |line: &str| line.starts_with("relative file-") || line.starts_with("named ~/file-");
    assert!(removed.lines().all(is_true), "{removed}");
}
