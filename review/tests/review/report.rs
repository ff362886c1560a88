//! The figures of a report.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::json;
use syscomb_policy::Action;
use syscomb_policy::seccomp::{evaluate, program};
use syscomb_review::{Condition, Report};

use crate::generate::{self, arguments, seeded};
use crate::support::{RUNTIME, call, call_numbers, policy};

#[test]
fn hijacked_code_gets_later_states_and_the_runtime_list() {
    let states = json!([[["bind", "socket"], [1]], [["read"], [2]], [["clone"], []]]);
    let report = Report::of(&policy("least-privilege", states));
    let middle = &report.states[1];
    assert_eq!((report.flat.size, &middle.own[..]), (8, &["read"][..]));
    assert_eq!(
        middle.allowed.figures(),
        ["5", "37.5%", "17 of 17", "45 of 45"]
    );
    assert_eq!(
        middle.hijacked.figures(),
        ["8", "0.0%", "16 of 17", "43 of 45"]
    );
    assert_eq!(
        middle.hijacked.cves_open,
        ["CVE-2014-4699", "CVE-2019-11815"]
    );
    assert_eq!(middle.hijacked.substitutes["fork"], ["clone"]);
    assert_eq!(report.states[0].hijacked.reduction_percent, -25.0);

    let cves: BTreeSet<_> = middle.allowed.cves_blocked.iter().collect();
    assert_eq!(cves.len(), 45);
}

#[test]
fn a_condition_counts_as_allowed_and_an_errno_as_blocked() {
    let socket = json!({"name": "socket", "args": [{"index": 0, "op": "eq", "value": 1}]});
    let entries = json!([socket, {"name": "bind", "errno": 1}, "io_uring_setup"]);
    let flat = Report::of(&policy("seccomp", json!([[entries, []]]))).flat;
    assert_eq!(flat.sensitive_allowed, ["socket"]);
    assert_eq!(flat.substitutes["bind"], ["io_uring_setup"]);
}

#[test]
fn a_process_is_the_union_of_its_threads() {
    let states = json!([
        [["bind"], [1, 3]],
        [["listen"], [2]],
        [["accept4"], []],
        [["connect"], []],
        [["ptrace"], []]
    ]);
    let policy = policy("seccomp", states).with_together(vec![vec![1, 2]]);
    let processes = Report::of(&policy.unwrap()).processes;
    let found = processes.iter();
    let found = found.map(|each| (each.condition, each.hijacked.sensitive_allowed.join(" ")));
    let expected = [
        (Condition::Always, "accept4 bind connect listen"),
        (Condition::PastTheStart, "accept4 connect listen"),
        (Condition::Settled, "accept4 connect"),
        (Condition::Recorded, "accept4 listen"),
    ];
    assert_eq!(
        Vec::from_iter(found),
        expected.map(|(when, calls)| (when, calls.to_owned()))
    );
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_kernel_filter_lets_through_nothing_that_is_called_blocked(
        policy in generate::policy(), mut arguments in arguments(),
    ) {
        let (offset, length) = RUNTIME.dispatch.unwrap();
        arguments.extend([[59, 1, offset, length, 0, 0], [1, 0, 0, 0, 0, 0]]);
        let (compiled, report) = (policy.compile(), Report::of(&policy));
        for state in &report.states {
            let filter = program(&compiled, state.id, Action::Kill, RUNTIME).unwrap();
            for number in call_numbers().filter(|&number| !state.hijacked.allows(number)) {
                for &args in &arguments {
                    prop_assert_ne!(evaluate(&filter, &call(number, args)), 0x7fff_0000, "allowed");
                }
            }
            let bound = &report.processes[0].hijacked.syscalls;
            prop_assert!(!state.reachable || state.hijacked.syscalls.iter().all(|c| bound.contains(c)));
        }
    }
}
