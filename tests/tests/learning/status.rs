//! `status --pid`

use std::process::Command;

use syscomb_tests::*;

pub fn status_of(pid: u32) -> Value {
    let outcome = syscomb()
        .args(["status", "--json", "--pid", &pid.to_string()])
        .run();
    serde_json::from_str(&outcome.assert_success().stdout).unwrap()
}

pub fn states(status: &Value) -> Vec<&str> {
    let threads = status["threads"].as_array().unwrap().iter();
    Vec::from_iter(threads.map(|thread| thread["state"].as_str().unwrap_or("?")))
}

fn paused(launcher: &mut Command, script: &str) -> Running {
    let running = launcher.arg(steps()).args(script.split(' ')).start();
    running.await_stdout("pausing");
    running
}

#[test]
fn it_gives_each_threads_state_and_keeps_the_kernels_word_apart() {
    let (scratch, policy) = (Scratch::new(), Policy::denying_after("serve", &["mkdir"]));
    for (policy, expected, added) in [
        (policy.clone(), ["serve", "startup"], 1),
        (policy.for_processes(), ["serve", "serve"], 0),
    ] {
        let mut launcher = enforce(&policy.save(&scratch), &["--layers", "interposer,seccomp"]);
        let running = paused(&mut launcher, "sleeper [ ] serve pause");
        eventually("the thread has started", || is_idle(running.pid()));
        let status = status_of(running.pid());
        assert_eq!(
            (states(&status), &status["confined"]),
            (expected.to_vec(), &json!(true))
        );
        assert_eq!(
            status["process"]["layers"],
            json!(["interposer", "seccomp"])
        );
        let filters = |index: usize| {
            status["kernel"]["threads"][index]["seccomp_filters"]
                .as_u64()
                .unwrap()
        };
        assert_eq!(filters(0) - filters(1), added);

        let words = syscomb()
            .args(["status", "--pid", &running.pid().to_string()])
            .run()
            .stdout;
        let (confirmed, claimed) = words.split_once("The process says").unwrap();
        assert!(
            confirmed.contains("is confined")
                && !confirmed.contains("serve")
                && claimed.contains("state \"serve\""),
            "{words}"
        );
    }
}

#[test]
fn what_no_kernel_layer_holds_is_not_called_confined() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    for (mut launcher, state) in [
        (native("env"), "?"),
        (enforce(&policy, &["--action", "log"]), "startup"),
        (enforce(&policy, &["--layers", "interposer"]), "startup"),
    ] {
        let running = paused(&mut launcher, "pause");
        let status = status_of(running.pid());
        assert_eq!(
            (states(&status), &status["confined"]),
            (vec![state], &json!(false))
        );
    }
    let outcome = syscomb().args(["status", "--pid", "4194305"]).run();
    outcome
        .assert_code(125)
        .assert_stderr_has("there is no process 4194305");
}
