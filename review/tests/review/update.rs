//! What an update adds, and what it leaves refused.

use serde_json::{Value, json};
use syscomb_policy::Policy;
use syscomb_review::{Diff, Grant, Reason, Update, WithheldReason};

use crate::support::{policy, read};
use crate::{lines, transition, violation, words};

fn update(policy: &Policy, log: &[Value]) -> Update {
    Update::new(policy, lines(log).as_bytes()).unwrap()
}

fn call(state: usize, name: &str) -> Value {
    violation(state, name, [0; 6])
}

/// As `STATE: ENTRY`, with a question mark after a companion.
fn added(update: &Update) -> Vec<String> {
    words(update.additions.iter().map(|addition| {
        let mark = if addition.reason == Reason::Companion {
            "?"
        } else {
            ""
        };
        match &addition.grant {
            Grant::Resource(access, target) => format!("{access} {target}"),
            Grant::Entry(entry) => format!("{}: {entry}{mark}", addition.state),
            Grant::Edge(to) => format!("{} -> {to}", addition.state),
        }
    }))
}

fn obstacles(update: &Update) -> Vec<WithheldReason> {
    update.withheld.iter().map(|each| each.reason).collect()
}

fn only_if(name: &str, index: u8, value: u64) -> Value {
    json!({"name": name, "args": [{"index": index, "op": "eq", "value": value, "width": 32}]})
}

#[test]
fn repeats_are_summed_and_what_is_allowed_is_not_added() {
    let policy = policy("seccomp", json!([[[], [1]], [["read"], []], [[], []]]));
    let mut repeats = call(1, "bind");
    repeats["count"] = u64::MAX.into();
    let stale = [
        call(0, "read"),
        call(1, "exit"),
        transition(0, 1),
        transition(1, 1),
    ];
    let log = [&stale[..], &[call(1, "BIND"), repeats, transition(1, 2)]].concat();
    let update = update(&policy, &log);
    assert_eq!(added(&update), ["1 -> 2", "1: bind"]);
    let Reason::Logged(evidence) = &update.additions[1].reason else {
        panic!("{update:?}");
    };
    assert_eq!((evidence.line, evidence.count), (5, u64::MAX));
}

#[test]
fn a_call_brings_what_learning_would_add() {
    let policy = policy("least-privilege", json!([[["futex", "mmap"], []]]));
    let expected = [
        "0: clone3",
        "0: rt_sigprocmask?",
        "0: sched_yield?",
        "0: clock_nanosleep?",
        "0: clone",
    ];
    assert_eq!(added(&update(&policy, &[call(0, "clone3")])), expected);
    let expected = ["0: execve", "0: @exec"];
    assert_eq!(added(&update(&policy, &[call(0, "execve")])), expected);
}

#[test]
fn clone3_never_gets_past_the_entries_for_clone() {
    for (clone, withheld) in [
        (json!("clone"), &[][..]),
        (only_if("clone", 0, 17), &[WithheldReason::RestrictedClone]),
        (
            json!({"name": "clone", "errno": 1}),
            &[WithheldReason::RestrictedClone],
        ),
    ] {
        let update = update(
            &policy("seccomp", json!([[[clone], []]])),
            &[call(0, "clone3")],
        );
        assert!(update.additions.is_empty(), "{update:?}");
        assert_eq!(obstacles(&update), withheld);
    }
}

#[test]
fn conditions_get_one_more_value_and_no_plain_entry() {
    let log = [violation(1, "socket", [10 | 7 << 32, 1, 2, 3, 4, 5])];
    let restricted = || json!([only_if("socket", 0, 2)]);
    for (mode, start, later, expected) in [
        (
            "seccomp",
            json!([]),
            restricted(),
            "1: socket if (u32)arg0 == 10",
        ),
        (
            "seccomp",
            restricted(),
            json!([]),
            "1: socket if (u32)arg0 == 10",
        ),
        ("least-privilege", restricted(), json!([]), "1: socket"),
    ] {
        let policy = policy(mode, json!([[start, [1]], [later, []]]));
        assert_eq!(added(&update(&policy, &log)), [expected]);
    }
}

#[test]
fn arguments_that_make_no_condition_are_withheld() {
    let no_timeout = json!({"name": "futex", "args": [{"index": 3, "op": "eq", "value": 0}]});
    let policy = policy("seccomp", json!([[[no_timeout], []]]));
    let with = |timeout| violation(0, "futex", [timeout; 6]);
    let mut without_args = with(1);
    without_args["args"] = json!([]);
    for log in [
        vec![with(0x7ffd_1234_5678)],
        vec![without_args],
        (1..500).map(with).collect(),
    ] {
        let update = update(&policy, &log);
        assert_eq!(update.policy, policy);
        assert_eq!(obstacles(&update), [WithheldReason::Conditions]);
        assert_eq!(update.withheld[0].evidence.count, log.len() as u64);
    }
}

#[test]
fn the_conditions_of_exec_are_not_the_authors() {
    let policy = policy("seccomp", json!([[["@exec"], []]]));
    let update = update(&policy, &[violation(0, "prctl", [15; 6])]);
    assert_eq!(added(&update), ["0: prctl"]);
    assert!(
        Diff::between(&policy, &update.policy).states[0]
            .lifted()
            .is_empty()
    );
}

#[test]
fn companions_undo_no_restriction() {
    let entries = json!([only_if("mmap", 2, 3), {"name": "mremap", "errno": 1}, "brk"]);
    let policy = policy("seccomp", json!([[entries, [1]], [["brk"], []]]));
    let update = update(&policy, &[call(1, "munmap")]);
    assert_eq!(added(&update), ["1: munmap", "0: madvise?", "1: madvise?"]);
}

#[test]
fn an_errno_entry_holds_in_its_state_and_its_loss_elsewhere_shows() {
    let policy = policy(
        "seccomp",
        json!([[[{"name": "bpf", "errno": 1}], [1]], [[], []]]),
    );
    let same_state = update(&policy, &[call(0, "bpf")]);
    assert_eq!(same_state.policy, policy);
    assert_eq!(obstacles(&same_state), [WithheldReason::Errno]);

    let diff = Diff::between(&policy, &update(&policy, &[call(1, "bpf")]).policy);
    assert_eq!(words(diff.states[0].lifted()), ["bpf fails with EPERM"]);
}

#[test]
fn what_no_policy_can_allow_is_withheld_and_bounded() {
    let policy = policy("seccomp", json!([[[], [1]], [[], []]]));
    let names = ["@exec", "i386_syscall_11", "x32_syscall_520"];
    let mut log = names.map(|name| call(0, name)).to_vec();
    log.push(transition(1, 0));
    use WithheldReason::*;
    let expected = [Unknown, OtherAbi, OtherAbi, EdgeToStart];
    assert_eq!(obstacles(&update(&policy, &log)), expected);

    log.extend((1000..3000).map(|number| call(0, &format!("syscall_{number}"))));
    let update = update(&policy, &log);
    assert!(update.policy == policy && update.withheld.len() < 100);
}

#[test]
fn states_go_by_name_and_an_unknown_one_is_an_error() {
    let policy = read(
        r#"{"states": [{"id": 0, "syscalls": [], "next": [1]},
            {"id": 1, "name": "serve", "probe": {"symbol": "f"}, "syscalls": []}]}"#,
    );
    let from = |state: Value, id: Value| {
        let line = json!({"event": "syscall", "syscall": "bind", "state": state, "state_id": id});
        Update::new(&policy, line.to_string().as_bytes())
    };
    let renumbered = from(json!("serve"), json!(0)).unwrap();
    assert_eq!(added(&renumbered), ["1: bind"]);
    assert!(renumbered.warnings[0][0].contains("another policy or version"));
    assert_eq!(added(&from(json!(1), Value::Null).unwrap()), ["1: bind"]);
    for (state, id) in [(json!("drain"), 1), (json!("1"), 1), (json!(2), 2)] {
        let error = from(state, json!(id)).unwrap_err().to_string();
        assert!(
            error.starts_with("line 1: the policy has no state"),
            "{error}"
        );
    }
}

#[test]
fn gaps_in_the_log_are_warned_of_once_each() {
    let policy = policy("seccomp", json!([[[], []]]));
    let mut killed = call(0, "bind");
    killed["action"] = "kill".into();
    let loss = json!({"event": "loss", "text": "\u{1b}[2J"});
    let log = lines(&[killed, loss.clone(), loss, json!({"event": "new"})]) + "{\"ev";
    let update = Update::new(&policy, log.as_bytes()).unwrap();
    assert_eq!(added(&update), ["0: bind"]);
    let expected = [
        "not \"log\"",
        r"\u{1b}[2J (and 1 more",
        "\"new\"",
        "half-written",
    ];
    assert_eq!(update.warnings[0].len(), expected.len());
    for (warning, piece) in update.warnings[0].iter().zip(expected) {
        assert!(warning.contains(piece), "{warning}");
    }
}
