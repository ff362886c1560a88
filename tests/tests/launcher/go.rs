//! Stripped Go programs keep their names.

use syscomb_tests::*;

#[test]
fn a_point_by_name_fires_and_a_denial_names_the_caller() {
    let Some(go) = tool("go") else { return };
    let (scratch, address) = (Scratch::new(), free_address());
    compile_go(&go, "runtimes/go-server", false, &scratch.path("server"));
    let policy = Policy::denying_after("main.answer", &["mkdirat"]).for_processes();
    let mut command = enforce(&policy.save(&scratch), &["--layers", "interposer,seccomp"]);
    command.arg(scratch.path("server")).arg(address.to_string());
    let running = command
        .env("SYSCOMB_STATS", scratch.path("stats"))
        .current_dir(scratch.root())
        .start();
    running.await_stdout("ready");
    assert_eq!(http(address, "GET", "/?mkdir=made"), (200, "hello".into()));
    running.signal(libc::SIGTERM);
    let outcome = running.finish();
    outcome
        .assert_success()
        .assert_stderr_has("denied mkdirat")
        .assert_stderr_has("main.answer");
    assert!(!scratch.path("made").exists());
    let stats = read_stats(scratch.path("stats"));
    assert!(stats.sites_detoured + stats.sites_call_rax > 0, "{stats:?}");
}
