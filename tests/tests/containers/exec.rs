//! `exec` and health checks.

use syscomb_tests::*;

use crate::host::Host;

/// Once with a command line and once with a process file, as engines do it. Returns what was made.
fn exec_twice(host: &Host) -> ([Outcome; 2], String) {
    let mut process = host.config["process"].clone();
    process["args"] = json!(["steps", "mkdir", "c", "symlink", "d"]);
    host.scratch.write("process.json", process.to_string());
    let lines = [
        "exec -e A=1 --cwd /out ID steps mkdir a symlink b",
        "exec --process process.json ID",
    ];
    (lines.map(|line| host.runtime(line).run()), host.made())
}

#[test]
fn each_setting_holds_and_is_logged() {
    for (setting, action, made, status) in [
        ("", "allow", "a b c d", 0),
        (".exec=allow", "allow", "a b c d", 0),
        (".exec=deny", "deny", "", 125),
        (".exec=check", "check", "a c", 0),
    ] {
        let Some(mut host) = Host::new().map(Host::with_policy) else {
            return;
        };
        host.scratch.write(
            "policies/check.json",
            Policy::everything_but(&["symlink"]).to_json(),
        );
        let running = host.start(&format!(".policy=app {setting}"), "steps serve pause");
        running.await_stdout("pausing");
        let (outcomes, found) = exec_twice(&host);
        outcomes.iter().for_each(|it| _ = it.assert_code(status));
        assert_eq!(found, made);
        eventually("only the container's own are left", || {
            host.monitors().len() == 2
        });
        host.stop(running);
        let logged = Vec::from_iter(
            host.log("app.exec")
                .iter()
                .map(|it| json!([it["action"], it["args"][2]])),
        );
        assert_eq!(logged, [json!([action, "a"]), json!([action, "c"])]);
        assert_eq!(
            host.log("check").len(),
            if action == "check" { 2 } else { 0 }
        );
        host.assert_nothing_is_left();
    }
}

#[test]
fn an_execs_policy_is_learned_with_the_containers() {
    let Some(mut host) = Host::new() else { return };
    let running = host.start(".policy=app .action=learn .exec=check", "steps pause");
    running.await_stdout("pausing");
    host.runtime("exec ID steps mkdir a").run().assert_success();
    host.stop(running);
    let calls = |name| {
        state_syscalls(
            &read_json(host.scratch.path(&format!("policies/{name}.learned.json"))),
            "startup",
        )
    };
    assert!(calls("check").contains("mkdir") && !calls("app").contains("mkdir"));
}

#[test]
fn deny_holds_when_the_monitor_has_been_killed_and_the_id_tried_again() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    let running = host.start(".policy=app .exec=deny", "steps serve pause");
    running.await_stdout("pausing");
    native("kill")
        .arg("-KILL")
        .args(host.monitors().iter().map(u32::to_string))
        .run()
        .assert_success();
    host.run("", "steps").assert_code(1);
    host.run(".policy=app", "steps").assert_code(1);
    host.runtime("exec ID steps mkdir a")
        .run()
        .assert_code(125)
        .assert_stderr_has("syscomb.exec");
    assert_eq!(host.made(), "");
    host.stop(running);
    host.assert_nothing_is_left();
}
