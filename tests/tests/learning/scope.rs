//! Under process scope, the kernel holds every thread before the first goes on.

use syscomb_tests::*;

fn policy() -> Policy {
    Policy::denying_after("serve", &["mkdir", "seccomp", "rt_tgsigqueueinfo"]).for_processes()
}

fn holds_all(layers: &str, mode: &str) {
    for _ in 0..if whole_matrix() { 40 } else { 8 } {
        let trial = policy().try_program(
            &["--layers", layers],
            &compile("programs/all_threads.c"),
            mode,
        );
        trial
            .assert_made("")
            .assert_success()
            .assert_stdout("0 of 4 lack it\n");
    }
}

#[test]
fn threads_that_are_blocked_running_or_being_created() {
    holds_all("interposer,seccomp", "plain");
    holds_all("seccomp", "plain");
}

#[test]
fn threads_under_filters_of_the_programs_own() {
    for mode in ["others-filter", "own-filter", "allow-list"] {
        holds_all("interposer,seccomp", mode);
    }
}

#[test]
fn threads_that_wait_for_every_signal_are_reached_beside_a_filter_of_the_programs_own() {
    let service = Service::default();
    service.learn(&[], "threads filter serve each read www/index.html");
    let outcome = service.run(
        &["--layers", "interposer,seccomp"],
        "threads filter serve raw each mkdir escaped",
    );
    outcome
        .assert_success()
        .assert_stdout(&"mkdir EPERM\n".repeat(6));
    assert!(!service.site.path("escaped").exists());
}

#[test]
fn under_thread_scope_the_same_program_escapes() {
    let policy = Policy::denying_after("serve", &["mkdir"]);
    let trial = policy.try_program(
        &["--layers", "interposer,seccomp"],
        &compile("programs/all_threads.c"),
        "plain",
    );
    trial
        .assert_made("escaped")
        .assert_stdout("3 of 4 lack it\n");
}

#[test]
fn every_layer_moves_the_other_threads_and_no_other_process() {
    let script = "sleeper [ mkdir sibling ] fork [ serve mkdir child ] mkdir before thread [ serve ] wake mkdir after";
    policy().assert_lets_make("before", &steps(), script);
}
