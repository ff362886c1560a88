//! Writers of one policy take turns, and each builds on the last one's work.

use std::fs::File;
use std::io::Write;

use nix::fcntl::{FcntlArg, fcntl};
use syscomb_tests::*;

use crate::{POLICY, calls, files, run, shell, violation};

#[test]
fn writers_that_start_together_all_keep_their_work() {
    let scratch = files();
    let wanted = ["bind", "chdir", "chroot", "link", "listen", "rmdir"];
    let start = |(index, call): (usize, &&str)| {
        let (input, words) = match index % 2 {
            0 => (violation(call), format!("update --yes p.json {call}")),
            _ => (
                POLICY.replace("read", call),
                format!("merge p.json {call} -o p.json"),
            ),
        };
        scratch.write(call, input);
        shell(&scratch, &format!("read || :; \"$S\" {words}")).start()
    };
    let mut writers = Vec::from_iter(wanted.iter().enumerate().map(start));
    for writer in &mut writers {
        writer.stdin().write_all(b"\n").unwrap();
    }
    for writer in writers {
        writer.finish().assert_success();
    }
    let expected = "bind chdir chroot link listen read rmdir";
    assert_eq!(calls(&scratch, "p.json"), expected);
}

/// Runs `update` up to its write, and lets `changed` take the policy's place first.
fn update_overtaken_by(scratch: &Scratch, changed: &str) -> Outcome {
    let held = File::open(scratch.path("p.json")).unwrap();
    let shared = libc::flock {
        l_type: libc::F_RDLCK as _,
        l_whence: 0,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    fcntl(&held, FcntlArg::F_OFD_SETLK(&shared)).unwrap();
    let update = shell(scratch, r#""$S" update --yes p.json log"#).start();
    update.await_stdout("mkdir");
    scratch.write("changed", changed);
    run(scratch, "mv changed p.json").assert_success();
    drop(held);
    update.finish()
}

#[test]
fn an_update_that_had_to_wait_adds_to_the_new_file() {
    let scratch = files();
    update_overtaken_by(&scratch, &POLICY.replace("read", "write")).assert_success();
    assert_eq!(calls(&scratch, "p.json"), "mkdir write");
}

#[test]
fn an_update_that_would_now_mean_something_else_is_refused() {
    for changed in [
        POLICY.replace("old", "another"),
        POLICY.replace(r#""read""#, r#"{"name": "mkdir", "errno": "EPERM"}"#),
    ] {
        let scratch = files();
        update_overtaken_by(&scratch, &changed)
            .assert_code(125)
            .assert_stderr_has("changed meanwhile");
        assert_eq!(scratch.read("p.json"), changed);
    }
}

#[test]
fn a_caller_may_hold_flock_on_the_policy() {
    let scratch = files();
    run(&scratch, r#"flock p.json "$S" update --yes p.json log"#).assert_success();
    assert_eq!(calls(&scratch, "p.json"), "mkdir read");
}
