//! SeccompProfile resources.

use serde_json::json;
use syscomb_formats::oci::Options;
use syscomb_policy::Verdict::{Allow, Deny};

use crate::support::*;

fn resource(name: &str, spec: &str) -> String {
    format!("---\nkind: SeccompProfile\nmetadata:\n  name: {name}\nspec: {{{spec}}}\n")
}

fn allowing(name: &str, call: &str, base: &str) -> String {
    let rules = format!("[{{action: SCMP_ACT_ALLOW, names: [{call}]}}]");
    resource(
        name,
        &format!("defaultAction: SCMP_ACT_ERRNO, syscalls: {rules}, baseProfileName: '{base}'"),
    )
}

#[test]
fn the_first_profile_is_taken_unless_one_is_named() {
    let text = [
        "kind: Pod\nspec: {containers: []}\n".into(),
        resource("none", "defaultAction: SCMP_ACT_ERRNO"),
        resource("logs", "defaultAction: SCMP_ACT_LOG"),
        "---\n".into(),
    ];
    let files = Memory::new(text.concat());
    let named = |name: &str| {
        files.oci(&Options {
            profile: Some(name.into()),
            ..Options::default()
        })
    };

    let first = files.oci(&Options::default()).unwrap();
    assert_eq!(first.result, policy(json!([])));
    assert_notes(&first, "took the first profile, \"none\"");
    let logs = named("logs").unwrap();
    assert_verdicts(&logs, &[("mount", &[], Allow)]);
    assert_notes(&logs, "no longer logged");
    assert_fails(named("other"), "there are [\"none\", \"logs\"]");
    assert_fails(from_oci(&text[0]), "neither");
    let misspelt = text
        .concat()
        .replacen("SeccompProfile", "Seccompprofile", 1);
    assert_fails(
        from_oci(misspelt),
        "\"none\" has the kind \"Seccompprofile\"",
    );
}

#[test]
fn a_list_from_kubectl_is_read() {
    let item = json!({"kind": "SeccompProfile", "spec": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"action": "SCMP_ACT_ERRNO", "errnoRet": 0, "names": ["mount"]},
    ]}});
    let imported = from_oci(json!({"kind": "List", "items": [item]}).to_string()).unwrap();
    assert_verdicts(&imported, &[("mount", &[], EPERM), ("read", &[], Allow)]);
}

#[test]
fn bases_are_found_in_the_file_and_beside_it() {
    let files =
        Memory::new(allowing("app", "read", "middle") + &allowing("middle", "write", "runc"))
            .with("/here/broken.yaml", "[")
            .with("/here/runtime.yml", allowing("runc", "execve", ""));
    let imported = files.oci(&Options::default()).unwrap();
    assert_eq!(allowed(&imported), "execve read write");
    assert_notes(&imported, "\"runc\" from \"/here/runtime.yml\"");

    let files = files.with("/here/rival.yaml", allowing("runc", "mount", ""));
    assert_fails(files.oci(&Options::default()), "choose one with --base");
}

#[test]
fn a_base_that_is_not_at_hand_needs_its_file() {
    let files = Memory::new(allowing("app", "read", "oci://registry.example/runc:v1"))
        .with("/pulled.yaml", allowing("runc", "execve", ""));
    assert_fails(files.oci(&Options::default()), "--base");
    let options = Options {
        base: Some("/pulled.yaml".into()),
        ..Options::default()
    };
    assert_eq!(allowed(&files.oci(&options).unwrap()), "execve read");
    assert_fails(
        from_oci(allowing("a", "read", "b") + &allowing("b", "read", "a")),
        "cycle",
    );
}

#[test]
fn a_leading_zero_is_octal_as_in_kubernetes() {
    let rule =
        "{action: SCMP_ACT_ALLOW, names: [umask], args: [{index: 0, op: SCMP_CMP_EQ, value: 022}]}";
    let text = resource(
        "app",
        &format!("defaultAction: SCMP_ACT_ERRNO, syscalls: [{rule}]"),
    );
    assert_verdicts(
        &from_oci(text).unwrap(),
        &[("umask", &[0o22], Allow), ("umask", &[22], Deny)],
    );
}

#[test]
fn an_allowing_rule_wins_between_a_profile_and_its_base() {
    let with_rule = |name, action, base| {
        let rules = format!("[{{action: SCMP_ACT_{action}, names: [mount]}}]");
        let spec = format!("syscalls: {rules}, baseProfileName: '{base}'");
        resource(name, &format!("defaultAction: SCMP_ACT_ERRNO, {spec}"))
    };
    for (own, base) in [("ALLOW", "KILL"), ("KILL", "ALLOW")] {
        let imported =
            from_oci(with_rule("app", own, "base") + &with_rule("base", base, "")).unwrap();
        assert_verdicts(&imported, &[("mount", &[], Allow)]);
        assert_notes(&imported, "may answer otherwise for: mount");
    }
}
