//! The JSON Schema and the reader agree on shape.

use boon::{Compiler, Schemas};
use proptest::proptest;
use serde_json::{Value, json};
use syscomb_policy::{Group, MAX_CONDITIONS, MAX_STATES, Policy};

use crate::generate::{policy, seeded};
use crate::support::{VERSION_1, VERSION_2};

fn schema() -> Value {
    serde_json::from_str(include_str!("../../policy.schema.json")).unwrap()
}

fn validator() -> impl Fn(&str) -> bool {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:policy", schema()).unwrap();
    let index = compiler.compile("urn:policy", &mut schemas).unwrap();
    move |text| {
        schemas
            .validate(&serde_json::from_str(text).unwrap(), index)
            .is_ok()
    }
}

#[test]
fn what_syscomb_writes_is_valid() {
    let is_valid = validator();
    assert!(is_valid(VERSION_1));
    proptest!(seeded(32), |(policy in policy())| assert!(is_valid(&policy.to_json())));
}

#[test]
fn both_refuse_a_wrong_shape() {
    let is_valid = validator();
    let faults = [
        ("\"version\": 1", "\"version\": 3"),
        ("@exec", "@baseline"),
        ("\"id\": 0,", r#""id": 0, "x-note": 1,"#),
        (r#""syscall": "accept4""#, r#""read": "peer""#),
        ("\"next\"", "\"nxt\""),
        ("\"id\": 0,", r#""id": 0, "probe": {"symbol": "main"},"#),
        (r#""probe": {"syscall": "accept4"},"#, ""),
        ("\"offset\"", "\"address\""),
        ("\"0x4a10\"", "\"4a10\""),
        ("@exec", "@network"),
        ("\"le\"", "\"below\""),
        ("\"mmap\",", r#""mmap", "errno": 1,"#),
    ];
    for (good, bad) in faults {
        let text = VERSION_1.replacen(good, bad, 1);
        assert!(
            !is_valid(&text) && Policy::from_json(text.as_bytes()).is_err(),
            "{bad}"
        );
    }
}

#[test]
fn both_refuse_what_version_2_does_not_know() {
    let is_valid = validator();
    assert!(is_valid(VERSION_2) && Policy::from_json(VERSION_2.as_bytes()).is_ok());
    for (good, bad, words) in [
        ("\"x-comment\"", "\"comment\"", "unknown key \"comment\""),
        ("x86_64", "aarch64", "for the architecture \"aarch64\""),
        ("\"process\"", "\"cgroup\"", "unknown scope \"cgroup\""),
        (
            "\"process\"",
            "\"thread\"",
            "needs \"version\": 2 and \"scope\": \"process\"",
        ),
        ("\"x-owner\"", "\"owner\"", "unknown field `owner`"),
        ("\"x-why\"", "\"why\"", "unknown field `why`"),
        ("\"x-flag\"", "\"flag\"", "unknown field `flag`"),
        ("\"x-since\"", "\"since\"", "unknown field `since`"),
        (
            "\"read\": \"peer\"",
            "\"read\": \"anyone\"",
            "the choices are: peer, client",
        ),
        (
            "\"in\": \"worker\"",
            "\"in\": \"master\"",
            "expected `worker`",
        ),
        (
            "\"exec\": \"convert\"",
            "\"exec\": \"/bin/convert\"",
            "is no program's name",
        ),
        (
            "\"exec\": \"convert\"",
            "\"exec\": \"convert\", \"in\": \"worker\"",
            "go with \"read\" only",
        ),
        (
            "\"version\": 2",
            "\"version\": 3",
            "unknown policy version 3",
        ),
    ] {
        let text = VERSION_2.replacen(good, bad, 1);
        let error = Policy::from_json(text.as_bytes()).unwrap_err().to_string();
        assert!(!is_valid(&text) && error.contains(words), "{bad}: {error}");
    }
}

#[test]
fn both_judge_entries_and_top_level_keys_alike() {
    let is_valid = validator();
    let judge = |policy: Value, expected: bool| {
        let text = policy.to_string();
        let verdicts = (is_valid(&text), Policy::from_json(text.as_bytes()).is_ok());
        assert_eq!(verdicts, (expected, expected), "{text}");
    };
    let masked = json!({"index": 0, "op": "masked_eq", "value": 0, "mask": "0x4"});
    let maskless = json!({"index": 0, "op": "masked_eq", "value": 0});
    let entries = [
        (json!({"name": "@mount"}), true),
        (json!({"name": "@mount", "errno": 1}), false),
        (json!({"name": "@mount", "args": [masked]}), false),
        (json!({"name": "read", "args": [], "errno": 1}), true),
        (json!({"name": "read", "args": [masked]}), true),
        (json!({"name": "read", "args": [maskless]}), false),
    ];
    for (entry, expected) in entries {
        judge(
            json!({"states": [{"id": 0, "syscalls": [entry]}]}),
            expected,
        );
    }
    let keys = [
        ("builds", json!({"/bin/app": "0aF3"}), true),
        ("builds", json!({"/bin/app": "0af"}), false),
        ("builds", json!({"/bin/app": ""}), false),
        ("builds", json!(["0af3"]), false),
        ("together", json!([[0]]), true),
        ("together", json!([0]), false),
    ];
    for (key, value, expected) in keys {
        let policy = json!({key: value, "states": [{"id": 0, "syscalls": []}]});
        judge(policy, expected);
    }
}

#[test]
fn the_groups_are_the_readers() {
    let mut names: Vec<_> = Group::ALL.iter().map(|group| group.as_str()).collect();
    // The last is a later version of an earlier one.
    names.pop();
    assert_eq!(schema()["$defs"]["group"]["enum"], json!(names));
}

#[test]
fn the_limits_are_the_readers() {
    let schema = schema();
    let rule = &schema["$defs"]["entry"]["oneOf"][2];
    assert_eq!(schema["properties"]["states"]["maxItems"], MAX_STATES);
    assert_eq!(rule["properties"]["args"]["maxItems"], MAX_CONDITIONS);
}
