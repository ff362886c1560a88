//! What a serving state gets beyond the calls that training saw in it, and what it does not.

use syscomb_tests::*;

/// Those of the script's serving process, but for the one that `@baseline` opens.
#[track_caller]
fn abilities_after(options: &[&str], script: &str) -> String {
    let served = Served::learn(options, script);
    abilities(&report(&served.path())["serving"][0])
        .replace("signal-others", "")
        .replace("read-files~", "")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn what_the_idle_loop_did_is_credited_and_the_set_up_is_not() {
    let served = Served::learn(&[], "listen poll symlink idle poll accept read");
    served
        .enforce_on(&[], "listen poll accept read symlink late")
        .assert_made("late");
    assert_eq!(
        abilities_after(&[], "poll symlink a listen symlink b poll accept read"),
        ""
    );
}

#[test]
fn a_thread_that_is_still_setting_up_may_finish_after_the_first_client() {
    let script = "listen thread [ enforced [ wait ] symlink helper trained [ post ] ] \
                  trained [ wait ] accept read enforced [ post ] join";
    Served::learn(&[], script).enforce().assert_made("helper");
    // What came before the serving thread existed cannot be late.
    assert_eq!(
        abilities_after(&[], "listen symlink a thread [ accept read ] join"),
        ""
    );
}

#[test]
fn what_a_process_holds_at_the_boundary_is_granted() {
    let serve = "listen accept read";
    assert_eq!(abilities_after(&[], &format!("open /dev/null {serve}")), "");
    assert_eq!(abilities_after(&[], &format!("jit {serve}")), "make-code");
    assert_eq!(abilities_after(&[], "datagrams recv"), "connect~");

    let logging = Served::learn(&[], &format!("append log {serve}"));
    logging
        .enforce_on(&[], &format!("{serve} append rotated"))
        .assert_made("rotated");
    let detail =
        report(&logging.path())["serving"][0]["abilities"]["write-files"]["detail"].to_string();
    assert!(detail.contains("open for appending"), "{detail}");

    let listening = Served::learn(&[], "listen datagrams recv");
    listening.enforce_on(&["--action", "kill"], "listen datagrams recv accept read");
}

/// Learns the first route, and returns which of the others the kernel then lets through.
fn allowed_after(learned: &str, others: &[&str]) -> Vec<bool> {
    let (learning, scratch) = (Learning::new(), Scratch::new());
    let call = |mut launcher: std::process::Command, route: &str| {
        launcher
            .arg(compile("programs/call.c"))
            .arg(parse_route(route).0.to_string());
        launcher
            .args(route.split(' ').skip(1))
            .current_dir(scratch.root())
            .run()
    };
    call(learning.learn(&[]), learned).assert_success();
    let run = || {
        enforce(
            &learning.path(),
            &["--layers", "seccomp", "--action", "kill"],
        )
    };
    Vec::from_iter(
        others
            .iter()
            .map(|route| call(run(), route).status.success()),
    )
}

#[test]
fn a_call_brings_its_family_and_only_its_class() {
    for (learned, allowed, refused) in [
        (
            "rename a b",
            &["renameat -100 a -100 b", "renameat2 -100 a -100 b"][..],
            &["link a b"][..],
        ),
        (
            "openat -100 a 0",
            &["open a 02000000"],
            &["openat -100 a 1", "open a 0100", "open a 01000"],
        ),
        (
            "open a 0101 0600",
            &["openat -100 a 1"],
            &["openat -100 a 0", "open a 01101", "creat a"],
        ),
        (
            "socket 2 1 0",
            &["socket 10 0x80801 6"],
            &["socket 2 2 0", "socket 2 1 262", "socket 1 1 0"],
        ),
        ("fork", &["clone 17"], &["clone 0x10000011"]),
        ("ioctl 1 0x5410", &["ioctl 2 0x5410 8"], &["ioctl 1 0x5412"]),
        ("prctl 4 1", &["prctl 4 0"], &["prctl 8 1"]),
    ] {
        let expected = [vec![true; allowed.len()], vec![false; refused.len()]].concat();
        assert_eq!(
            allowed_after(learned, &[allowed, refused].concat()),
            expected,
            "{learned}"
        );
    }
}

#[test]
fn calls_that_hide_their_arguments_get_enosys_when_learning_logging_and_enforcing() {
    for route in ["io_uring_setup", "openat2", "clone3"] {
        let (learning, number) = (Learning::new(), parse_route(route).0.to_string());
        let log = learning.scratch.arg("log");
        let logging = enforce(&learning.path(), &["--action", "log", "--log", &log]);
        for mut launcher in [learning.learn(&[]), logging, learning.replay()] {
            launcher
                .arg(compile("programs/call.c"))
                .arg(&number)
                .run()
                .assert_stdout("ENOSYS\n");
        }
        assert_eq!(
            learning.calls("startup"),
            ["@baseline", "open", "openat"].map(String::from).into()
        );
        assert_eq!(learning.scratch.read("log"), "");
    }
}

#[test]
fn exact_goes_with_neither_auto_nor_strict_and_append_keeps_the_version() {
    let learning = Learning::new();
    for flag in ["--auto", "--strict"] {
        let trial = Trial::of(
            learning.learn_exactly(&[flag]).arg(steps()),
            "mkdir started",
        );
        trial
            .assert_made("")
            .assert_stderr_has("cannot be used with");
    }
    serve(&mut learning.learn_exactly(&[]), "listen").assert_success();
    serve(
        &mut learning.learn(&["--append", "--auto"]),
        "listen accept read",
    )
    .assert_success();
    assert_eq!(
        (&learning.policy()["version"], learning.names().len()),
        (&json!(1), 1)
    );
    assert!(
        learning.calls("startup").contains("accept")
            && !learning.calls("startup").contains("accept4")
    );

    let served = Served::learn(&[], "listen");
    let trial = serve(&mut served.learn_exactly(&["--append"]), "symlink started");
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("--exact writes version 1");
}

#[test]
fn a_process_may_signal_itself_by_kill_and_no_other() {
    let learning = Learning::new();
    learning
        .learn(&[])
        .args(["sh", "-c", "true"])
        .run()
        .assert_success();
    let run = |script: &str| {
        enforce(&learning.path(), &[])
            .args(["sh", "-c", script])
            .run()
    };
    run("trap 'echo caught' USR1; kill -USR1 $$; kill $$")
        .assert_stdout("caught\n")
        .assert_signal(libc::SIGTERM);
    let other = native("sleep").arg("60").start();
    run(&format!("kill {}", other.pid()))
        .assert_code(1)
        .assert_stderr_has("denied kill");
    assert!(!other.has_exited());
}

#[test]
fn a_signal_to_its_own_process_reaches_the_thread_that_waits_for_it() {
    let service = Service::default();
    service.learn(&[], "serve");
    service
        .run(&["--action", "kill"], "serve stop")
        .assert_stdout("stop ok\n");
}

/// Under the interposer alone, so that no filter makes up for a mistake of the gate's.
#[test]
fn the_gate_passes_only_the_options_and_sends_that_the_state_allows() {
    let (learning, program) = (Learning::new(), compile("programs/shortcuts.c"));
    learning.learn(&[]).arg("true").run().assert_success();
    let outcome = enforce(&learning.path(), &["--layers", "interposer"])
        .arg(program)
        .run();
    outcome
        .assert_success()
        .assert_stdout(&"+----+---+--\n".repeat(3));
}
