//! What an export adds, refuses and says.

use serde_json::{Value, json};
use syscomb_formats::systemd::{self, Conditions};
use syscomb_formats::{Export, Startup, oci};
use syscomb_policy::Verdict::{Allow, Deny, Errno};
use syscomb_policy::{Action, Entries, Entry, Policy};

use crate::support::*;

pub const EXACT: Export = Export {
    action: Action::Errno,
    startup: Startup::Nothing,
};

fn when(name: &str, args: Value) -> Value {
    json!({"name": name, "args": args})
}

#[test]
fn states_are_flattened_and_unreachable_ones_left_out() {
    let state = |id, call, next: &[usize]| {
        let probe = (id > 0).then(|| json!({"symbol": format!("point{id}")}));
        json!({"id": id, "name": format!("a\n%n \"{id}"), "probe": probe, "syscalls": [call], "next": next})
    };
    let states = [
        state(0, "bind", &[1]),
        state(1, "accept4", &[]),
        state(2, "mount", &[]),
    ];
    let text = json!({"mode": "least-privilege", "states": states}).to_string();
    let phased = Policy::from_json(text.as_bytes()).unwrap();
    let flat = policy(json!(["accept4", "bind"]));

    let exported = oci::export(&phased, EXACT).unwrap();
    assert_eq!(exported.result, oci::export(&flat, EXACT).unwrap().result);
    assert_notes(&exported, "flattened 3 states");
    let unit = |policy| {
        systemd::export(policy, EXACT, Conditions::Fail)
            .unwrap()
            .result
    };
    assert_eq!(unit(&phased), unit(&flat));
}

#[test]
fn every_added_call_is_named() {
    let source = policy(json!([
        "bind",
        when("write", json!([{"index": 0, "op": "eq", "value": 1}]))
    ]));
    let mut sizes = Vec::new();
    for startup in [Startup::Full, Startup::NoNewPrivileges] {
        let exported = oci::export(&source, Export { startup, ..EXACT }).unwrap();
        assert_notes(&exported, "wider than the rule \"write if arg0 == 1\"");
        let said = exported.notes.join(" ");
        let said: Vec<_> = said.split([' ', ',']).collect();
        let table = from_oci(&exported.result)
            .unwrap()
            .result
            .compile()
            .states
            .remove(0)
            .table;
        let own = source.compile().states.remove(0).table;
        for added in table
            .entries()
            .filter(|entry| !matches!(entry, Entry::Errno { .. }))
            .filter(|entry| own.entries().all(|known| known != *entry))
        {
            assert!(said.contains(&added.name()), "{added}");
        }
        sizes.push(table.numbers().count());
    }
    assert!(sizes[0] > sizes[1]);
}

#[test]
fn the_librarys_own_prctl_is_not_exported() {
    let exported = oci::export(&policy(json!(["@exec"])), EXACT).unwrap();
    assert_verdicts(
        &from_oci(exported.result).unwrap(),
        &[("prctl", &[59, 1], Deny)],
    );
    assert!(
        systemd::export(
            &policy(json!(["@exec"])),
            Export::default(),
            Conditions::Fail
        )
        .is_ok()
    );
}

#[test]
fn what_takes_too_many_rules_is_named() {
    let differs = |index| json!({"index": index, "op": "ne", "value": 5, "width": 32});
    let source = policy(json!([when("dup2", json!([differs(0), differs(1)]))]));
    assert_fails(
        oci::export(&source, EXACT),
        "\"dup2 if (u32)arg0 != 5 and (u32)arg1 != 5\"",
    );
}

#[test]
fn orderings_that_libseccomp_would_merge_wrongly_become_patterns() {
    let beyond = |value: u64| {
        let low = when("dup", json!([{"index": 0, "op": "le", "value": 1}]));
        let high = when("dup", json!([{"index": 0, "op": "gt", "value": value}]));
        oci::export(&policy(json!([low, high])), EXACT)
            .unwrap()
            .result
    };
    assert!(beyond(40).contains("SCMP_CMP_GT"));
    assert!(!beyond(0x1_ffff_ffff).contains("SCMP_CMP_GT"));
}

#[test]
fn kubernetes_gets_valid_names_and_numbers() {
    let source = policy(json!(["read"]));
    for (text, name) in [
        ("My App\n: \"x\".v2", "my-app-x-v2"),
        ("é", "syscomb"),
        ("no", "no"),
    ] {
        assert_eq!(oci::resource_name(text), name);
        let yaml = oci::export_resource(&source, EXACT, name).unwrap().result;
        assert!(yaml.contains(&format!("\n  name: \"{name}\"\n")), "{yaml}");
    }
    assert_fails(
        oci::export_resource(&source, EXACT, "a\nkind: Pod"),
        "not a Kubernetes name",
    );
    let negative = policy(json!([when(
        "fchdir",
        json!([{"index": 0, "op": "eq", "value": -100}])
    )]));
    assert_fails(oci::export_resource(&negative, EXACT, "app"), "fchdir if");
}

#[test]
fn kubernetes_gets_an_errno_beside_conditions_without_the_top_bit() {
    let family = |value| when("socket", json!([{"index": 0, "op": "eq", "value": value}]));
    let source = policy(json!([family(1), family(2), {"name": "socket", "errno": 97}]));
    let exported = oci::export_resource(&source, EXACT, "app").unwrap();
    assert_notes(&exported, "socket: a SeccompProfile cannot test bit 63");
    let copy = from_oci(exported.result).unwrap();
    assert_notes(&copy, "(EAFNOSUPPORT, EPERM)");
    assert_verdicts(
        &copy,
        &[("socket", &[2], Allow), ("socket", &[1 << 63 | 2], EPERM)],
    );
}

#[test]
fn systemd_takes_conditions_only_when_told_how() {
    let source = policy(json!([
        when("socket", json!([{"index": 0, "op": "eq", "value": 1}])),
        {"name": "socket", "errno": "EACCES"},
    ]));
    let export = |conditions| systemd::export(&source, Export::default(), conditions);
    assert_fails(export(Conditions::Fail), "the rule \"socket if arg0 == 1\"");
    for (choice, note, verdict) in [
        (Conditions::Allow, "wider", Allow),
        (Conditions::Refuse, "narrower", Errno(13)),
    ] {
        let exported = export(choice).unwrap();
        assert_notes(
            &exported,
            &format!("{note} than the rule \"socket if arg0 == 1\""),
        );
        assert_verdicts(
            &from_systemd(exported.result).unwrap(),
            &[("socket", &[2], verdict)],
        );
    }
}

#[test]
fn a_drop_in_replaces_the_units_filter_and_never_repeats_its_default() {
    let source = policy(json!(["bind", {"name": "acct", "errno": "EPERM"}]));
    let drop_in = systemd::export(&source, EXACT, Conditions::Fail)
        .unwrap()
        .result;
    assert!(!drop_in.contains(":EPERM"), "{drop_in}");
    for own in ["@system-service", "~bpf"] {
        let merged = from_systemd(format!("[Service]\nSystemCallFilter={own}\n{drop_in}")).unwrap();
        assert_verdicts(
            &merged,
            &[
                ("bind", &[], Allow),
                ("listen", &[], Deny),
                ("getpid", &[], Deny),
            ],
        );
    }
}

#[test]
fn a_logging_drop_in_lifts_the_units_filter() {
    let options = Export {
        action: Action::Log,
        ..EXACT
    };
    let exported = systemd::export(&policy(json!(["bind"])), options, Conditions::Fail).unwrap();
    assert_notes(&exported, "SystemCallFilter= off");
    let unit = "[Service]\nProtectClock=yes\nSystemCallFilter=read\n";
    let merged = from_systemd(format!("{unit}{}", exported.result)).unwrap();
    assert_verdicts(&merged, &[("listen", &[], Allow)]);
}

#[test]
fn a_killing_profile_lets_runc_exec_survive() {
    let options = Export {
        action: Action::Kill,
        startup: Startup::Full,
    };
    let exported = oci::export(&policy(json!(["bind"])), options).unwrap();
    assert_notes(&exported, "since runc tries them");
    let rows: &[(_, &[u64], _)] = &[
        ("gettid", &[], Allow),
        ("faccessat", &[], Allow),
        ("open_tree", &[], ENOSYS),
        ("fsopen", &[], ENOSYS),
        ("move_mount", &[], Deny),
    ];
    assert_verdicts(&from_oci(exported.result).unwrap(), rows);
}
