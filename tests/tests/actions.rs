//! What `errno`, `kill` and `log` do, and the forms that a policy's entries take.
#![forbid(unsafe_code)]

use syscomb_tests::*;

const SCRIPT: &str = "mkdir before serve mkdir denied symlink after";
const ALL_OK: &str = "before: ok\ndenied: ok\nafter: ok\n";
const REFUSED: &str = "before: ok\ndenied: EPERM\nafter: ok\n";

fn policy() -> Policy {
    Policy::denying_after("serve", &["mkdir"])
}

#[test]
fn natively_every_step_takes_effect() {
    let trial = Trial::of(&mut native(steps()), SCRIPT);
    trial
        .assert_made("after before denied")
        .assert_stdout(ALL_OK);
}

#[test]
fn the_default_is_errno() {
    let trial = policy().try_steps(&[], SCRIPT);
    trial.assert_made("after before").assert_stdout(REFUSED);
}

#[test]
fn errno_refuses_the_call_and_the_program_goes_on() {
    for layers in LAYERS {
        let trial = policy().try_steps(&["--action", "errno", "--layers", layers], SCRIPT);
        trial.assert_made("after before").assert_stdout(REFUSED);
        trial.assert_success();
    }
}

#[test]
fn kill_ends_the_process_before_the_call() {
    for layers in LAYERS {
        let trial = policy().try_steps(&["--action", "kill", "--layers", layers], SCRIPT);
        trial.assert_made("before").assert_killed();
    }
}

#[test]
fn kill_ends_every_thread() {
    let script = "mkdir before thread [ serve mkdir denied ] symlink after";
    for layers in LAYERS {
        let trial = policy().try_steps(&["--action", "kill", "--layers", layers], script);
        trial.assert_made("before").assert_killed();
    }
}

#[test]
fn kill_needs_no_syscall_of_its_own() {
    let policy = Policy::seccomp([
        State::everything_but("startup", &[]).next(&[1]),
        State::only("serve", &[]).at("serve"),
    ]);
    for layers in LAYERS {
        let trial = policy.try_steps(&["--action", "kill", "--layers", layers], SCRIPT);
        trial.assert_made("before").assert_killed();
    }
}

#[test]
fn log_allows_and_reports() {
    for layers in ["auto", "interposer", "interposer,seccomp"] {
        let trial = policy().try_steps(&["--action", "log", "--layers", layers], SCRIPT);
        trial
            .assert_made("after before denied")
            .assert_stdout(ALL_OK);
        trial.assert_success().assert_stderr_has("mkdir");
    }
}

#[test]
fn the_seccomp_layer_alone_says_that_it_cannot_log() {
    let trial = policy().try_steps(&["--action", "log", "--layers", "seccomp"], SCRIPT);
    trial
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("log");
}

#[test]
fn log_leaves_privileges_alone_and_installs_no_filter() {
    let status = |options: &[&str]| {
        let policy = Policy::everything_but(&["mkdir"]);
        policy.try_program(options, "cat".as_ref(), "/proc/self/status")
    };
    let filters = |status: &Outcome| {
        let mut lines = status.stdout.lines();
        let count = lines.find_map(|line| line.strip_prefix("Seccomp_filters:\t"));
        count.unwrap().parse::<u32>().unwrap()
    };
    let natively = native("cat").arg("/proc/self/status").run();
    let (inherited, flag) = (filters(&natively), "NoNewPrivs:\t1");

    let logging = status(&["--action", "log"]);
    assert_eq!(
        logging.stdout.contains(flag),
        natively.stdout.contains(flag)
    );
    assert_eq!(filters(&logging), inherited);
    assert_eq!(filters(status(&[]).assert_stdout_has(flag)), inherited + 1);
}

#[test]
fn an_unlisted_clone3_and_unknown_numbers_get_enosys() {
    let policy = Policy::everything_but(&["clone3"]);
    for layers in LAYERS {
        for action in ["errno", "kill"] {
            let options = ["--action", action, "--layers", layers];
            let trial = policy.try_steps(&options, "call 435 call 400 thread [ mkdir a ]");
            trial.assert_made("a").assert_success();
            trial.assert_stdout("435: ENOSYS\n400: ENOSYS\na: ok\n");
        }
    }
}

#[test]
fn an_errno_entry_refuses_quietly_even_under_kill() {
    let entry = json!({"name": "mkdir", "errno": libc::EROFS});
    let policy = Policy::seccomp([State::everything_but("startup", &["mkdir"]).with(entry)]);
    for layers in LAYERS {
        let trial = policy.try_steps(&["--action", "kill", "--layers", layers], "mkdir a");
        trial.assert_made("").assert_stdout("a: EROFS\n");
        assert!(!trial.stderr.contains("mkdir"), "{}", *trial);
    }
}

#[test]
fn a_condition_judges_the_arguments() {
    for (mode, made) in [(0o755, "a"), (0o700, "")] {
        let entry = json!({"name": "mkdir", "args": [{"index": 1, "op": "eq", "value": mode}]});
        let policy = Policy::seccomp([State::everything_but("startup", &["mkdir"]).with(entry)]);
        policy.assert_lets_make(made, &steps(), "mkdir a");
    }
}

#[test]
fn a_policy_need_not_list_the_loader_or_exit() {
    Policy::seccomp([State::only("startup", &[])]).assert_lets_make("", &steps(), "mkdir a");
}
