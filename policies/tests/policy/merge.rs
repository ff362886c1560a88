//! `Policy::merge`, and what a file holds beside its states.

use proptest::{prop_assert, prop_assert_eq, proptest};
use serde_json::{Value, json};
use syscomb_policy::{Entry, MergeError, Policy, Verdict};

use crate::generate::{arguments, policy, seeded};
use crate::support::{number, read};

/// A start that leads to each of `later`, which are `[name, probe, syscalls]`.
fn star(later: Value) -> Policy {
    let later = later.as_array().unwrap();
    let next: Vec<_> = (1..=later.len()).collect();
    let mut states = vec![json!({"id": 0, "syscalls": [], "next": next})];
    states.extend((1..).zip(later).map(
        |(id, state)| json!({"id": id, "name": state[0], "probe": state[1], "syscalls": state[2]}),
    ));
    read(&json!({"states": states}).to_string())
}

fn labels(policy: &Policy) -> Vec<String> {
    let ids = 0..policy.states().len();
    ids.map(|id| policy.label(id)).collect()
}

fn built(policy: Policy, path: &str, id: &str) -> Policy {
    policy.with_builds([(path.into(), id.to_owned())])
}

#[test]
fn states_are_matched_by_point_and_not_by_name_or_order() {
    let first = star(json!([["a", {"symbol": "f"}, ["read"]], [null, {"symbol": "g"}, []]]));
    let second = star(json!([
        ["a", {"symbol": "h"}, ["bind"]],
        ["b", {"symbol": "g"}, []],
        ["c", {"symbol": "f"}, ["write"]]
    ]));
    let second = second.with_together(vec![vec![1, 3]]).unwrap();
    let merged = first.merge(&second).unwrap();
    assert_eq!(labels(&merged), ["0", "a", "b", "a-2"]);
    let calls = ["read", "write"].map(|name| Entry::Call(number(name)));
    assert_eq!(merged.states()[1].syscalls, calls);
    assert_eq!(merged.states()[0].next, [1, 2, 3]);
    assert_eq!(merged.together(), [[1, 3]]);
}

#[test]
fn a_name_that_is_a_new_id_stays_unique() {
    let first = star(json!([["2", {"symbol": "f"}, []]]));
    let second = star(json!([[null, {"symbol": "g"}, []]]));
    assert_eq!(labels(&first.merge(&second).unwrap()), ["0", "2", "2-2"]);
}

#[test]
fn paths_are_matched_by_file_and_no_path_covers_all() {
    let at = |path: Value| star(json!([["a", {"path": path, "symbol": "f"}, []]]));
    let points = |first: &Policy, second: &Policy| -> Vec<String> {
        let merged = first.merge(second).unwrap();
        let points = merged.states().iter().flat_map(|state| &state.probe);
        points.map(ToString::to_string).collect()
    };
    let (shell, anywhere) = (at(json!("/bin/sh")), at(Value::Null));
    assert_eq!(points(&shell, &at(json!("/bin/../bin/sh"))), ["/bin/sh:f"]);
    assert_eq!(points(&shell, &anywhere), ["f"]);
    assert_eq!(points(&anywhere, &shell), ["f"]);

    let two_files = shell.merge(&at(json!("/bin/ls"))).unwrap();
    assert_eq!(two_files.states().len(), 3);
    for result in [two_files.merge(&anywhere), anywhere.merge(&two_files)] {
        assert!(matches!(result, Err(MergeError::Ambiguous { .. })));
    }
}

#[test]
fn disagreements_are_errors() {
    let refusing = |errno| star(json!([["a", {"symbol": "f"}, [{"name": "bpf", "errno": errno}]]]));
    let error = refusing(1).merge(&refusing(38)).unwrap_err().to_string();
    assert!(error.contains("bpf has two errnos"), "{error}");

    let strict = read(&refusing(1).to_json().replace("seccomp", "least-privilege"));
    let error = strict.merge(&refusing(1)).unwrap_err();
    assert!(matches!(error, MergeError::Modes(..)));
}

#[test]
fn the_build_that_addresses_came_from_stays() {
    let symbol = || star(json!([["a", {"path": "/bin/sh", "symbol": "f"}, []]]));
    let address = || star(json!([["a", {"path": "/bin/sh", "address": 64}, []]]));
    let build = |first: Policy, second: Policy| {
        let second = built(second, "/bin/../bin/sh", "bb");
        let merged = built(first, "/bin/sh", "aa").merge(&second);
        merged.map(|merged| Vec::from_iter(merged.builds().values().cloned()))
    };
    assert_eq!(build(symbol(), symbol()).unwrap(), ["bb"]);
    assert_eq!(build(symbol(), address()).unwrap(), ["bb"]);
    assert_eq!(build(address(), symbol()).unwrap(), ["aa"]);
    let error = build(address(), address()).unwrap_err();
    assert!(matches!(error, MergeError::Builds { .. }));
}

#[test]
fn a_rewritten_file_keeps_every_top_level_key() {
    let text = r#"{"z\"": [1.50, 123456789012345678901234567890], "$schema": "s",
        "builds": {"/a \"b\"": "00FF"}, "together": [[0]], "states": [{"id": 0, "syscalls": []}]}"#;
    let other = read(r#"{"$schema": "t", "by": "x", "states": [{"id": 0, "syscalls": []}]}"#);
    let merged = read(text).merge(&other).unwrap();
    let written = merged.to_json();
    let kept = r#"
  "z\"": [1.50, 123456789012345678901234567890],
  "$schema": "s",
  "by": "x",
  "builds": {
    "/a \"b\"": "00ff"
  },
  "together": [[0]],
"#;
    assert!(written.contains(kept), "{written}");
    assert_eq!(read(&written), merged);

    for (good, bad, reason) in [
        ("00FF", "0x1f", "hexadecimal"),
        ("[[0]]", "[[1]]", "state 1"),
    ] {
        let error = Policy::from_json(text.replace(good, bad).as_bytes()).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

/// `policy` in the mode of `model`, and without the errno entries on which two could disagree.
fn compatible(policy: &Policy, model: &Policy) -> Policy {
    let mut states = policy.states().to_vec();
    for state in &mut states {
        let is_allow = |entry: &Entry| !matches!(entry, Entry::Errno { .. });
        state.syscalls.retain(is_allow);
    }
    Policy::new(model.mode(), states).unwrap()
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn merging_again_changes_nothing(first in policy(), second in policy()) {
        prop_assert_eq!(&first.merge(&first).unwrap(), &first);
        let second = compatible(&second, &first);
        let merged = first.merge(&second).unwrap();
        prop_assert_eq!(&merged.merge(&second).unwrap(), &merged);
        prop_assert_eq!(&merged.merge(&first).unwrap(), &merged);
    }

    #[test]
    fn the_union_allows_all_of_each_and_invents_nothing(
        first in policy(), second in policy(), arguments in arguments(),
    ) {
        let second = compatible(&second, &first);
        let merged = first.merge(&second).unwrap();
        let enforced = merged.compile().states;
        let mut unclaimed = merged.states().to_vec();
        for input in [&first, &second] {
            let ids: Vec<_> = input.counterparts_in(&merged).into_iter().flatten().collect();
            prop_assert_eq!(ids.len(), input.states().len());
            for (id, before) in input.compile().states.iter().enumerate() {
                let after = &enforced[ids[id]];
                prop_assert!(before.next.iter().all(|&to| after.next.contains(&ids[to])));
                for call in before.table.numbers() {
                    for args in &arguments {
                        let allowed = before.table.verdict(call, args) == Verdict::Allow;
                        prop_assert!(!allowed || after.table.verdict(call, args) == Verdict::Allow);
                    }
                }
                let rest = &mut unclaimed[ids[id]];
                rest.syscalls.retain(|entry| !input.states()[id].syscalls.contains(entry));
                rest.next.retain(|&to| before.next.iter().all(|&own| ids[own] != to));
            }
        }
        prop_assert!(unclaimed.iter().all(|rest| rest.syscalls.is_empty() && rest.next.is_empty()));
    }
}
