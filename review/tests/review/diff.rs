//! What differs between two policies.

use proptest::prelude::*;
use serde_json::json;
use syscomb_policy::{Policy, State, Verdict};
use syscomb_review::Diff;

use crate::generate::{self, arguments, seeded};
use crate::support::{policy, read};
use crate::words;

#[test]
fn a_gain_shows_where_it_is_listed_and_where_it_is_enforced() {
    let diff = |mode| {
        let with = |later| policy(mode, json!([[["bind"], [1]], [later, []]]));
        Diff::between(&with(["read"]), &with(["write"])).states
    };
    let [start, later] = &diff("seccomp")[..] else {
        panic!()
    };
    assert_eq!(words(&later.own.gained), ["write"]);
    assert_eq!(words(&start.enforced.lost), ["read"]);
    assert!(start.own.is_empty() && start.kernel.is_empty());

    let [start, _] = &diff("least-privilege")[..] else {
        panic!()
    };
    assert_eq!(words(&start.kernel.gained), ["write"]);
    assert!(start.enforced.is_empty());
}

#[test]
fn a_state_whose_point_moved_is_known_by_its_name() {
    let text = r#"{"states": [{"id": 0, "syscalls": [], "next": [1]},
        {"id": 1, "name": "serve", "probe": {"symbol": "f"}, "syscalls": ["read"]}]}"#;
    let moved = text.replace("\"f\"", "\"g\"");
    let [state] = &Diff::between(&read(text), &read(&moved)).states[..] else {
        panic!()
    };
    assert!(state.point.is_some() && state.own.is_empty());

    let replaced = Diff::between(&read(text), &read(&moved.replace("serve", "drain")));
    let ids: Vec<_> = replaced
        .states
        .iter()
        .map(|s| (s.before, s.after))
        .collect();
    assert_eq!(ids, [(Some(0), Some(0)), (None, Some(1)), (Some(1), None)]);
}

/// With the states after the start in the opposite order.
fn reversed(policy: &Policy) -> Policy {
    let count = policy.states().len();
    let other = |id: usize| (count - id) % count;
    let state = |id: usize| {
        let state = policy.states()[other(id)].clone();
        let next = state.next.iter().map(|&to| other(to)).collect();
        State { next, ..state }
    };
    policy.with_states((0..count).map(state).collect()).unwrap()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn the_order_of_states_moves_no_own_entry_or_edge(policy in generate::policy()) {
        prop_assert!(Diff::between(&policy, &policy).is_empty());
        // A cycle takes the errno of its lowest id, so the tables may differ.
        for state in Diff::between(&policy, &reversed(&policy)).states {
            prop_assert!(state.own.is_empty() && state.next.is_empty() && state.point.is_none());
        }
    }

    #[test]
    fn one_ways_gains_are_the_other_ways_losses(a in generate::policy(), b in generate::policy()) {
        let (there, back) = (Diff::between(&a, &b).states, Diff::between(&b, &a).states);
        prop_assert_eq!(there.len(), back.len());
        for state in there {
            let ids = (state.after, state.before);
            let mirror = back.iter().find(|other| (other.before, other.after) == ids).unwrap();
            prop_assert_eq!(&state.own.gained, &mirror.own.lost);
            prop_assert_eq!(&state.enforced.gained, &mirror.enforced.lost);
            prop_assert_eq!(&state.next.gained, &mirror.next.lost);
        }
    }

    #[test]
    fn no_newly_allowed_call_goes_unshown(
        a in generate::policy(), b in generate::policy(), arguments in arguments(),
    ) {
        let (old, new) = (&a.compile().states[0].table, &b.compile().states[0].table);
        let diff = Diff::between(&a, &b);
        let start = diff.states.iter().filter(|state| state.after == Some(0));
        let gained: Vec<_> = start.flat_map(|state| &state.enforced.gained).collect();
        for call in new.numbers() {
            let is_new = |args| {
                new.verdict(call, args) == Verdict::Allow && old.verdict(call, args) != Verdict::Allow
            };
            let is_shown = gained.iter().any(|entry| entry.number() == Some(call));
            prop_assert!(is_shown || !arguments.iter().any(is_new));
        }
    }
}
