//! The reader of violation logs.

use std::io::{self, BufReader};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use syscomb_review::log::{Problem, Record, Records, StateRef, ViolationKind, parse};

use crate::generate::seeded;
use crate::{lines, transition, violation};

fn records(bytes: impl AsRef<[u8]>) -> Vec<Record> {
    let numbered = parse(bytes.as_ref()).unwrap();
    numbered.into_iter().map(|(_, record)| record).collect()
}

fn sample() -> String {
    let loss = json!({"event": "loss", "text": "3 events"});
    lines(&[
        violation("é", "bind", [u64::MAX; 6]),
        transition(0, 1),
        loss,
    ])
}

#[test]
fn logs_as_people_save_them_read_like_the_clean_one() {
    let clean = sample();
    let variants = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', " \n\n\t"),
        clean.replace("transition", "Transition"),
        clean.trim_end().to_owned(),
        clean.clone() + "\0\0\0",
    ];
    for variant in variants {
        assert_eq!(records(&variant), records(&clean), "{variant:?}");
    }
}

#[test]
fn a_line_of_the_kernel_layer_is_read() {
    let line = r#"{"event": "syscall", "syscall": "bind", "state": "a\\x5cx", "state_id": 2, "pid": 1,
        "tid": 1, "action": "kill", "layer": "ebpf", "late": true, "site": 4096, "args": []}"#;
    let [Record::Violation(read)] = &records(line.replace('\n', ""))[..] else {
        panic!();
    };
    let (label, name) = (Some("a\\x".to_owned()), "bind".to_owned());
    assert_eq!(read.state, StateRef { label, id: Some(2) });
    assert_eq!(read.kind, ViolationKind::Syscall { name, args: None });
    assert_eq!(
        (read.count, &*read.site, read.went_ahead),
        (1, "4096", false)
    );
}

#[test]
fn a_bad_line_is_an_error_that_names_it() {
    for (bad, reason) in [
        (r#"{"event": "sys{"event": "loss"}"#, "column 17"),
        ("syscomb: denied mkdir", "no JSON object"),
        ("[NOTICE] Loading success.", "standard error is no such log"),
        (r#"[1, "loss", null, null, 0, null, 0]"#, "no JSON object"),
        (r#"{"syscall": "read", "result": 0}"#, "`event`"),
        (r#"{"event": "syscall", "state": "a"}"#, "no syscall"),
        (r#"{"event": "transition", "state": "a"}"#, "\"to\""),
        (
            r#"{"event": "syscall", "syscall": "read", "state": -1}"#,
            "\"state\"",
        ),
        (r#"{"event": "loss", "event": "syscall"}"#, "duplicate"),
        (r#"{"version": 2, "event": "loss"}"#, "version 2"),
    ] {
        let log = format!("{0}\n{bad}\n{0}", sample());
        let error = parse(log.as_bytes()).unwrap_err().to_string();
        assert!(
            error.starts_with("line 5: ") && error.contains(reason),
            "{error}"
        );
    }
}

#[test]
fn a_run_that_appends_to_a_half_written_line_loses_nothing() {
    let line = r#"{"version":1,"event":"loss","args":[1.5],"text":"{\"version\":1}"}"#;
    let [whole] = records(line).try_into().unwrap();
    for length in 1..line.len() {
        for zeros in ["", "\0\0"] {
            let log = format!("{}{zeros}{line}\n{line}\n", &line[..length]);
            let expected = [Record::HalfWritten, whole.clone(), whole.clone()];
            assert_eq!(records(&log), expected, "{log}");
        }
    }
    assert_eq!(records(format!("  {line}")), [whole]);
}

#[test]
fn a_line_that_is_cut_at_either_end_is_skipped_wherever_it_stands() {
    let line = violation("serve", "bind", [0; 6]).to_string();
    let [whole] = records(&line).try_into().unwrap();
    for cut in 1..line.len() {
        let (head, tail) = line.split_at(cut);
        // As after a crash, a split by size, and logrotate's copytruncate.
        for part in [head, tail, &format!("\0\0\0{tail}")] {
            let log = format!("{part}\n{line}\n{part}\n{line}\n");
            let expected = [Record::HalfWritten, whole.clone()];
            assert_eq!(
                records(&log),
                [expected.clone(), expected].concat(),
                "{log}"
            );
        }
    }
}

#[test]
fn a_line_without_end_is_refused() {
    let mut records = Records::new(BufReader::new(io::repeat(b' '))).unwrap();
    let error = records.next().unwrap().unwrap_err();
    assert!(matches!(error.problem, Problem::TooLong) && records.next().is_none());
}

fn record() -> impl Strategy<Value = Value> {
    let label = "[^\\\\]{0,6}";
    prop_oneof![
        (label, ".{0,6}", any::<[u64; 6]>())
            .prop_map(|(state, name, args)| violation(state, &name, args)),
        (label, label).prop_map(|(from, to)| transition(from, to)),
    ]
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn what_is_written_is_read(written in vec(record(), 0..5)) {
        let read = records(lines(&written));
        prop_assert_eq!(read.len(), written.len());
        for (read, written) in read.iter().zip(&written) {
            let Record::Violation(read) = read else { panic!("{read:?}") };
            prop_assert_eq!(&json!(read.state.label), &written["state"]);
            match &read.kind {
ViolationKind::Use { .. } => panic!("{read:?}"),
                ViolationKind::Syscall { name, args } => {
                    prop_assert_eq!(json!([name, args]), json!([written["syscall"], written["args"]]));
                }
                ViolationKind::Transition(to) => prop_assert_eq!(&json!(to.label), &written["to"]),
            }
        }
    }

    #[test]
    fn a_log_cut_anywhere_keeps_its_whole_lines(written in vec(record(), 1..4), cut: Index) {
        let log = lines(&written);
        let kept = cut.index(log.len());
        let ends = log.match_indices("}\n").map(|(brace, _)| brace + 1);
        let whole: Vec<_> = ends.filter(|&end| end <= kept).collect();
        let mut expected = records(&log)[..whole.len()].to_vec();
        if kept > whole.last().map_or(0, |end| end + 1) {
            expected.push(Record::HalfWritten);
        }
        prop_assert_eq!(records(&log.as_bytes()[..kept]), expected);
    }

    #[test]
    fn damage_gives_records_or_a_printable_error(changes in vec(any::<(Index, u8)>(), 1..4)) {
        let mut log = sample().into_bytes();
        for (place, byte) in changes {
            *place.get_mut(&mut log) = byte;
        }
        let line_count = log.split(|&byte| byte == b'\n').count();
        match parse(&log) {
            Ok(read) => prop_assert!(read.len() <= line_count),
            Err(error) => {
                prop_assert!((1..=line_count as u64).contains(&error.line));
                prop_assert!(!error.to_string().contains(char::is_control));
            }
        }
    }
}
