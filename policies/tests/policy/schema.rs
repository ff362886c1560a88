//! The JSON Schema and the reader agree on shape.

use boon::{Compiler, Schemas};
use proptest::proptest;
use serde_json::Value;
use syscomb_policy::{MAX_CONDITIONS, MAX_STATES, Policy};

use crate::generate::{policy, seeded};
use crate::support::VERSION_1;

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
        ("\"version\": 1", "\"version\": 2"),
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
fn the_limits_are_the_readers() {
    let schema = schema();
    let rule = &schema["$defs"]["entry"]["oneOf"][2];
    assert_eq!(schema["properties"]["states"]["maxItems"], MAX_STATES);
    assert_eq!(rule["properties"]["args"]["maxItems"], MAX_CONDITIONS);
}
