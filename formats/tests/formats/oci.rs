//! OCI, Docker and Podman profiles.

use serde_json::{Value, json};
use syscomb_formats::Unknown;
use syscomb_formats::oci::{Host, Options};
use syscomb_policy::Verdict::{Allow, Deny, Errno};

use crate::support::*;

fn profile(default: &str, rules: Value) -> String {
    json!({"defaultAction": format!("SCMP_ACT_{default}"), "syscalls": rules}).to_string()
}

fn rule(name: &str, action: &str, args: &[(u8, &str, u64)]) -> Value {
    let argument = |&(index, op, value): &(u8, &str, u64)| json!({"index": index, "op": format!("SCMP_CMP_{op}"), "value": value});
    let args: Vec<_> = args.iter().map(argument).collect();
    json!({"names": [name], "action": format!("SCMP_ACT_{action}"), "args": args})
}

fn with(mut rule: Value, key: &str, value: Value) -> Value {
    rule[key] = value;
    rule
}

#[test]
fn conditions_are_anded_and_rules_are_ored() {
    let rules = json!([
        rule("socket", "ALLOW", &[(0, "EQ", 2), (1, "LT", 3)]),
        rule("socket", "ALLOW", &[(0, "EQ", 1)]),
        rule("clone", "ALLOW", &[(0, "MASKED_EQ", 0x7e02_0000)]),
    ]);
    let rows: &[(_, &[u64], _)] = &[
        ("socket", &[2, 1], Allow),
        ("socket", &[2, 3], Deny),
        ("socket", &[1, 3], Allow),
        ("clone", &[0x11], Allow),
        ("clone", &[0x7e02_0000], Deny),
        ("clone3", &[], ENOSYS),
    ];
    assert_verdicts(&from_oci(profile("ERRNO", rules)).unwrap(), rows);
}

#[test]
fn includes_need_all_and_excludes_any() {
    let both = json!({"caps": ["CAP_BPF", "CAP_SYS_ADMIN"]});
    let allow = |name, key, filter| with(rule(name, "ALLOW", &[]), key, filter);
    let rules = json!([
        allow("bpf", "includes", both.clone()),
        allow("read", "excludes", both),
        allow(
            "arch_prctl",
            "includes",
            json!({"arches": ["x32", "amd64"]})
        ),
        allow("write", "includes", json!({"arches": ["x86_64"]})),
        allow("close", "excludes", json!({"arches": ["amd64"]})),
        allow("ptrace", "includes", json!({"minKernel": "4.8"})),
        allow("kcmp", "excludes", json!({"minKernel": "4.8"})),
    ]);
    let files = Memory::new(profile("ERRNO", rules));
    let cases: [(&[&str], _, _); 3] = [
        (&[], "4.10.2-generic", "arch_prctl ptrace read"),
        (&["bpf"], "4.8", "arch_prctl ptrace"),
        (&["CAP_BPF", "SYS_ADMIN"], "4.7", "arch_prctl bpf kcmp"),
    ];
    for (held, kernel, expected) in cases {
        let host = Host {
            capabilities: held.iter().map(|name| name.parse().unwrap()).collect(),
            kernel: kernel.parse().unwrap(),
        };
        let imported = files
            .oci(&Options {
                host,
                ..Options::default()
            })
            .unwrap();
        assert_eq!(allowed(&imported), expected);
        assert_notes(&imported, "assumed Linux 4.");
    }
}

#[test]
fn errnos_are_numbers_or_names() {
    let text = json!({"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 38, "syscalls": [
        rule("acct", "ERRNO", &[]),
        with(rule("swapon", "ERRNO", &[]), "errnoRet", json!(13)),
        with(with(rule("bpf", "ERRNO", &[]), "errnoRet", json!(1)), "errno", json!("EINVAL")),
    ]});
    let rows: &[(_, &[u64], _)] = &[
        ("acct", &[], EPERM),
        ("swapon", &[], Errno(13)),
        ("bpf", &[], Errno(22)),
        ("read", &[], ENOSYS),
    ];
    assert_verdicts(&from_oci(text.to_string()).unwrap(), rows);
}

#[test]
fn only_the_very_action_of_the_default_is_skipped() {
    for (default, first, second, verdict) in [
        ("KILL", "KILL_THREAD", "ALLOW", Allow),
        ("KILL", "KILL_PROCESS", "ALLOW", Deny),
        ("KILL", "TRAP", "ALLOW", Deny),
        ("TRAP", "KILL", "ALLOW", Deny),
        ("LOG", "LOG", "KILL", Deny),
        ("LOG", "ALLOW", "KILL", Allow),
    ] {
        let rules = json!([rule("mkdir", first, &[]), rule("mkdir", second, &[])]);
        let imported = from_oci(profile(default, rules)).unwrap();
        assert_verdicts(&imported, &[("mkdir", &[], verdict)]);
    }
}

#[test]
fn a_contradiction_is_settled_as_libseccomp_settles_it_and_noted() {
    let rules = json!([
        rule("setns", "ALLOW", &[]),
        rule("setns", "KILL", &[]),
        rule("mount", "KILL", &[]),
        rule("mount", "ALLOW", &[]),
        rule("socket", "ALLOW", &[(0, "EQ", 1)]),
        rule("socket", "KILL", &[]),
    ]);
    let imported = from_oci(profile("ERRNO", rules)).unwrap();
    let rows: &[(_, &[u64], _)] = &[
        ("setns", &[], Allow),
        ("mount", &[], Deny),
        ("socket", &[1], Deny),
        // Apart from the kills, so that the action `kill` gives the source's answers.
        ("read", &[], EPERM),
    ];
    assert_verdicts(&imported, rows);
    assert_notes(
        &imported,
        "setns: syscalls[0] (allow) and syscalls[1] (kill) disagree",
    );
    assert_notes(&imported, "--action kill");
}

#[test]
fn two_conditions_on_one_argument_take_the_narrower_reading() {
    let range = [(0, "GE", 5), (0, "LE", 7)];
    let allowing = from_oci(profile("ERRNO", json!([rule("dup", "ALLOW", &range)]))).unwrap();
    assert_verdicts(&allowing, &[("dup", &[6], Allow), ("dup", &[8], Deny)]);
    assert_notes(&allowing, "syscalls[0] has two conditions on one argument");

    let pair = [(0, "EQ", 5), (0, "EQ", 7)];
    let refusing = from_oci(profile("ALLOW", json!([rule("dup", "ERRNO", &pair)]))).unwrap();
    assert_verdicts(&refusing, &[("dup", &[6], Allow), ("dup", &[7], EPERM)]);
}

#[test]
fn foreign_and_newer_names_are_told_from_typos() {
    let allowing = |names: Value| {
        profile(
            "ERRNO",
            json!([{"names": names, "action": "SCMP_ACT_ALLOW"}]),
        )
    };
    let imported = from_oci(allowing(json!(["mseal", "_llseek", "chown32", "listns"]))).unwrap();
    assert_eq!(imported.result, policy(json!(["mseal"])));
    assert_notes(&imported, "other architectures have (2)");
    assert_notes(&imported, "ENOSYS: listns");

    assert_fails(from_oci(allowing(json!(["raed"]))), "did you mean \"read\"");
    assert_fails(from_oci(allowing(json!(["READ"]))), "lower case");
    let options = Options {
        unknown: Unknown::Skip,
        ..Options::default()
    };
    let skipped = Memory::new(allowing(json!(["READ", "write"])))
        .oci(&options)
        .unwrap();
    assert_eq!(allowed(&skipped), "write");
    assert_notes(&skipped, "unknown names: READ");
}

#[test]
fn what_cannot_be_expressed_names_its_rule() {
    let faults = [
        (
            rule("mount", "NOTIFY", &[]),
            "syscalls[1] (the rule for \"mount\"): SCMP_ACT_TRACE",
        ),
        (rule("mount", "TRACE", &[]), "another process"),
        (
            with(rule("chown", "ERRNO", &[]), "errnoRet", json!(0)),
            "fakes success",
        ),
        (
            with(rule("chown", "ERRNO", &[]), "errnoRet", json!(70000)),
            "not from 1 to 4095",
        ),
        (rule("read", "ALLOW", &[(6, "EQ", 0)]), "no argument 6"),
        (
            rule("read", "ALLOW", &[(0, "EQUAL", 0)]),
            "syscalls[1].args[0].op",
        ),
        (rule("read", "PERMIT", &[]), "syscalls[1].action"),
        (
            with(rule("read", "ALLOW", &[]), "Args", json!([])),
            "unknown field `Args`",
        ),
        (
            with(rule("read", "ALLOW", &[]), "name", json!("write")),
            "both",
        ),
    ];
    for (bad, text) in faults {
        assert_fails(
            from_oci(profile("ERRNO", json!([rule("dup", "ALLOW", &[]), bad]))),
            text,
        );
    }
    assert_fails(
        from_oci(profile("ALLOW", json!([])).replace("syscalls", "Syscalls")),
        "unknown key",
    );
    assert_fails(from_oci("{}"), "missing field `defaultAction`");
    assert_fails(from_oci(" \n"), "empty");
    assert_fails(from_oci("{\"defaultAction\": "), "line 1");
}

#[test]
fn a_runtime_configuration_gives_its_profile() {
    let seccomp = json!({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [
        {"names": ["read"], "action": "SCMP_ACT_ALLOW", "args": null},
        {"name": "mount", "action": "SCMP_ACT_ALLOW"},
    ]});
    let configuration = json!({"ociVersion": "1.0.2", "linux": {"seccomp": seccomp}});
    let imported = from_oci(configuration.to_string()).unwrap();
    assert_eq!(allowed(&imported), "read");
    assert_notes(&imported, "as a runtime does: name");
    assert_fails(
        from_oci(r#"{"ociVersion": "1.0.2", "linux": {}}"#),
        "no linux.seccomp",
    );
}

#[test]
fn calls_that_no_policy_can_refuse_are_noted() {
    let imported = from_oci(profile(
        "ALLOW",
        json!([rule("exit", "ERRNO", &[(0, "EQ", 1)])]),
    ));
    assert_notes(
        &imported.unwrap(),
        "wider than the source: every policy allows exit",
    );
}

#[test]
fn calls_above_the_highest_get_enosys_as_under_runc() {
    let rules = json!([rule("write", "ALLOW", &[]), rule("execveat", "KILL", &[])]);
    for (default, below, above) in [
        ("KILL", Deny, ENOSYS),
        ("ERRNO", EPERM, ENOSYS),
        ("ALLOW", Allow, Allow),
    ] {
        let imported = from_oci(profile(default, rules.clone())).unwrap();
        assert_verdicts(
            &imported,
            &[("bpf", &[], below), ("userfaultfd", &[], above)],
        );
        let is_noted = imported.notes.concat().contains("highest, execveat");
        assert_eq!(is_noted, above == ENOSYS);
    }
}

#[test]
fn a_tracers_names_are_left_out_and_allow_nothing() {
    let names = json!(["read", "procexit", "pread", "newfstat", "syscall_0x1c3"]);
    let rules = json!([{"names": names, "action": "SCMP_ACT_ALLOW"}]);
    let imported = from_oci(profile("ERRNO", rules)).unwrap();
    assert_eq!(imported.result, policy(json!(["read"])));
    assert_notes(&imported, "newfstat, pread, procexit, syscall_0x1c3");
}

#[test]
fn a_key_on_which_runtimes_disagree_is_an_error() {
    let start = r#"{"defaultAction": "SCMP_ACT_ERRNO", "#;
    for (key, text) in [
        ("defaultAction", "two values"),
        ("DefaultAction", "only some runtimes"),
    ] {
        assert_fails(
            from_oci(format!(r#"{start}"{key}": "SCMP_ACT_ALLOW"}}"#)),
            text,
        );
    }
}
