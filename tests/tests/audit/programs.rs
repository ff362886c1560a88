//! Real programs, states, actions, and the command's manners.

use syscomb_tests::*;

use crate::{Audit, RECORD, audit};

#[test]
fn nginx_binds_in_one_state_and_serves_in_the_next() {
    let Some(site) = Nginx::new("on") else { return };
    let scratch = Scratch::new();
    let policy = Policy::denying_after("ngx_event_accept", &["bind"]).save(&scratch);
    let options = ["--policy", policy.to_str().unwrap(), "--action", "kill"];
    let outcome = site.serve(&mut audit(&scratch, &options), || {
        (0..20).for_each(|_| assert_eq!(site.request("GET", "/").0, 200));
    });
    let audit = Audit::read(scratch, outcome);
    let [start, serve] = [0, 1].map(|id| audit.lines[0]["states"][id].as_str().unwrap());
    assert_eq!(
        audit.story("bound", "state outcome"),
        format!("{start} ok\n")
    );
    assert_eq!(
        audit.story("accepted", "state peer/address"),
        format!("{serve} 127.0.0.1\n").repeat(20)
    );
    let page = format!("{serve} {}\n", site.scratch.arg("html/index.html"));
    assert_eq!(
        audit
            .story("opened", "state file/path")
            .matches(&page)
            .count(),
        20
    );
    // The daemon's last operation.
    assert!(audit.story("removed", "file/path").ends_with("nginx.pid\n"));
}

#[test]
fn make_and_its_compilers() {
    let scratch = Scratch::new();
    scratch.write(
        "src/Makefile",
        "app: app.c\n\tgcc -o app.new app.c\n\tmv app.new app\n",
    );
    scratch.write("src/app.c", "int main(void) {}\n");
    let outcome = audit(&scratch, &[]).args(["make", "-C", "src"]).run();
    outcome.assert_success();
    let audit = Audit::read(scratch, outcome);
    let story = audit.story(
        "executed opened renamed",
        "event file/path to/path access created outcome",
    );
    for line in [
        "/cc1 ok\n",
        "opened ~/src/app.c read false ok\n",
        "opened ~/src/app.new read-write true ok\n",
        "renamed ~/src/app.new ~/src/app ok\n",
    ] {
        assert!(story.contains(line), "no {line:?} in\n{story}");
    }
    assert!(!audit.story("opened", "file/naming").contains("relative"));
}

#[test]
fn a_violation_is_allowed_unless_an_action_is_given() {
    let scratch = Scratch::new();
    let policy = Policy::denying_after("serve", &["mkdir", "mkdirat"]).save(&scratch);
    let cases = [
        (&[][..], "ok", 0),
        (&["--action", "errno"], "denied EPERM", 0),
        (&["--action", "kill"], "killed", 159),
    ];
    for (action, outcome, status) in cases {
        let options = [&["--policy", policy.to_str().unwrap()], action].concat();
        let audit = Audit::of(&options, steps(), &["mkdir", "a", "serve", "mkdir", "b"]);
        audit.outcome.assert_code(status).assert_stderr_has("mkdir");
        let [start, serve] = [0, 1].map(|id| audit.lines[0]["states"][id].as_str().unwrap());
        assert_eq!(
            audit.story("created", "state file/path outcome error"),
            format!("{start} ~/a ok\n{serve} ~/b {outcome}\n")
        );
        assert_eq!(audit.scratch.path("b").exists(), outcome == "ok");
    }
}

#[test]
fn a_32_bit_child_is_a_gap_and_such_a_command_is_refused() {
    let script = format!("{}; :", foreign().display());
    let gapped = Audit::of(&[], "sh", &["-c", &script]);
    gapped
        .outcome
        .assert_stdout("ran\n")
        .assert_stderr_has("not an x86-64 program");
    assert_eq!(
        gapped.story("executed gap", "event outcome cause"),
        "executed ok\nexecuted unknown\ngap exec\n"
    );
    assert_eq!(gapped.last()["gaps"], 1);

    let scratch = Scratch::new();
    let outcome = audit(&scratch, &[]).arg(foreign()).run();
    outcome
        .assert_code(125)
        .assert_stdout("")
        .assert_stderr_has("not an x86-64 program");
    assert!(!scratch.path(RECORD).exists());
}

#[test]
fn the_status_is_the_commands_and_a_daemon_is_waited_for() {
    let audit = Audit::of(&[], "sh", &["-c", "(sleep 0.2; mkdir late) & exit 3"]);
    audit.outcome.assert_code(3);
    assert_eq!(audit.story("created", "file/path"), "~/late\n");
}

#[test]
fn a_signal_is_passed_on_and_the_record_still_ends() {
    let scratch = Scratch::new();
    let running = audit(&scratch, &[])
        .args(["sh", "-c", "echo ready; exec sleep 60"])
        .start();
    running.await_stdout("ready");
    running.signal(libc::SIGTERM);
    Audit::read(scratch, running.finish())
        .outcome
        .assert_code(128 + libc::SIGTERM);
}

#[test]
fn only_the_kernel_can_capture_running_tasks() {
    if is_root() {
        return runs_elsewhere("root may be able to");
    }
    let scratch = Scratch::new();
    let pid = std::process::id().to_string();
    let outcome = syscomb()
        .args(["audit", "-o", &scratch.arg(RECORD), "--pid", &pid])
        .run();
    outcome
        .assert_code(125)
        .assert_stderr_has("no capture in the kernel");
    assert!(!scratch.path(RECORD).exists());
}
