//! The syscall table, and what an action makes of a verdict.

use serde_json::json;
use syscomb_policy::{Action, Verdict, syscalls};

use crate::support::{number, policy};

#[test]
fn names_and_numbers_are_inverse() {
    for (number, name) in syscalls::all() {
        assert_eq!(syscalls::number(name), Some(number));
        assert_eq!(syscalls::number(&name.to_uppercase()), Some(number));
    }
    assert_eq!(syscalls::number(""), None);
    for unknown in [337, 423, 511, 512, u32::MAX] {
        assert_eq!(syscalls::name(unknown), None);
    }
}

#[test]
fn the_table_is_current_and_spelt_as_strace_spells_it() {
    let named = [
        (0, "read"),
        (17, "pread64"),
        (156, "_sysctl"),
        (262, "newfstatat"),
        (335, "uretprobe"),
        (336, "uprobe"),
        (462, "mseal"),
        (469, "file_setattr"),
    ];
    for (number, name) in named {
        assert_eq!(syscalls::name(number), Some(name));
    }
    assert!(
        (0..=336)
            .chain(424..=469)
            .all(|number| syscalls::name(number).is_some())
    );
}

#[test]
fn the_action_log_reports_only_what_would_be_a_violation() {
    let quiet = json!({"name": "mkdir", "errno": "EACCES"});
    let states = json!([[[quiet, "clone"], [1]], [[], []]]);
    let states = policy("least-privilege", states).compile().states;
    let cases = [
        (0, number("mkdir"), Verdict::Errno(13), Verdict::Allow),
        (0, number("clone3"), Verdict::Missing, Verdict::Allow),
        (1, number("clone3"), Verdict::Missing, Verdict::Deny),
        (1, number("mkdir"), Verdict::Deny, Verdict::Deny),
        (1, 600, Verdict::Missing, Verdict::Allow),
    ];
    for (id, call, enforced, logged) in cases {
        let table = &states[id].table;
        let under = |action| table.under(action, call, table.refusal(call));
        let found = [Action::Errno, Action::Kill, Action::Log].map(under);
        assert_eq!(found, [enforced, enforced, logged], "{call} in state {id}");
    }
}
