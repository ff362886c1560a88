//! On bad input the real runtime is never run, and the engine is told why.

use std::os::unix::fs::symlink;

use syscomb_tests::*;

use crate::host::Host;

#[track_caller]
fn assert_refused(host: &Host, words: &str, variables: &[(&str, &str)], cause: &str) {
    let mock = host
        .scratch
        .executable("mock", "#!/bin/sh\nmkdir out/ran\n");
    let mut command = host.runtime(&format!("--log log.json --log-format json {words}"));
    command
        .env("SYSCOMB_RUNTIME", mock)
        .envs(variables.iter().copied());
    command.run().assert_code(125).assert_stderr_has(cause);
    let last = json_lines(host.scratch.path("log.json")).pop().unwrap();
    assert!(
        last["level"] == "error" && last["msg"].as_str().unwrap().contains(cause),
        "{last}"
    );
    assert_eq!(host.made(), "");
    host.assert_nothing_is_left();
}

#[test]
fn of_annotations_and_policies() {
    let Some(mut host) = Host::without_runtime().map(Host::with_policy) else {
        return;
    };
    host.scratch.write(
        "policies/cut.json",
        &host.scratch.read("policies/app.json")[..200],
    );
    host.scratch.write("policies/app.learned.json", "[");
    symlink("gone", host.scratch.path("policies/nginx.json")).unwrap();
    for (annotations, cause) in [
        (".policy=absent", "there is no policy"),
        (".policy=cut", "cut.json"),
        (".policy=nginx", "nginx.json"),
        (".policy=../policies/app", "never given by its path"),
        (".policy=/etc/passwd", "never given by its path"),
        (".policy=..", "begins with a letter"),
        (".policy=", "begins with a letter"),
        (".policy=a\0b", "begins with a letter"),
        (&format!(".policy={}", "a".repeat(200)), "up to 128 bytes"),
        (".policy=app.learned", "reviewed and renamed"),
        (".policy=app .action=learn", "app.learned.json"),
        (".policy=app .action=deny", "not errno, kill, log or learn"),
        (
            ".policy=app .exec=absent",
            "syscomb.exec: there is no policy",
        ),
        (".policy=app .exec=/bin", "never given by its path"),
        (".polcy=app", "unknown annotation"),
        ("Syscomb.policy=app", "unknown annotation"),
        (".policy.web=app", "for one container of a pod"),
    ] {
        host.annotate(annotations);
        host.save("steps");
        assert_refused(&host, "create --bundle bundle ID", &[], cause);
    }
}

#[test]
fn of_bundles_and_hosts() {
    let Some(mut host) = Host::without_runtime().map(Host::with_policy) else {
        return;
    };
    host.annotate(".policy=app");
    host.save("steps");
    let create = "create -b bundle ID";
    assert_refused(
        &host,
        create,
        &[("SYSCOMB_RUNTIME", "/missing/runc")],
        "no real runtime",
    );
    assert_refused(
        &host,
        create,
        &[("SYSCOMB_LOG_DIR", "/dev/null/logs")],
        "cannot write logs",
    );
    assert_refused(&host, "create -b bundle ../id", &[], "has no id");
    assert_refused(&host, "restore -b bundle ID", &[], "checkpoint");
    host.scratch
        .write("bundle/config.json", host.config.to_string() + "}");
    assert_refused(&host, create, &[], "cannot read");
    host.config["process"] = json!(7);
    host.scratch
        .write("bundle/config.json", host.config.to_string());
    assert_refused(&host, create, &[], "has no \"args\"");
}

#[test]
fn a_library_that_cannot_be_copied_fails_the_runtimes_own_command() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.annotate(".policy=app");
    host.save("steps mkdir a");
    let mut limited = host.with_folders(native("prlimit"));
    limited.arg("--fsize=1000000").arg(syscomb_path());
    let outcome = limited
        .args(["runtime", "run", "-b", "bundle", &host.id(0)])
        .run();
    outcome
        .assert_code(125)
        .assert_stderr_has("cannot copy the library");
    assert_eq!(host.made(), "");
    host.assert_nothing_is_left();
}
