//! The exports, as a PROV library and Graphviz read them, and the stored record of version 1.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use syscomb_tests::*;

use crate::{Audit, RECORD, audit};

const FIXTURE: &str = "fixtures/version-1/audit.jsonl";

fn graph(record: &Path, format: &str) -> Outcome {
    syscomb()
        .arg("graph")
        .arg(record)
        .args(["--format", format])
        .run()
}

/// Each relation, as the label of its effect, its kind and the label of its cause.
fn read_by_library(record: &Path) -> Option<Vec<[String; 3]>> {
    let python = || native("/usr/bin/python3");
    if !python()
        .args(["-c", "import prov"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        skip("python3-prov is not installed");
        return None;
    }
    let scratch = Scratch::new();
    let export = scratch.write("export", &graph(record, "prov").assert_success().stdout);
    let outcome = python()
        .arg(source_path("programs/read_prov.py"))
        .arg(export)
        .run();
    let lines = outcome.assert_success().stdout.lines();
    Some(
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

/// The rule of the documentation.
fn original_bytes(text: &str) -> Vec<u8> {
    let mut parts = text.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    bytes
}

#[test]
fn hostile_names_come_through_intact() {
    let names: [&[u8]; 8] = [
        b"two\nlines",
        b"two\\nlines",
        b"\xff\xfe",
        b"\\xff\\xfe",
        b"\"]; a0 -> a0 [label=\"",
        b"<b>&amp;\\N\\",
        "é\x1b[2J\u{202e}".as_bytes(),
        b"\\\n\\\xc3",
    ];
    let scratch = Scratch::new();
    let outcome = audit(&scratch, &[])
        .arg("mkdir")
        .args(names.map(OsStr::from_bytes))
        .run();
    outcome.assert_success();
    let audit = Audit::read(scratch, outcome);
    let assert_has_all = |texts: Vec<&str>| {
        let paths = Vec::from_iter(texts.iter().map(|text| original_bytes(text)));
        for name in names {
            let path = audit.scratch.root().join(OsStr::from_bytes(name));
            assert!(
                paths
                    .iter()
                    .any(|found| found == path.as_os_str().as_bytes()),
                "no {path:?} in {texts:?}"
            );
        }
    };
    assert_has_all(
        audit
            .events("created")
            .map(|line| line["file"]["path"].as_str().unwrap())
            .collect(),
    );

    let record = audit.scratch.path(RECORD);
    if let Some(relations) = read_by_library(&record) {
        assert_has_all(relations.iter().map(|[effect, ..]| &effect[..]).collect());
    }
    if let Some(dot) = tool("dot") {
        let file = audit
            .scratch
            .write("graph.dot", &graph(&record, "dot").assert_success().stdout);
        let drawn = native(dot).arg("-Tsvg").arg(file).run();
        let options = roxmltree::ParsingOptions {
            allow_dtd: true,
            ..Default::default()
        };
        let image =
            roxmltree::Document::parse_with_options(&drawn.assert_success().stdout, options)
                .unwrap();
        let texts = image.descendants().filter(|node| node.has_tag_name("text"));
        assert_has_all(texts.filter_map(|node| node.text()).collect());
    }
}

#[test]
fn a_record_of_version_1_keeps_its_meaning() {
    let Some(relations) = read_by_library(&source_path(FIXTURE)) else {
        return;
    };
    let mut lines = Vec::from_iter(relations.iter().map(|relation| relation.join(" | ") + "\n"));
    lines.sort();
    let expected = fs::read_to_string(source_path("fixtures/version-1/audit.relations")).unwrap();
    assert_eq!(lines.concat(), expected);
}

/// So that the fixture stands for what is written today, and nothing is renamed or retyped.
#[test]
fn every_member_that_is_written_is_in_the_stored_record() {
    fn shapes(prefix: String, value: &Value, found: &mut Vec<String>) {
        match value.as_object() {
            Some(members) => members
                .iter()
                .for_each(|(key, value)| shapes(format!("{prefix}/{key}"), value, found)),
            None => found.push(format!("{prefix} {:?}", std::mem::discriminant(value))),
        }
    }
    let of = |lines: &[Value]| {
        let mut found = Vec::new();
        lines
            .iter()
            .for_each(|line| shapes(String::new(), line, &mut found));
        found.extend(lines.iter().map(|line| line["event"].to_string()));
        found
    };
    let added_since = json!({"event": "opened", "loaded": true});
    let stored = of(&[json_lines(source_path(FIXTURE)), vec![added_since]].concat());
    for group in ["files", "sockets", "tasks"] {
        let mut written = of(&Audit::of(&[], compile("programs/operations.c"), &[group]).lines);
        written.retain(|shape| !stored.contains(shape));
        assert_eq!(written, [""; 0]);
    }
}

#[test]
fn a_record_reads_the_same_however_it_was_saved() {
    let (scratch, clean) = (
        Scratch::new(),
        fs::read_to_string(source_path(FIXTURE)).unwrap(),
    );
    let expected = graph(&source_path(FIXTURE), "prov");
    expected
        .assert_success()
        .assert_stderr_has("events were lost: 12");
    let with_bom = format!("\u{feff}{clean}");
    let variants: [Vec<u8>; 7] = [
        with_bom.replace('\n', "\r\n").into(),
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.trim_end().into(),
        format!("\n{}", clean.replace('\n', "\n\n")).into(),
        clean.replace("\"pid\":", "\"newer\":[1],\"pid\":").into(),
        format!("{clean}{{\"event\":\"newer\",\"time\":1,\"pid\":5,\"state\":\"s\"}}\n").into(),
        (clean.clone() + r#"{"event":"newer","time":1,"to":"serve","kind":3}"#).into(),
    ];
    for variant in variants {
        graph(&scratch.write(RECORD, variant), "prov").assert_stdout(&expected.stdout);
    }
    let newer = scratch.write(RECORD, clean.replace("\"pending\"", "\"newer\""));
    graph(&newer, "prov")
        .assert_success()
        .assert_stderr_has("unknown event or outcome: 1");
    let mut piped = native("sh");
    piped.args(["-c", "cat $1 | $0 graph /dev/stdin --format prov"]);
    piped
        .arg(syscomb_path())
        .arg(source_path(FIXTURE))
        .run()
        .assert_stdout(&expected.stdout);
}

#[test]
fn a_file_opened_for_its_path_alone_is_not_used() {
    let clean = fs::read_to_string(source_path(FIXTURE)).unwrap();
    let scratch = Scratch::new();
    for (access, is_used) in [("\"read\"", true), ("\"none\"", false)] {
        let record = scratch.write(RECORD, clean.replace("\"read\"", access));
        let drawn = graph(&record, "dot");
        assert_eq!(drawn.assert_success().stdout.contains("app.conf"), is_used);
    }
}

#[test]
fn a_record_may_be_torn_at_any_byte_of_its_last_line() {
    let (scratch, clean) = (
        Scratch::new(),
        fs::read_to_string(source_path(FIXTURE)).unwrap(),
    );
    let line = clean.lines().find(|line| line.contains('é')).unwrap();
    let start = clean.find(line).unwrap();
    let expected = graph(&scratch.write(RECORD, &clean[..start]), "dot");
    expected.assert_success().assert_stderr_has("cut short");
    for end in start + 1..start + line.len() {
        let torn = graph(&scratch.write(RECORD, &clean.as_bytes()[..end]), "dot");
        torn.assert_stderr_has("cut short")
            .assert_stderr_has("torn");
        assert_eq!(drawing(&torn), drawing(&expected));
    }
}

/// Without the title, which has the warnings.
fn drawing(outcome: &Outcome) -> Vec<&str> {
    outcome.assert_success().stdout.lines().skip(3).collect()
}

#[test]
fn a_record_reads_after_a_rotation_or_a_crash() {
    let (scratch, clean) = (
        Scratch::new(),
        fs::read_to_string(source_path(FIXTURE)).unwrap(),
    );
    let expected = graph(&source_path(FIXTURE), "dot");
    let (header, body) = clean.split_once('\n').unwrap();
    let (early, late) = body.split_at(body.match_indices('\n').nth(4).unwrap().0 + 1);
    let (torn, zeros) = (r#"{"event":"opened","time":1,"fi"#, "\0".repeat(40 << 20));
    for (text, warning) in [
        (body.to_owned(), "no first line"),
        (format!("{zeros}{body}"), "no first line"),
        (format!("{}\n{body}", &header[20..]), "torn"),
        (format!("{}\n{body}", &header[..20]), "torn"),
        (format!("{header}\n{early}{torn}\n{late}"), "torn"),
        (format!("{header}\n{early}{torn}{late}"), "torn"),
        (format!("{header}\n{early}{torn}{zeros}{late}"), "torn"),
        (format!("{header}\n{early}{header}\n{late}"), "lost"),
    ] {
        let outcome = graph(&scratch.write(RECORD, text), "dot");
        assert_eq!(drawing(&outcome), drawing(&expected));
        assert!(
            !outcome
                .assert_stderr_has(warning)
                .stderr
                .contains("cut short")
        );
    }
}

#[test]
fn a_part_of_a_record_says_that_there_are_others() {
    let audit = Audit::of(&[], "mkdir", &["made"]);
    let part = [&audit.lines[0], audit.last()].map(|line| format!("{line}\n"));
    let outcome = graph(&audit.scratch.write("part", part.concat()), "dot");
    outcome.assert_success().assert_stderr_has("rotated away");
}

#[test]
fn a_record_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    let operation = |state: usize, rest: &str| {
        format!(r#"{{"time":1,"pid":1,"state":"{state}","outcome":"ok",{rest}}}"#) + "\n"
    };
    let executed = |length| {
        let path = "p".repeat(length);
        operation(
            0,
            &format!(r#""event":"executed","file":{{"path":"{path}","naming":"named"}}"#),
        )
    };
    let spawned = |state| operation(state, r#""event":"spawned","child_pid":2"#);
    for (text, limit) in [
        (spawned(0) + &executed(33 << 20), "longer than 32 MiB"),
        (executed(129 << 10), "longer than 128 KiB"),
        (
            executed(127 << 10) + &spawned(0).repeat(600),
            "64 MiB of names",
        ),
        (String::from_iter((0..257).map(spawned)), "256 states"),
        (spawned(0).repeat(1_000_000), "1000000 nodes"),
    ] {
        let outcome = graph(&scratch.write(RECORD, text), "dot");
        outcome
            .assert_code(125)
            .assert_stdout("")
            .assert_stderr_has(limit);
    }
}

#[test]
fn what_is_no_record_of_version_1_is_refused_with_the_reason() {
    let (scratch, clean) = (
        Scratch::new(),
        fs::read_to_string(source_path(FIXTURE)).unwrap(),
    );
    for (text, reason) in [
        (
            clean.replace("\"version\":1", "\"version\":2"),
            "line 1: unknown audit record version 2",
        ),
        (
            r#"{"version":1,"time":1.5,"event":"loss","text":"of a log"}"#.into(),
            "no audit record",
        ),
        (
            clean.replacen("\"pid\"", "\"pod\"", 1),
            "line 2: it has no valid \"pid\"",
        ),
        (
            clean.replacen("\"time\":1", "\"time\":99991", 1),
            "no valid \"time\"",
        ),
        (Policy::everything_but(&[]).to_json(), "is a policy"),
    ] {
        let outcome = graph(&scratch.write(RECORD, text), "prov");
        outcome
            .assert_code(125)
            .assert_stdout("")
            .assert_stderr_has(reason);
    }
    graph(&scratch.write(RECORD, b"\x1f\x8b\x08\0\0\0\0\0"), "dot")
        .assert_code(125)
        .assert_stderr_has("compressed with gzip");
    graph(&source_path(FIXTURE), "mermaid")
        .assert_code(125)
        .assert_stderr_has("is an audit record");
}
