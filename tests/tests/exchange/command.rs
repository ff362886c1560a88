//! The two commands as commands: their streams, statuses and files.

use std::fs;
use std::os::unix::fs::symlink;

use syscomb_tests::*;

use crate::{export, import, load};

#[test]
fn a_failed_import_names_the_rule_and_leaves_the_old_policy() {
    let scratch = Scratch::new();
    let policy = scratch.write("policy.json", "old");
    let source = scratch.write("jail.policy", "read: 1\nmount: trace\n");
    let outcome = import("minijail", &source, &policy).run();
    outcome
        .assert_code(125)
        .assert_stderr_has("line 2: the rule for mount");
    for (format, source) in [
        ("oci", &source),
        ("systemd", &source),
        ("oci", &scratch.path("absent")),
    ] {
        import(format, source, &policy)
            .run()
            .assert_code(125)
            .assert_stderr_has("cannot import");
    }
    import("minijail", "/dev/zero".as_ref(), &policy)
        .run()
        .assert_stderr_has("16 MiB");
    assert_eq!(scratch.read("policy.json"), "old");
}

#[test]
fn a_files_text_cannot_steer_the_terminal() {
    let scratch = Scratch::new();
    let rule = json!({"names": ["x\u{1b}[2J\nsyscomb: ok"], "action": "SCMP_ACT_ALLOW"});
    let profile = json!({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [rule]});
    let source = scratch.write("profile.json", profile.to_string());
    for (options, code) in [(&[][..], 125), (&["--skip-unknown"], 0)] {
        let outcome = import("oci", &source, &scratch.path("policy.json"))
            .args(options)
            .run();
        outcome
            .assert_code(code)
            .assert_stderr_has("[2J\\nsyscomb: ok");
        assert!(!outcome.stderr.contains('\u{1b}'), "{outcome}");
    }
}

#[test]
fn an_option_of_another_format_is_refused() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&[]).save(&scratch);
    let outcome = import("systemd", &policy, &policy)
        .args(["--cap", "bpf"])
        .run();
    outcome
        .assert_code(125)
        .assert_stderr_has("--cap goes with --from oci");
    let outcome = export("oci", &policy).args(["--name", "app"]).run();
    outcome.assert_code(125).assert_stdout("");
}

#[test]
fn standard_output_is_just_the_file_and_it_imports_again() {
    let scratch = Scratch::new();
    let policy = Policy::seccomp([State::everything_but("a\n%i \"b\"", &["mount"])]);
    let policy = scratch.write("My \"App\"\n%n.json", policy.to_json());
    for (to, from) in [
        ("oci", "oci"),
        ("kubernetes", "oci"),
        ("systemd", "systemd"),
    ] {
        let exported = export(to, &policy).run();
        exported.assert_success().assert_stderr_has("note: ");
        let (file, copy) = (
            scratch.write("exported", &exported.stdout),
            scratch.path("copy.json"),
        );
        import(from, &file, &copy).run().assert_success();
        assert_eq!(load(&copy).compile(), load(&policy).compile(), "{to}");
    }
    export("kubernetes", &policy)
        .run()
        .assert_stdout_has("name: \"my-app-n\"\n");
}

#[test]
fn the_output_never_replaces_a_file_that_was_read() {
    let scratch = Scratch::new();
    let unit = "[Service]\nSystemCallFilter=~bpf\n";
    let resource = |name, base| {
        let spec = json!({"defaultAction": "SCMP_ACT_ERRNO", "baseProfileName": base});
        json!({"kind": "SeccompProfile", "metadata": {"name": name}, "spec": spec}).to_string()
    };
    let (app, base) = (resource("app", "base"), resource("base", ""));
    for (format, files) in [
        ("systemd", [("a.service", unit), ("service.d/1.conf", unit)]),
        ("minijail", [("a.policy", "@include ./b"), ("b", "read: 1")]),
        ("oci", [("app.json", &app), ("base.json", &base)]),
    ] {
        let [source, _] = files.map(|(name, text)| scratch.write(name, text));
        for (name, text) in files {
            let link = scratch.path("link");
            symlink(name, &link).unwrap();
            for output in [&scratch.path(name), &link] {
                import(format, &source, output)
                    .run()
                    .assert_code(125)
                    .assert_stderr_has("would destroy the source");
                assert_eq!(scratch.read(name), text);
            }
            fs::remove_file(link).unwrap();
        }
    }
}

#[test]
fn a_compressed_source_is_named_as_such() {
    let scratch = Scratch::new();
    let source = scratch.write("source", b"\x1f\x8b\x08\0");
    for format in ["oci", "systemd", "minijail"] {
        let outcome = import(format, &source, &scratch.path("policy.json")).run();
        outcome
            .assert_code(125)
            .assert_stderr_has("compressed with gzip");
    }
}
