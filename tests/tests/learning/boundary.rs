//! Where a process narrows. The first tests are the workloads of `docs/learning.md`.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use syscomb_tests::*;

/// Of the script's `try` steps, only those that are `wide` succeed.
#[track_caller]
fn narrows(script: &str, points: &str, wide: &str) -> Served {
    let served = Served::learn(&[], script);
    assert_eq!(served.points(), points, "{}", *served.training);
    served.enforce().assert_made(wide);
    served
}

#[test]
fn a_worker_narrows_and_a_master_that_waits_in_the_same_call_does_not() {
    let script = "listen poll fork [ poll accept try accepted read try served ] poll try master";
    let served = narrows(script, "read:peer in a worker", "accepted master");
    served.training.assert_stderr_has("serving worker, in state \"serve\", from just before it first reads from a peer: it cannot run programs");
    served
        .training
        .assert_stderr_has("serving master, in state \"startup\", stays as wide as");
}

#[test]
fn a_master_that_reads_a_peer_stays_wide() {
    let work = "listen fork [ accept read try served ]";
    for script in [
        format!("database read {work} try master"),
        format!("{work} control accept read try master {work}").replace("master listen", "master"),
        format!("daemon database read {work} control accept read try master"),
    ] {
        let served = narrows(&script, "read:peer in a worker", "master");
        served
            .training
            .assert_stderr_has("warning: \"serving\" read from a peer in the wide start state");
        let logged = served.enforce_on(&["--action", "log"], &script);
        logged.assert_stderr_has("reads from a peer in the wide state \"startup\"");
    }
    // Also where training never used its control socket, and did not run it as a daemon.
    let script = format!("daemon {work} control accept read try master");
    Served::learn(&[], work)
        .enforce_on(&[], &script)
        .assert_made("master");
}

#[test]
fn a_worker_that_is_handed_its_client_narrows() {
    let script =
        "listen channel spawn [ take try handed read try served ] accept give reap try primary";
    narrows(script, "read:peer in a worker", "handed primary");
}

#[test]
fn a_parent_that_accepts_and_reads_nothing_can_still_respawn_and_execute() {
    let served = narrows(
        "listen accept fork [ read try served ]",
        "read:peer in a worker",
        "",
    );
    let script = "listen accept fork [ read try served ] fork [ exec SELF try archiver ]";
    served.enforce_on(&[], script).assert_made("archiver");
}

#[test]
fn netlink_and_a_socket_pair_are_no_peers() {
    let script = "netlink recv channel give take try starting datagrams recv try served";
    let served = narrows(script, "read:peer", "starting");
    assert_eq!(served.states_allowing("bind"), ["startup"]);
}

#[test]
fn the_resolver_is_no_peer() {
    if !is_root() {
        return runs_elsewhere("it binds port 53 on loopback");
    }
    narrows(
        "resolver recv try starting listen accept read try served",
        "read:peer",
        "starting",
    );
}

#[test]
fn a_handler_that_inherits_its_client_narrows_only_when_it_reads() {
    let learning = Learning::new();
    let handle = |launcher: &mut std::process::Command| {
        let (mut client, socket) = UnixStream::pair().unwrap();
        client.write_all(b"x").unwrap();
        let scratch = Scratch::new();
        launcher
            .arg(serving())
            .args("open /dev/null try starting stdin read try served".split(' '));
        let output = launcher
            .stdin(OwnedFd::from(socket))
            .current_dir(scratch.root())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        ["starting", "served"].map(|name| scratch.path(name).exists())
    };
    handle(&mut learning.learn(&[]));
    assert_eq!(
        learning.policy()["states"][1]["files"]["read"],
        json!(["@system-files"])
    );
    assert_eq!(
        handle(enforce(&learning.path(), &[]).env("ENFORCED", "1")),
        [true, false]
    );
}

#[test]
fn a_program_that_only_connects_out_narrows_with_its_children() {
    let script =
        "fork [ exec SELF ] database try connected read fork [ database read try job ] try served";
    let served = narrows(script, "read:peer", "connected");
    assert_eq!(served.states_allowing("execve"), ["startup"]);
}

#[test]
fn a_server_that_asks_its_database_first_narrows_again_at_its_first_client() {
    let served = narrows(
        "try starting database read try asked listen accept read try served",
        "read:peer read:client",
        "starting",
    );
    assert_eq!(served.names(), ["startup", "serve", "serve-clients"]);
    assert_eq!(served.states_allowing("bind"), ["startup", "serve"]);
    let serving = &report(&served.path())["serving"];
    assert_eq!(
        (serving.as_array().unwrap().len(), &*abilities(&serving[0])),
        (1, "read-files~ signal-others")
    );
    assert!(
        serving[0]["remarks"]
            .to_string()
            .contains("where it can also listen.")
    );
    // Where the second would take nothing away, there is none.
    narrows(
        "listen database read accept read try served",
        "read:peer",
        "",
    );
}

#[test]
fn any_call_that_reads_is_the_boundary() {
    let served = Served::learn(&[], "listen accept read aio");
    for call in "read readv preadv2 recv recvmsg recvmmsg splice sendfile aio".split(' ') {
        served
            .enforce_on(&[], &format!("listen accept try before {call} try after"))
            .assert_made("before");
    }
}

#[test]
fn a_server_narrows_whether_or_not_it_runs_as_a_daemon() {
    let (plain, with_worker) = (
        "listen accept read try served",
        "listen fork [ accept read try served ]",
    );
    for script in [plain, with_worker] {
        let daemon = format!("daemon {script}");
        Served::learn(&[], script)
            .enforce_on(&[], &daemon)
            .assert_made("");
        Served::learn(&[], &daemon)
            .enforce_on(&[], script)
            .assert_made("");
    }
    // A launcher that waits for it makes it no worker, and nor does a lost master unmake one.
    Served::learn(
        &[],
        &format!("fork [ exec {} {plain} ]", "/usr/bin/env SELF"),
    )
    .enforce_on(&[], plain)
    .assert_made("");
    Served::learn(&[], with_worker)
        .enforce_on(&[], &format!("daemon {plain}"))
        .assert_made("");
}

#[test]
fn serving_wide_for_want_of_a_worker_is_never_silent() {
    let served = Served::learn(&[], "listen fork [ accept read ]");
    let trial = served.enforce_on(&[], "listen accept read try served");
    trial
        .assert_made("served")
        .assert_stderr_has("reads from a peer in the wide state");
}

#[test]
fn a_server_of_datagrams_is_no_master_though_it_forks_for_a_connection() {
    narrows(
        "listen accept fork [ read ] datagrams recv try served",
        "read:peer",
        "",
    );
}

#[test]
fn a_server_without_a_client_is_learned_tightly() {
    let served = narrows("listen try idle", "", "");
    served.training.assert_stderr_has("it needs a client");
    assert!(!served.calls("startup").contains("@system-service"));
    // Adding a run with one gives it its boundary.
    serve(&mut served.learn(&["--append"]), "listen accept read").assert_success();
    served
        .enforce_on(&[], "listen try idle accept read try served")
        .assert_made("idle");
}

#[test]
fn strict_learns_the_start_tightly_and_stays_so() {
    let script = "listen fork [ accept read ] try master";
    let served = Served::learn(&["--strict"], script);
    serve(&mut served.learn(&["--append"]), script).assert_success();
    assert_eq!(served.points(), "read:peer in a worker");
    served.enforce().assert_made("");
}

#[test]
fn named_points_are_kept_and_only_lead_forward() {
    let script = "listen accept read symlink a drain accept read";
    let served = Served::learn(&["--auto", "--state", "ending=drain"], script);
    assert_eq!(served.names(), ["startup", "ending", "serve"]);
    assert_eq!(served.states_allowing("symlink"), ["startup", "serve"]);
    served.enforce().assert_made("a");
    // It is not armed in the start, and so is no violation.
    let trial = served.enforce_on(&["--action", "kill"], "drain try starting");
    trial.assert_made("starting");

    let by_thread = Served::learn(&["--state", "ending=drain"], script).policy();
    assert_eq!(
        (&by_thread["version"], &by_thread["scope"]),
        (&json!(2), &json!("thread"))
    );
    assert_eq!(by_thread["states"].as_array().unwrap().len(), 2);
}

#[test]
fn layers_that_cannot_see_the_boundary_do_not_start() {
    let served = Served::learn(&[], "listen accept read");
    let trial = serve(
        &mut enforce(&served.path(), &["--layers", "seccomp"]),
        "symlink started",
    );
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("cannot see the point read:peer");
}
