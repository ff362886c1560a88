//! The importers against direct readings of their sources, and the exporters against the importers.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use syscomb_formats::systemd::Conditions;
use syscomb_formats::{Converted, Export, oci, systemd};
use syscomb_policy::{Action, Group, Policy, Verdict, syscalls};

use crate::exports::EXACT;
use crate::generate::{self, CALLS, answer, arguments, atom, damaged, seeded};
use crate::support::*;

type Importer = fn(Vec<u8>) -> Imported;

const SAMPLES: [(Importer, &str); 4] = [
    (from_oci, include_str!("../samples/profile.json")),
    (from_oci, include_str!("../samples/profile.yaml")),
    (from_systemd, include_str!("../samples/unit.service")),
    (from_minijail, include_str!("../samples/jail.policy")),
];

fn holds(&(index, op, value): &(usize, &str, u64), args: &[u64; 6]) -> bool {
    let argument = args[index];
    match op {
        "==" | "EQ" => argument == value,
        "!=" | "NE" => argument != value,
        "<" | "LT" => argument < value,
        "<=" | "LE" => argument <= value,
        ">" | "GT" => argument > value,
        ">=" | "GE" => argument >= value,
        "&" => argument & value != 0,
        "in" => argument | value == value,
        _ => argument & value == 0,
    }
}

/// With two conditions on one argument, any condition will do.
fn matches_under_runc(atoms: &[(usize, &str, u64)], args: &[u64; 6]) -> bool {
    let repeats = |index| atoms.iter().filter(|atom| atom.0 == index).count() > 1;
    if (0..6).any(repeats) {
        atoms.iter().any(|atom| holds(atom, args))
    } else {
        atoms.iter().all(|atom| holds(atom, args))
    }
}

/// Calls `check` with each call, its arguments and the policy's verdict.
fn each_verdict(
    policy: &Policy,
    arguments: &[[u64; 6]],
    mut check: impl FnMut(&str, &[u64; 6], Verdict),
) {
    let table = &policy.compile().states[0].table;
    for call in CALLS {
        for args in arguments {
            check(
                call,
                args,
                table.verdict(syscalls::parse(call).unwrap(), args),
            );
        }
    }
}

fn is_noted(imported: &Converted<Policy>, start: &str) -> bool {
    imported.notes.iter().any(|note| note.starts_with(start))
}

/// One refusal may stand for another, if a note says so.
fn is_same_or_noted(
    verdict: Verdict,
    expected: Verdict,
    call: &str,
    by: &Converted<Policy>,
) -> bool {
    let both_refuse = ![verdict, expected].contains(&Verdict::Allow);
    verdict == expected || both_refuse && is_noted(by, &format!("{call}: the source's refusal"))
}

/// Under `action`, `copy` answers as `source` does.
fn assert_same(source: &Policy, copy: &Converted<Policy>, action: Action, arguments: &[[u64; 6]]) {
    let answer = |verdict| match verdict {
        Verdict::Deny if action == Action::Errno => EPERM,
        other => other,
    };
    let table = &source.compile().states[0].table;
    each_verdict(&copy.result, arguments, |call, args, verdict| {
        let expected = table.verdict(syscalls::parse(call).unwrap(), args);
        assert!(
            is_same_or_noted(answer(verdict), answer(expected), call, copy),
            "{call}{args:x?}"
        );
    });
}

#[test]
fn damaged_files_give_an_error_or_a_policy_that_loads() {
    for (import, sample) in SAMPLES {
        proptest!(seeded(300), |(bytes in damaged(sample))| {
            if let Ok(Converted { result, .. }) = import(bytes) {
                assert_eq!(Policy::from_json(result.to_json().as_bytes()), Ok(result));
            }
        });
    }
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    for (import, sample) in SAMPLES {
        let utf16 = format!("\u{feff}{sample}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let saved = [
            format!("\u{feff}{sample}"),
            sample.replace('\n', "\r\n"),
            sample.replace('\n', "\r"),
            sample.trim_end().into(),
        ];
        let clean = import(sample.into()).unwrap().result;
        for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(import(bytes).unwrap().result, clean);
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn minijail_allows_just_what_its_first_matching_filter_does(
        lines in vec((select(&CALLS), vec(atom(&["==", "!=", "<", "<=", ">", ">=", "&", "in"]), 0..3), answer()), 1..9),
        arguments in arguments(),
    ) {
        let line = |(call, atoms, answer): &(&str, Vec<(usize, &str, u64)>, Verdict)| {
            let atoms = atoms.iter().map(|(index, op, value)| format!("arg{index} {op} {value:#x}"));
            let expression = Vec::from_iter(atoms).join(" && ");
            let action = match answer {
                Verdict::Allow => "allow".into(),
                Verdict::Errno(errno) => format!("return {errno}"),
                _ => "kill".into(),
            };
            format!("{call}: {{{}}}\n", format!("{expression};{action}").trim_start_matches(';'))
        };
        let imported = from_minijail(String::from_iter(lines.iter().map(line))).unwrap();
        each_verdict(&imported.result, &arguments, |call, args, verdict| {
            let first = lines.iter().find(|line| line.0 == call && line.1.iter().all(|atom| holds(atom, args)));
            let expected = first.map_or(Verdict::Deny, |line| line.2);
            assert!(is_same_or_noted(verdict, expected, call, &imported), "{call}{args:x?}");
        });
    }

    #[test]
    fn oci_never_allows_what_no_matching_rule_allows(
        rules in vec((select(&CALLS), vec(atom(&["EQ", "NE", "LT", "LE", "GT", "GE", "MASKED_EQ"]), 0..3), any::<bool>()), 0..8),
        by_default: bool,
        arguments in arguments(),
    ) {
        let action = |allows| if allows { "SCMP_ACT_ALLOW" } else { "SCMP_ACT_ERRNO" };
        let written = rules.iter().map(|(call, atoms, allows)| {
            let args = atoms.iter().map(|(index, op, value)| json!({"index": index, "op": format!("SCMP_CMP_{op}"), "value": value}));
            json!({"names": [call], "action": action(*allows), "args": Vec::from_iter(args)})
        });
        let profile = json!({"defaultAction": action(by_default), "syscalls": Vec::from_iter(written)});
        let imported = from_oci(profile.to_string()).unwrap();
        each_verdict(&imported.result, &arguments, |call, args, verdict| {
            let mut matching = rules.iter().filter(|rule| rule.0 == call && matches_under_runc(&rule.1, args));
            let expected = by_default != matching.any(|rule| rule.2 != by_default);
            let allows = verdict == Verdict::Allow;
            assert!(allows == expected || (expected && is_noted(&imported, "syscalls[")), "{call}{args:x?}");
        });
    }

    #[test]
    fn systemd_gives_each_call_the_last_word_on_it(
        lines in vec((any::<bool>(), vec(select(vec!["dup", "getpid", "@swap", "@network-io", "@privileged"]), 0..3)), 1..6),
    ) {
        let line = |(refuses, words): &(bool, Vec<&str>)| {
            format!("SystemCallFilter={}{}\n", if *refuses { "~" } else { "" }, words.join(" "))
        };
        let imported = from_systemd(format!("[Service]\n{}", String::from_iter(lines.iter().map(line))));
        let lines = lines.rsplit(|(refuses, words)| !refuses && words.is_empty()).next().unwrap();
        prop_assert_eq!(imported.is_err(), lines.is_empty());
        if let Ok(imported) = imported {
            each_verdict(&imported.result, &[[0; 6]], |call, _, verdict| {
                let number = syscalls::parse(call).unwrap();
                let covers = |word: &&str| *word == call || Group::parse(word, syscomb_policy::Version::One).is_ok_and(|group| group.calls().contains(&number));
                let last = lines.iter().rfind(|line| line.1.iter().any(covers));
                let expected = last.map_or(lines[0].0 || call == "getpid", |line| !line.0);
                assert_eq!(verdict == Verdict::Allow, expected, "{call}");
            });
        }
    }

    #[test]
    fn oci_and_kubernetes_round_trip(
        source in generate::policy(2),
        action in select(vec![Action::Errno, Action::Kill]),
        arguments in arguments(),
    ) {
        let options = Export { action, ..EXACT };
        for exported in [oci::export(&source, options), oci::export_resource(&source, options, "app")] {
            match exported {
                Ok(exported) => assert_same(&source, &from_oci(exported.result).unwrap(), action, &arguments),
                refused => assert_fails(refused, "cannot express the rule"),
            }
        }
    }

    #[test]
    fn systemd_round_trips(source in generate::policy(0), action in select(vec![Action::Errno, Action::Kill])) {
        let exported = systemd::export(&source, Export { action, ..EXACT }, Conditions::Fail).unwrap();
        assert_same(&source, &from_systemd(exported.result).unwrap(), action, &[[0; 6]]);
    }
}
