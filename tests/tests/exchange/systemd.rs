//! Groups, imports and drop-ins, against `systemd-analyze`. No service is started.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use syscomb_policy::{Entry, Group, Version, syscalls};
use syscomb_tests::*;

use crate::libseccomp::Seeded;
use crate::{export, import, learn_steps, load};

const SERVICE: &str = "[Service]\nExecStart=/bin/true\n";

/// The tests that depend on what groups hold need the version that the groups are from.
fn analyze_252() -> Option<PathBuf> {
    let analyze = tool("systemd-analyze")?;
    let is_252 = native(&analyze)
        .arg("--version")
        .run()
        .stdout
        .starts_with("systemd 252 (252.3");
    if !is_252 {
        runs_elsewhere("this is not the systemd of Debian 12");
    }
    is_252.then_some(analyze)
}

fn members(analyze: &Path, group: &str) -> BTreeSet<u32> {
    let listing = native(analyze).args(["syscall-filter", group]).run();
    let lines = listing
        .assert_success()
        .stdout
        .lines()
        .skip(1)
        .map(str::trim);
    let calls = lines.flat_map(|word| match word.starts_with('@') {
        true => members(analyze, word),
        false => BTreeSet::from_iter(syscalls::number(word)),
    });
    calls.collect()
}

/// The unit's filter as systemd has read it: whether it refuses, and its x86-64 words.
fn filter_of(analyze: &Path, unit: &Path) -> (bool, BTreeSet<String>) {
    let mut verify = native(analyze);
    verify
        .env("SYSTEMD_LOG_LEVEL", "debug")
        .args(["verify", "--man=no"]);
    let dump = verify.arg(unit).run();
    let mut lines = dump.assert_success().stdout.lines();
    let list = lines
        .find_map(|line| line.trim_start().strip_prefix("SystemCallFilter: "))
        .unwrap();
    let words = list.trim_start_matches('~').split_whitespace();
    let is_ours = |word: &&str| word.split(':').next().and_then(syscalls::number).is_some();
    (
        list.starts_with('~'),
        words.filter(is_ours).map(String::from).collect(),
    )
}

/// Without `uretprobe`, which systemd drops where its libseccomp is too old for the name.
fn allowed_by(policy: &Path) -> BTreeSet<String> {
    let table = load(policy).compile().states.remove(0).table;
    let names = table
        .numbers()
        .map(|call| Entry::Call(call).name().to_owned());
    names.filter(|name| name != "uretprobe").collect()
}

#[test]
fn the_groups_are_systemds() {
    let Some(analyze) = analyze_252() else { return };
    for group in Group::of_version(Version::One) {
        if ![Group::Exec, Group::Sandbox].contains(&group) {
            assert_eq!(
                group.calls(),
                Vec::from_iter(members(&analyze, group.as_str())),
                "{group}"
            );
        }
    }
    for line in native(&analyze).arg("syscall-filter").run().stdout.lines() {
        assert!(
            !line.starts_with('@') || Group::parse(line, Version::One).is_ok(),
            "{line}"
        );
    }
}

#[test]
fn lists_are_merged_as_systemd_merges_them() {
    let Some(analyze) = analyze_252() else { return };
    let (scratch, mut seeded) = (Scratch::new(), Seeded(4));
    let words = [
        "@system-service",
        "@privileged",
        "@ipc",
        "@mount",
        "chown",
        "getpid",
        "\\\n#x\nbpf",
    ];
    for _ in 0..if full_length() { 200 } else { 12 } {
        let mut text = SERVICE.to_owned();
        for _ in 0..4 {
            let start = seeded.pick(&["", "~", "~ ", "\nSystemCallFilter=", "~dup:EIO "]);
            text += &format!(
                "SystemCallFilter={start}{} {}\n",
                seeded.pick(&words),
                seeded.pick(&words)
            );
        }
        let (unit, policy) = (
            scratch.write("some.service", &text),
            scratch.path("policy.json"),
        );
        import("systemd", &unit, &policy).run().assert_success();
        let (refuses, listed) = filter_of(&analyze, &unit);
        let has_errno = |name| listed.contains(&format!("{name}:EIO"));
        let expected = every_syscall()
            .filter(|&name| name != "uretprobe")
            .filter(|&name| listed.contains(name) != refuses && !has_errno(name));
        let always = syscalls::ALWAYS_ALLOWED.map(|call| Entry::Call(call).name());
        assert_eq!(
            allowed_by(&policy),
            expected.chain(always).map(String::from).collect(),
            "{text}"
        );
    }
}

#[test]
fn systemd_accepts_a_drop_in_and_reads_it_as_we_do() {
    let Some(analyze) = tool("systemd-analyze") else {
        return;
    };
    let scratch = Scratch::new();
    let policy = learn_steps(
        &scratch,
        &format!("mkdir a serve exec {} pid", steps().display()),
    );
    let unit = scratch.write(
        "some.service",
        format!("{SERVICE}SystemCallFilter=@system-service\n"),
    );
    for action in ["log", "kill", "errno"] {
        let exported = export("systemd", &policy).args(["--action", action]).run();
        scratch.write(
            "some.service.d/syscomb.conf",
            &exported.assert_success().stdout,
        );
        let verified = native(&analyze)
            .args(["verify", "--man=no"])
            .arg(&unit)
            .run();
        verified.assert_success();
        // `@baseline` has a call that is newer than systemd 252.
        let mut complaints = verified
            .stderr
            .lines()
            .filter(|line| line.contains("some.service"));
        assert!(
            complaints.all(|line| line.ends_with("ignoring: mseal")),
            "{verified}"
        );
    }

    let (refuses, listed) = filter_of(&analyze, &unit);
    assert!(!refuses && listed.contains("clone3:ENOSYS") && !listed.contains("symlink"));
    let copy = scratch.path("copy.json");
    import("systemd", &unit, &copy).run().assert_success();
    assert!(
        allowed_by(&copy)
            .difference(&listed)
            .all(|name| name == "mseal")
    );
    let trial = Trial::of(enforce(&copy, &[]).arg(steps()), "mkdir a symlink b");
    trial.assert_made("a").assert_success();
}

#[test]
fn drop_ins_are_found_and_ranked_as_systemd_does() {
    let Some(analyze) = analyze_252() else { return };
    let (scratch, mut seeded) = (Scratch::new(), Seeded(5));
    let owners = [
        "service",
        "a-.service",
        "a-b-.service",
        "a-b-c@.service",
        "a-b-c@x.service",
        "a-b-c@y.service",
        "a-@.service",
        "a.service",
    ];
    let calls = [
        "dup", "dup2", "dup3", "pipe", "pipe2", "bind", "listen", "flock",
    ];
    for round in 0..if full_length() { 60 } else { 5 } {
        let text = format!("{SERVICE}SystemCallFilter=read\n");
        let unit = scratch.write(&format!("{round}/a-b-c@x.service"), text);
        for (owner, call) in owners.into_iter().zip(calls) {
            let name = seeded.pick(&["1", "2", "3", "4"]);
            let text = format!("[Service]\nSystemCallFilter={call}\n");
            scratch.write(&format!("{round}/{owner}.d/{name}.conf"), text);
        }
        scratch.write(
            &format!("{round}/service.d/5.conf"),
            "[Service]\nSystemCallFilter=bpf\n",
        );
        symlink("/dev/null", unit.with_added_extension("d").join("5.conf")).unwrap();

        let policy = scratch.path("policy.json");
        import("systemd", &unit, &policy).run().assert_success();
        let (ours, (_, theirs)) = (allowed_by(&policy), filter_of(&analyze, &unit));
        for call in calls.into_iter().chain(["bpf"]) {
            assert_eq!(
                ours.contains(call),
                theirs.contains(call),
                "{call} in {unit:?}"
            );
        }
    }
}
