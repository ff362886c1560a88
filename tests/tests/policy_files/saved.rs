//! Policies and logs as editors, crashes and logrotate leave them.

use syscomb_tests::*;

use crate::{POLICY, calls, files, run, violation};

fn utf_16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(order).collect()
}

#[test]
fn every_command_reads_utf_16() {
    let script = r#"for command in check show report graph "diff nginx"; do
            "$S" $command p.json || test "$command $?" = "diff nginx 1"
        done
        "$S" merge p.json -o /dev/stdout
        "$S" update --yes p.json log
        cat p.json"#;
    let plain = run(&files(), script);
    plain.assert_success().assert_stdout_has("\"mkdir\"");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let scratch = files();
        for name in ["p.json", "log"] {
            scratch.write(name, utf_16(&scratch.read(name), order));
        }
        run(&scratch, script)
            .assert_success()
            .assert_stdout(&plain.stdout);
    }
}

#[test]
fn a_policy_in_utf_16_is_enforced() {
    let scratch = Scratch::new();
    let text = Policy::denying_after("serve", &["mkdir"]).to_json();
    let policy = scratch.write("p.json", utf_16(&text, u16::to_le_bytes));
    let script = "mkdir a serve mkdir b";
    Trial::of(enforce(&policy, &[]).arg(steps()), script).assert_made("a");
    Trial::of(preloaded(steps()).env("SYSCOMB_POLICY", &policy), script).assert_made("a");
}

#[test]
fn a_compressed_file_is_named_as_such() {
    let scratch = files();
    run(&scratch, "gzip -k p.json log").assert_success();
    for words in ["show p.json.gz", "update --yes p.json log.gz"] {
        run(&scratch, &format!("\"$S\" {words}"))
            .assert_code(125)
            .assert_stderr_has("compressed with gzip");
    }
    assert_eq!(scratch.read("p.json"), POLICY);

    scratch.write("log", violation("rmdir"));
    let joined = r#""$S" update --yes p.json <(zcat -f log.gz log)"#;
    run(&scratch, joined).assert_success();
    assert_eq!(calls(&scratch, "p.json"), "mkdir read rmdir");
}

#[test]
fn a_log_that_was_torn_and_then_appended_to_is_read() {
    let scratch = Scratch::new();
    let policy = Policy::seccomp([State::everything_but("old", &["mkdir", "rmdir"])]);
    scratch.write("p.json", policy.to_json());
    for (command, cut) in [("mkdir d", 25), ("rmdir d", 0)] {
        let logged = format!("\"$S\" run --policy p.json --action log --log log -- {command}");
        run(&scratch, &logged).assert_success();
        run(&scratch, &format!("truncate -s -{cut} log")).assert_success();
    }
    run(&scratch, r#""$S" update --yes p.json log"#)
        .assert_success()
        .assert_stderr_has("line 1: skipped");
    let listed = state_syscalls(&read_json(scratch.path("p.json")), "old");
    assert!(listed.contains("rmdir") && !listed.contains("mkdir"));
}
