//! What happens out of the library's sight is in the record, or the record says that it is not.

use std::fs;
use std::io::Write;

use syscomb_tests::*;

use crate::{Audit, RECORD, audit};

fn audit_of(group: &str) -> Audit {
    Audit::of(&[], compile("programs/unseen.c"), &[group])
}

#[track_caller]
fn assert_complete(audit: &Audit) {
    let last = audit.last();
    assert!(last["lost"] == 0 && last["gaps"] == 0, "{last}");
}

/// Once the record has `sign`, `current` becomes `old`, and another directory takes its name.
fn rename_from_outside(group: &str, options: &[&str], sign: &str) -> Audit {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("current")).unwrap();
    let mut command = audit(&scratch, options);
    command.arg(compile("programs/unseen.c")).arg(group);
    let mut running = command.start();
    running.await_stdout("ready");
    eventually("the record has caught up", || {
        scratch.read(RECORD).contains(sign)
    });
    fs::rename(scratch.path("current"), scratch.path("old")).unwrap();
    fs::create_dir(scratch.path("current")).unwrap();
    running.stdin().write_all(b"\n").unwrap();
    let outcome = running.finish();
    outcome.assert_success();
    Audit::read(scratch, outcome)
}

#[test]
fn a_directory_that_is_renamed_from_outside_has_its_new_name() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["getcwd", "readlink"]).save(&scratch);
    let unable_to_ask = ["--policy", policy.to_str().unwrap(), "--action", "kill"];
    for options in [&[][..], &unable_to_ask] {
        assert_eq!(
            rename_from_outside("moved", options, "/current")
                .story("created", "file/naming file/path"),
            "named ~/old/by-directory\nnamed ~/old/by-descriptor\nrelative nowhere\n"
        );
    }
}

#[test]
fn a_root_that_is_renamed_from_outside_is_not_named() {
    if !is_root() {
        return runs_elsewhere("chroot needs root");
    }
    assert_eq!(
        rename_from_outside("jailed", &[], "/before").story("created", "file/naming file/path"),
        "named ~/current/before\nrelative /after\n"
    );
}

#[test]
fn dots_that_stop_at_a_calls_own_root_name_nothing_outside_it() {
    let audit = audit_of("in-root");
    assert!(audit.scratch.path("jail/inside").exists());
    let story = audit.story("opened", "file/naming file/path");
    assert!(story.ends_with("relative ../inside\n"), "{story}");
}

#[test]
fn the_libraries_and_the_interpreter_of_a_program_are_opened_files() {
    let scratch = Scratch::new();
    let script = scratch.executable("script", "#!/bin/sh\nexec true\n");
    let audit = Audit::of(&[], script, &[]);
    assert_complete(&audit);
    let loaded = audit.events("opened").filter(|line| line["loaded"] == true);
    let paths = Vec::from_iter(loaded.map(|line| line["file"]["path"].as_str().unwrap()));
    let count = |end: &str| paths.iter().filter(|path| path.ends_with(end)).count();
    let shell = fs::canonicalize("/bin/sh").unwrap();
    let ends = [
        shell.to_str().unwrap(),
        "/libc.so.6",
        "/true",
        "/libsyscomb.so",
    ];
    assert_eq!(ends.map(count), [1, 2, 0, 0], "{paths:?}");
}

#[test]
fn a_process_that_ends_without_exit_group_has_its_line() {
    let audit = audit_of("deaths");
    assert_complete(&audit);
    assert_eq!(audit.story("exited", "signal"), "9\n10\n\n15\n");
    assert_eq!(audit.story("exited", "status"), "\n\n5\n\n");
}

#[test]
fn a_call_in_which_its_process_dies_has_an_unknown_outcome() {
    let story = audit_of("interrupted").story("opened exited", "file/path outcome signal");
    assert!(story.contains("~/fifo unknown\nok 9\n"), "{story}");
}

#[test]
fn fast_open_is_a_connection() {
    let audit = audit_of("fast-open");
    let port = &audit.outcome.assert_success().stdout;
    assert_complete(&audit);
    assert_eq!(
        audit.story("connected", "outcome peer/port"),
        format!("ok {port}").repeat(3)
    );
}

#[test]
fn what_cannot_be_recorded_is_one_gap() {
    for (group, cause) in [("unwaited", "exit\n"), ("datagrams", "datagram\n")] {
        let audit = audit_of(group);
        audit.outcome.assert_success();
        assert_eq!(audit.story("gap", "cause"), cause);
        assert_eq!(audit.last()["gaps"], 1);
    }
}

#[test]
fn a_32_bit_call_is_a_gap() {
    if !native(compile("programs/unseen.c"))
        .arg("i386")
        .status()
        .unwrap()
        .success()
    {
        return runs_elsewhere("this kernel takes no 32-bit calls");
    }
    assert_eq!(audit_of("i386").story("gap", "cause"), "i386\n");
}

#[test]
fn a_mount_namespace_is_a_gap() {
    if !is_root() {
        return runs_elsewhere("a mount namespace needs root");
    }
    let audit = Audit::of(&[], "unshare", &["--mount", "true"]);
    audit.outcome.assert_success();
    assert_eq!(audit.story("gap", "cause"), "namespace\n");
}
