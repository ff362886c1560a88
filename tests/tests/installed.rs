//! Each way to install gives a command that works with no checkout.
//! `cargo xtask test --all` installs them, in `xtask/src/dist/rehearsal.rs`.
#![forbid(unsafe_code)]

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use syscomb_tests::*;

fn installed(name: &str) -> Option<PathBuf> {
    let Some(installations) = env::var_os("SYSCOMB_TEST_INSTALLED") else {
        runs_elsewhere("only `cargo xtask test --all` installs syscomb");
        return None;
    };
    Some(Path::new(&installations).join(name))
}

/// Learns and enforces with `syscomb`, and returns the path of its library.
#[track_caller]
fn exercise(syscomb: &Path, scratch: &Scratch) -> PathBuf {
    let command = |arguments: &[&str]| {
        let mut command = native(syscomb);
        command.env("SYSCOMB_LIBRARY_DIR", scratch.path("copies"));
        command.args(arguments);
        command
    };
    let (policy, steps) = (scratch.arg("policy.json"), steps());
    let steps = steps.to_str().unwrap();
    let prelude = if is_root() { "nobody" } else { "" };
    let script = format!("mkdir a serve {prelude} exec {steps} symlink b");
    let mut learn = command(&[
        "learn",
        "-o",
        &policy,
        "--state",
        "serve=serve",
        "--",
        steps,
    ]);
    let trial = Trial::of(&mut learn, &script);
    trial.assert_made("a b").assert_success();
    for layers in LAYERS {
        let mut run = command(&["run", "--policy", &policy, "--layers", layers, "--", steps]);
        let trial = Trial::of(&mut run, &format!("{script} mkdir c"));
        trial.assert_made("a b").assert_stdout_has("c: EPERM");
    }
    let program = static_steps();
    let program = program.to_str().unwrap();
    let script = format!("mkdir a serve exec {program} symlink b");
    let mut learn = command(&[
        "learn",
        "-o",
        &policy,
        "--state",
        "serve=serve",
        "--",
        program,
    ]);
    Trial::of(&mut learn, &script)
        .assert_made("a b")
        .assert_success();
    let mut run = command(&["run", "--policy", &policy, "--", program]);
    Trial::of(&mut run, &format!("{script} mkdir c"))
        .assert_made("a b")
        .assert_stderr_has("denied mkdir");
    let shipped = command(&["show", "nginx"]).run();
    shipped
        .assert_success()
        .assert_stdout_has("ngx_event_accept");
    let outcome = command(&["lib"]).run();
    outcome.assert_success().stdout.trim_end().into()
}

#[test]
fn cargo_installs_a_command_that_carries_the_library() {
    let Some(command) = installed("cargo/bin/syscomb") else {
        return;
    };
    let scratch = Scratch::new();
    let private = scratch.path("home");
    fs::create_dir(&private).unwrap();
    fs::set_permissions(&private, fs::Permissions::from_mode(0o700)).unwrap();
    let command = scratch.executable("home/syscomb", fs::read(command).unwrap());
    let library = exercise(&command, &scratch);
    assert!(library.starts_with(scratch.path("copies")), "{library:?}");
}

#[test]
fn a_carried_library_yields_only_to_its_like() {
    let Some(command) = installed("cargo/bin/syscomb") else {
        return;
    };
    let scratch = Scratch::new();
    let command = scratch.executable("syscomb", fs::read(command).unwrap());
    let copy = exercise(&command, &scratch);
    let carried = fs::read(&copy).unwrap();
    let beside = scratch.executable("libsyscomb.so", &carried);
    assert_eq!(exercise(&command, &scratch), beside);
    scratch.executable("libsyscomb.so", [&carried[..], b"older"].concat());
    assert_eq!(exercise(&command, &scratch), copy);
}

#[test]
fn the_deb_and_the_tarball_work_and_are_complete() {
    for (name, zsh) in [
        ("deb/usr", "vendor-completions"),
        ("tarball", "site-functions"),
    ] {
        let Some(prefix) = installed(name) else {
            return;
        };
        let library = exercise(&prefix.join("bin/syscomb"), &Scratch::new());
        assert_eq!(library, prefix.join("lib/syscomb/libsyscomb.so"));
        for link in ["bin/syscomb-runc", "bin/syscomb-crun"] {
            let mut wrapper = native(prefix.join(link));
            wrapper.env("SYSCOMB_RUNTIME", "echo").arg("list");
            wrapper.run().assert_success().assert_stdout_has("list");
        }
        for file in [
            "include/syscomb.h",
            "share/bash-completion/completions/syscomb",
            "share/doc/syscomb/CHANGELOG.md",
            "share/doc/syscomb/LICENSE-MIT",
            "share/doc/syscomb/docs/install.md",
            "share/fish/vendor_completions.d/syscomb.fish",
            "share/man/man1/syscomb.1.gz",
            "share/man/man1/syscomb-audit.1.gz",
            &format!("share/zsh/{zsh}/_syscomb"),
        ] {
            let found = prefix.join(file).metadata();
            let is_fit = |file: fs::Metadata| file.len() > 0 && file.mode() & 0o777 == 0o644;
            assert!(found.is_ok_and(is_fit), "{name}: {file}");
        }
    }
}

#[test]
fn the_archives_hold_roots_files_and_the_deb_names_its_needs() {
    let Some(archives) = installed("archives") else {
        return;
    };
    let output = |script: &str| {
        let outcome = native("sh")
            .args(["-c", script])
            .current_dir(&archives)
            .run();
        outcome.assert_success().stdout.clone()
    };
    for listing in ["dpkg-deb --contents *.deb", "tar -tvf *.tar.gz"].map(output) {
        let is_roots = |line: &str| line.contains(" root/root ");
        assert!(listing.contains("/bin/syscomb"), "{listing}");
        assert!(listing.lines().all(is_roots), "{listing}");
    }
    let needs = output("dpkg-deb --field *.deb Depends");
    assert!(needs.contains("libc6 (>= 2."), "{needs}");
}

#[test]
fn lintian_has_no_complaint() {
    let Some(archives) = installed("archives") else {
        return;
    };
    let Some(lintian) = tool("lintian") else {
        return;
    };
    let mut check = native("sh");
    check.args([
        "-c",
        r#"exec "$0" --allow-root --fail-on error,warning *.deb"#,
    ]);
    check.arg(lintian).current_dir(archives);
    let outcome = check.run_within(Duration::from_secs(600));
    outcome.assert_success().assert_stdout("");
}
