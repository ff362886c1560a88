//! The other commands see a launched program as they see any.

use syscomb_tests::*;

use crate::{launched_builds, narrowing, steps_as};

#[test]
fn trace_shows_the_programs_calls_and_not_the_launchers() {
    for &build in launched_builds() {
        let trial = Trial::of(syscomb().arg("trace").arg(steps_as(build)), "mkdir a");
        let trace = &trial
            .assert_made("a")
            .assert_stderr_has("mkdir(\"a\", 0755) = 0")
            .stderr;
        assert!(
            trace.contains("arch_prctl(") && !trace.contains("pread64("),
            "{trace}"
        );
    }
}

#[test]
fn an_audit_names_the_program_and_has_no_gap() {
    for &build in launched_builds() {
        let (scratch, program) = (Scratch::new(), steps_as(build));
        let mut audit = syscomb();
        audit.args([
            "audit",
            "--layers",
            "interposer",
            "-o",
            &scratch.arg("record"),
        ]);
        Trial::of(audit.arg(&program).arg("exec").arg(&program), "mkdir a").assert_made("a");
        let record = json_lines(scratch.path("record"));
        let files = |event: &str| {
            let lines = record
                .iter()
                .filter(|line| line["event"] == event && line["outcome"] == "ok");
            Vec::from_iter(lines.map(|line| line["file"]["path"].as_str().unwrap()))
        };
        assert_eq!(files("executed"), [program.to_str().unwrap(); 2]);
        assert!(matches!(files("created")[..], [path] if path.ends_with("/a")));
        assert_eq!(record.last().unwrap()["gaps"], 0);
        assert!(!scratch.read("record").contains("syscomb-launcher"));
    }
}

#[test]
fn status_gives_each_threads_state() {
    for &build in launched_builds() {
        let scratch = Scratch::new();
        let running = narrowing(&scratch)
            .arg(steps_as(build))
            .args("sleeper [ ] serve pause".split(' '))
            .start();
        running.await_stdout("pausing");
        eventually("the thread has started", || is_idle(running.pid()));
        let outcome = syscomb()
            .args(["status", "--json", "--pid", &running.pid().to_string()])
            .run();
        let status: Value = serde_json::from_str(&outcome.assert_success().stdout).unwrap();
        assert_eq!(
            [0, 1].map(|index| &status["threads"][index]["state"]),
            ["serve", "startup"]
        );
    }
}

#[test]
fn a_denial_names_its_caller() {
    let scratch = Scratch::new();
    Trial::of(narrowing(&scratch).arg(static_steps()), "serve mkdir a")
        .assert_made("")
        .assert_stderr_has("make_directory");
}

#[test]
fn a_later_program_says_that_it_runs_without_the_hook() {
    let mut hooked = syscomb();
    hooked
        .args(["trace", "-o", "/dev/null"])
        .env("SYSCOMB_HOOK", compile_hook("programs/hooks/passing.c"));
    Trial::of(hooked.arg("env").arg(static_steps()), "mkdir a")
        .assert_made("a")
        .assert_stderr_has("runs without the hook");
}
