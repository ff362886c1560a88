//! `@baseline` against the kernel: it opens no ability but the one that its table names.

#![forbid(unsafe_code)]

use std::fs;
use std::os::unix::fs::MetadataExt;

use syscomb_tests::*;

const BASELINE: &str = r#"{"version": 2, "states": [{"id": 0, "syscalls": ["@baseline"]}]}"#;

/// With no interposer, so that the kernel alone decides.
fn attempt(scratch: &Scratch, route: &str) -> Outcome {
    let policy = scratch.write("policy.json", BASELINE);
    let mut command = enforce(&policy, &["--layers", "seccomp", "--action", "kill"]);
    command
        .arg(compile("programs/call.c"))
        .arg(parse_route(route).0.to_string());
    command
        .args(route.split(' ').skip(1))
        .current_dir(scratch.root())
        .run()
}

#[test]
fn each_route_to_each_ability_is_refused() {
    let scratch = Scratch::new();
    let file = scratch.write("file", "kept");
    let marks = || {
        fs::metadata(&file)
            .map(|it| (it.ctime(), it.ctime_nsec(), it.len()))
            .unwrap()
    };
    let before = marks();
    for (_, route) in ROUTES {
        let outcome = attempt(&scratch, route);
        match ["clone3", "openat2", "io_uring_setup"].contains(&route.split(' ').next().unwrap()) {
            true => outcome.assert_stdout("ENOSYS\n"),
            false => outcome.assert_killed().assert_stdout(""),
        };
        assert!(
            marks() == before && !scratch.path("made").exists(),
            "{route}"
        );
    }
}

#[test]
fn what_the_table_names_goes_through() {
    let scratch = Scratch::new();
    for (route, answer) in [
        ("tgkill -1 -1 0", "EINVAL"),
        ("tkill -1 0", "EINVAL"),
        ("sendmsg 1 0 0", "ENOTSOCK"),
        ("mmap 0 4096 3 0x22 -1", "ok"),
        ("ioctl 1 0x5401", "ENOTTY"),
        ("getrusage 0 0", "EFAULT"),
    ] {
        attempt(&scratch, route).assert_stdout(&format!("{answer}\n"));
    }
    let serving = &report(&scratch.path("policy.json"))["serving"][0];
    assert_eq!(abilities(serving), "signal-others");
    for (ability, words) in [
        ("signal-others", "tgkill, tkill; in @baseline"),
        ("connect", "sendmsg"),
    ] {
        assert!(
            serving["abilities"][ability]["detail"]
                .as_str()
                .unwrap()
                .contains(words),
            "{serving}"
        );
    }
}

#[test]
fn the_report_owns_up_to_each_route_that_a_policy_allows() {
    let scratch = Scratch::new();
    for (ability, route) in ROUTES {
        let args = parse_route(route).1.into_iter().enumerate();
        let exactly = args.map(
            |(index, value)| json!({"index": index, "op": "eq", "value": format!("{value:#x}")}),
        );
        let entry = json!({"name": route.split(' ').next(), "args": Vec::from_iter(exactly)});
        let policy = Policy::seccomp([State::only("only", &[]).with(entry)]).save(&scratch);
        assert!(
            abilities(&report(&policy)["serving"][0]).contains(ability),
            "{route}"
        );
    }
}
