//! The record's file: one that exists, one that cannot be written, and one that fills up.

use std::fs;

use syscomb_tests::*;

use crate::{Audit, RECORD, audit, audit_to};

#[test]
fn an_earlier_file_is_kept() {
    let scratch = Scratch::new();
    scratch.write("record.1", "oldest");
    scratch.write(RECORD, "older");
    let outcome = audit(&scratch, &[]).arg("true").run();
    outcome.assert_success().assert_stderr_has("record.2");
    assert_eq!(
        [scratch.read("record.1"), scratch.read("record.2")],
        ["oldest", "older"]
    );
    let mode = std::fs::metadata(scratch.path(RECORD))
        .unwrap()
        .permissions();
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&mode) & 0o777,
        0o600
    );
    let audit = Audit::read(scratch, outcome);
    assert_eq!(
        audit.story("start", "version capture states command"),
        "1 interposer [\"start\"] [\"true\"]\n"
    );
}

#[test]
fn behind_a_link_a_record_begins_on_a_line_of_its_own() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(scratch.write("torn", "{\"event\":"), scratch.path(RECORD)).unwrap();
    audit(&scratch, &[]).arg("true").run().assert_success();
    let text = scratch.read("torn");
    assert!(
        text.starts_with("{\"event\":\n{\"event\":\"start\""),
        "{text}"
    );
}

#[test]
fn a_notice_that_cannot_be_written_is_no_failure_but_a_trace_is() {
    let scratch = Scratch::new();
    scratch.write(RECORD, "older");
    let unseen = foreign();
    for (command, status) in [
        ("audit --layers interposer -o record", 3),
        ("trace -o calls", 3),
        ("trace", 125),
    ] {
        let script = format!("$0 {command} -- sh -c \"$1; exit 3\" 2> /dev/full");
        let mut shell = native("sh");
        shell.args(["-c", &script]).arg(syscomb_path()).arg(&unseen);
        shell.current_dir(scratch.root()).run().assert_code(status);
    }
}

#[test]
fn the_command_does_not_start_without_its_record() {
    let scratch = Scratch::new();
    let policy = fs::read(Policy::everything_but(&[]).save(&scratch)).unwrap();
    for (file, cause) in [
        ("/dev/full", "No space left"),
        ("missing/record", "No such file"),
        (".", "Is a directory"),
        ("./policy.json", "both the record and the policy"),
    ] {
        let outcome = audit_to(&scratch, file, &["--policy", "policy.json"])
            .args(["mkdir", "made"])
            .run();
        outcome.assert_code(125).assert_stderr_has(cause);
        assert!(!scratch.path("made").exists());
    }
    assert_eq!(fs::read(scratch.path("policy.json")).unwrap(), policy);
}

/// A limit on the size of files stands in for a full disk.
fn fill_up(scratch: &Scratch, afterwards: &str) -> (Outcome, Vec<Value>) {
    let workload = compile("programs/workload.c");
    let script = format!(
        "prlimit --pid $PPID --fsize=100000:; {} files 2000; {afterwards}",
        workload.display()
    );
    let outcome = audit(scratch, &[]).args(["sh", "-c", &script]).run();
    outcome.assert_code(125).assert_stderr_has("File too large");
    (outcome, json_lines(scratch.path(RECORD)))
}

#[test]
fn a_record_that_fills_up_has_whole_lines_and_no_last_one() {
    let scratch = Scratch::new();
    let (_, lines) = fill_up(&scratch, "");
    assert!(lines.len() > 100 && lines.iter().all(|line| line["event"] != "end"));
    let graph = syscomb().arg("graph").arg(scratch.path(RECORD)).run();
    graph.assert_success().assert_stderr_has("cut short");
}

#[test]
fn once_there_is_room_again_the_missing_lines_are_counted() {
    let wait = "until [ $(stat -c %s record) -gt 99000 ]; do sleep 0.01; done; sleep 0.1";
    let (_, lines) = fill_up(
        &Scratch::new(),
        &format!("{wait}; prlimit --pid $PPID --fsize=unlimited:"),
    );
    let (losses, others): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line["event"] == "lost");
    let lost: u64 = losses
        .iter()
        .map(|line| line["count"].as_u64().unwrap())
        .sum();
    let last = lines.last().unwrap();
    assert!(lost > 0 && last["lost"] == lost, "{last}");
    assert_eq!(last["deeds"], others.len() as u64 - 2 + lost);
}
