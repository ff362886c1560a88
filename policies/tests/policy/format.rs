//! Files that must load, and what they mean.

use serde_json::json;
use syscomb_policy::Verdict;

use crate::support::{VERSION_1, number, policy, read};

#[test]
fn version_1_is_written_as_it_was_read() {
    assert_eq!(read(VERSION_1).to_json(), VERSION_1);
}

#[test]
fn the_shape_of_the_syscomb_paper_loads() {
    let policy = read(
        r#"{"application": {"path": "/usr/bin/app"}, "entry_point": 4096, "mode": "seccomp",
            "states": [
              {"id": 0, "syscalls": ["listen"], "next": [1]},
              {"id": 1, "probe": {"path": "/usr/bin/app", "symbol": "serve"},
               "syscalls": ["read"], "next": []}]}"#,
    );
    let point = policy.states()[1].probe.as_ref().unwrap();
    assert_eq!(point.to_string(), "/usr/bin/app:serve");
    assert_eq!(policy.label(1), "1");
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let variants = [
        format!("\u{feff}{VERSION_1}"),
        VERSION_1.replace('\n', "\r\n"),
        VERSION_1.replace("\"bind\",", "\"BIND\", \"bind\", {\"name\": \"Bind\"},"),
        VERSION_1.replace("\"bind\"", r#""b\u0069nd""#),
        VERSION_1
            .replace("@exec", "@Exec")
            .replace("seccomp", "SECCOMP"),
        VERSION_1
            .replace("\"ENOSYS\"", "38")
            .replace("EAFNOSUPPORT", "eafnosupport"),
        VERSION_1
            .replace("\"0x4a10\"", "18960")
            .replace(": 16", ": \"0X10\""),
        VERSION_1
            .replace("[2, 3]", "[3, 2, 3]")
            .replace("\"le\"", "\"<=\""),
        VERSION_1.replace("\"eq\", \"value\": 1,", "\"masked_eq\", \"value\": 1,"),
        VERSION_1
            .replace("\"version\": 1,", "")
            .replace("\"mode\": \"seccomp\",", ""),
    ];
    for variant in variants {
        assert_ne!(variant, VERSION_1);
        assert_eq!(read(&variant), read(VERSION_1), "{variant}");
    }
}

#[test]
fn a_negative_value_is_twos_complement_in_its_width() {
    let allows = |width: u32, argument: u64| {
        let condition = json!({"index": 0, "op": "eq", "value": -100, "width": width});
        let policy = policy(
            "seccomp",
            json!([[[{"name": "openat", "args": [condition]}], []]]),
        );
        let table = &policy.compile().states[0].table;
        table.verdict(number("openat"), &[argument; 6]) == Verdict::Allow
    };
    assert!(allows(32, 0xffff_ff9c) && allows(32, 0xffff_ffff_ffff_ff9c));
    assert!(!allows(64, 0xffff_ff9c) && allows(64, 0xffff_ffff_ffff_ff9c));
}
