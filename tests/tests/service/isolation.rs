//! From a confined program there is no way into a process of ours.

use std::io::Write;
use std::process::Command;

use syscomb_tests::*;

use crate::{COMMANDS, under};

const REFUSED: &str = "mem: EACCES\nenviron: EACCES\nfd: EACCES\nptrace: EPERM\n\
                       process_vm_readv: EPERM\npidfd_getfd: EPERM\n";

/// What `reach.c` says of the process that `target` names, given the one that was started.
fn reach(launcher: &mut Command, target: impl Fn(u32) -> u32) -> Outcome {
    let mut running = launcher.arg(compile("programs/reach.c")).start();
    running.await_stdout("ready\n");
    let target = target(running.pid());
    writeln!(running.stdin(), "{target}").unwrap();
    running.finish()
}

#[test]
fn the_collector_and_the_supervisors_are_closed_to_their_user() {
    if is_root() {
        return runs_elsewhere("root may trace any process");
    }
    let scratch = Scratch::new();
    let control = reach(&mut native("env"), |itself| itself);
    control.assert_stdout_has("mem: ok\nenviron: ok\nfd: ok\n");

    let refused = format!("ready\n{REFUSED}");
    for command in COMMANDS {
        let scratch = Scratch::new();
        let outcome = reach(
            &mut under(&scratch, command, "out"),
            |started| match command {
                "run" => collector_in(&scratch).unwrap(),
                _ => started,
            },
        );
        outcome.assert_stdout(&refused);
    }
    let mut bare = preloaded("env");
    bare.arg(format!("MARK={}", scratch.arg("")));
    bare.env("SYSCOMB_POLICY", Policy::everything_but(&[]).save(&scratch));
    reach(&mut bare, |_| collector_in(&scratch).unwrap()).assert_stdout(&refused);
}

#[test]
fn a_program_can_neither_truncate_the_shared_memory_nor_write_its_tables() {
    let scratch = Scratch::new();
    let mut audit = syscomb();
    audit.args(["audit", "-o", "record", "--layers", "interposer", "--"]);
    let running = audit
        .arg(steps())
        .args(["pid", "pause"])
        .current_dir(scratch.root())
        .start();
    running.await_stdout("pausing");
    let pid = running
        .stdout()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .to_owned();
    let open = |name| {
        let link = descriptor_of(pid.parse().unwrap(), name);
        std::fs::File::options().write(true).open(link).unwrap()
    };
    let refusals = [
        open("syscomb-events").set_len(0),
        open("syscomb-config").set_len(0),
        std::io::Write::write_all(&mut open("syscomb-config"), b"x"),
    ];
    assert_eq!(
        refusals.map(|it| it.unwrap_err().raw_os_error()),
        [Some(libc::EPERM); 3]
    );
    running.signal(libc::SIGTERM);
    running.finish();
    let record = json_lines(scratch.path("record"));
    assert_eq!(record.last().unwrap()["event"], "end");
    assert!(!record.iter().any(|line| line["event"] == "lost"));
}

#[test]
fn overwriting_the_library_does_not_reach_a_collector() {
    let scratch = Scratch::new();
    let copy = scratch.executable("libsyscomb.so", std::fs::read(library()).unwrap());
    let mut bare = native(steps());
    bare.env("LD_PRELOAD", &copy)
        .env("SYSCOMB_LOG", scratch.path("log"));
    bare.env(
        "SYSCOMB_POLICY",
        Policy::everything_but(&["mkdir"]).save(&scratch),
    );
    let denied = scratch.arg("denied");
    let running = bare
        .args(["mkdir", &denied, "mkdir", &denied, "pause"])
        .start();
    running.await_stdout("pausing");
    std::fs::write(copy, "").unwrap();
    running.signal(libc::SIGKILL);
    running.finish();
    // A collector sums up repeats as it ends.
    let log = json_lines(scratch.path("log"));
    assert_eq!(
        log.iter()
            .filter_map(|line| line["count"].as_u64())
            .sum::<u64>(),
        2
    );
}
