//! Version 2 in the guard: states for whole processes, the boundary, and tolerant learning.

use syscomb_tests::*;

use crate::machine::Machine;

const ALONE: [&str; 4] = ["--layers", "ebpf", "--action", "kill"];

/// Those of a policy that do not depend on which layer saw the calls.
fn rules(served: &Served) -> Vec<Value> {
    let policy = served.policy();
    let states = policy["states"].as_array().unwrap().iter();
    // Only the library learns files, and with them that any state may open one to read.
    let calls = |state: &Value| {
        let all = state["syscalls"].as_array().unwrap().iter();
        Vec::from_iter(
            all.filter(|entry| entry["args"][0]["mask"] != "0x400243")
                .cloned(),
        )
    };
    Vec::from_iter(states.map(|state| json!([state["probe"], calls(state), state["next"]])))
}

/// The guard ends the process for a `try`, before or just after the call.
#[track_caller]
fn is_denied(served: &Served, options: &[&str], script: &str) -> bool {
    let trial = serve(
        enforce(&served.path(), options).env("ENFORCED", "1"),
        script,
    );
    trial.stderr.contains("mkdir in state")
}

#[test]
fn both_layers_learn_and_hold_the_same_boundary() {
    let Some(_machine) = Machine::get() else {
        return;
    };
    for script in [
        "netlink recv listen poll symlink idle poll accept @1 thread [ read ] join @2 open /dev/null",
        "database read listen channel spawn [ take @1 recvmsg @2 ] accept give reap control accept read @1",
        "@1 database read listen accept sendfile @2",
        "@1 datagrams recv @2",
    ] {
        let plain = script.replace("@1", "").replace("@2", "");
        let [by_library, by_guard] =
            ["interposer", "ebpf"].map(|it| Served::learn(&["--layers", it], &plain));
        assert_eq!(
            by_guard.points(),
            by_library.points(),
            "{}",
            *by_guard.training
        );
        assert_eq!(
            report(&by_guard.path())["serving"][0]["processes"],
            report(&by_library.path())["serving"][0]["processes"]
        );
        // Only the library learns files.
        let beside_files = |served: &Served| {
            let all = abilities(&report(&served.path())["serving"][0]).replace('~', "");
            Vec::from_iter(
                all.split(' ')
                    .filter(|it| !["read-files", "control-processes"].contains(it))
                    .map(String::from),
            )
        };
        assert_eq!(beside_files(&by_guard), beside_files(&by_library));
        let before = script.replace("@1", "try wide").replace("@2", "");
        let after = script.replace("@1", "").replace("@2", "try narrow");
        assert!(
            !is_denied(&by_library, &ALONE, &before) && is_denied(&by_library, &ALONE, &after),
            "{script}"
        );
    }
}

#[test]
fn beside_the_library_it_moves_every_thread() {
    let Some(_machine) = Machine::get() else {
        return;
    };
    let served = Served::learn(&[], "listen thread [ wait ] accept read post join");
    let options = ["--layers", "interposer,ebpf", "--action", "kill"];
    assert!(!is_denied(
        &served,
        &options,
        "listen thread [ try wide post ] wait accept read join"
    ));
    assert!(is_denied(
        &served,
        &options,
        "listen thread [ wait try narrow ] accept read post join"
    ));
}

#[test]
fn it_lets_the_library_add_a_ruleset_and_find_out_a_path() {
    let Some(_machine) = Machine::get() else {
        return;
    };
    if syscomb()
        .arg("doctor")
        .run()
        .stdout
        .contains("landlock: does not work")
    {
        return runs_elsewhere("this kernel has no Landlock");
    }
    let service = Service::default();
    service.learn(
        &["--layers", "interposer"],
        "read key threads serve each read www/index.html",
    );
    let options = [
        "--layers",
        "interposer,seccomp,landlock,ebpf",
        "--action",
        "kill",
    ];
    let outcome = service.run(
        &options,
        "threads serve each read www/css/site.css read key",
    );
    outcome
        .assert_killed()
        .assert_stdout(&"read ok\n".repeat(6))
        .assert_stderr_has("denied openat to read");
}

#[test]
fn a_program_gets_its_state_once_it_is_loaded() {
    let Some(_machine) = Machine::get() else {
        return;
    };
    let script = "symlink a fork [ exec SELF jit ]";
    let [by_library, by_guard] =
        ["interposer", "ebpf"].map(|it| Served::learn(&["--layers", it], script));
    assert_eq!(
        (by_guard.points(), rules(&by_guard)),
        ("exec:serving".to_owned(), rules(&by_library))
    );
    serve(&mut enforce(&by_library.path(), &ALONE), script)
        .assert_made("a")
        .assert_success();
    let trial = serve(
        &mut enforce(&by_library.path(), &ALONE),
        "exec SELF symlink b",
    );
    trial
        .assert_killed()
        .assert_stderr_has("symlink in state \"serving\"");
}

#[test]
fn status_gives_the_guards_word_for_the_state() {
    let Some(_machine) = Machine::get() else {
        return;
    };
    let (served, peers) = (Served::learn(&[], "listen accept read"), Peers::start());
    let mut launcher = enforce(&served.path(), &ALONE);
    let running = peers
        .introduce(&mut launcher)
        .arg(serving())
        .args(["listen", "accept", "read", "pause"])
        .start();
    running.await_stdout("pausing");
    let status = syscomb()
        .args(["status", "--json", "--pid", &running.pid().to_string()])
        .run();
    let status: Value = serde_json::from_str(&status.stdout).unwrap();
    assert_eq!(
        (&status["confined"], &status["process"]),
        (&json!(true), &Value::Null)
    );
    assert_eq!(status["kernel"]["threads"][0]["guard_state"], "serve");
    assert_eq!(
        status["threads"],
        json!([{"tid": running.pid(), "state": "serve"}])
    );
}
