//! How violations are told: in words on standard error, or as JSON Lines.
#![forbid(unsafe_code)]

use syscomb_tests::*;

fn policy() -> Policy {
    Policy::denying_after("serve", &["mkdir", "symlink"])
}

/// The number that `steps` printed for its step `pid` or `tid`.
fn printed(outcome: &Outcome, step: &str) -> u32 {
    let mut lines = outcome.stdout.lines();
    let number = lines.find_map(|line| line.strip_prefix(step)).unwrap();
    number.trim().parse().unwrap()
}

const IN_A_THREAD: &str = "pid thread [ tid serve mkdir a ]";

#[test]
fn a_denial_names_the_call_state_thread_caller_and_remedy() {
    for action in ["errno", "kill"] {
        let trial = policy().try_steps(&["--action", action], IN_A_THREAD);
        trial.assert_made("");
        let tid = printed(&trial, "tid").to_string();
        for part in [
            "syscomb",
            "mkdir",
            "serve",
            &tid,
            "make_directory",
            "policy.json",
        ] {
            trial.assert_stderr_has(part);
        }
    }
}

#[test]
fn a_run_without_violations_is_silent() {
    let trial = policy().try_steps(&[], "mkdir a serve");
    trial.assert_made("a").assert_success();
    assert_eq!(trial.stderr, "");
}

#[test]
fn the_log_has_the_promised_fields_under_each_action() {
    for action in ["errno", "kill", "log"] {
        let scratch = Scratch::new();
        let options = ["--action", action, "--log", &scratch.arg("log")];
        let trial = policy().try_steps(&options, IN_A_THREAD);
        assert!(!trial.stderr.contains("mkdir"), "{}", *trial);

        let log = json_lines(scratch.path("log"));
        let [line] = &log[..] else { panic!("{log:?}") };
        assert_eq!(line["event"], "syscall");
        assert_eq!(line["syscall"], "mkdir");
        assert_eq!(line["state"], "serve");
        assert_eq!(line["pid"], printed(&trial, "pid"));
        assert_eq!(line["tid"], printed(&trial, "tid"));
        assert_eq!(line["action"], action);
        assert_eq!(line["layer"], "interposer");
        assert!(line["site"].to_string().contains("libc"), "{line}");
    }
}

const REPEATS: u64 = 4321;

fn repeating() -> String {
    format!("serve {} symlink b", "mkdir a ".repeat(REPEATS as usize))
}

#[test]
fn repeats_are_counted_in_words() {
    let trial = policy().try_steps(&[], &repeating());
    trial.assert_made("").assert_stderr_has("symlink");
    let repeats = trial.stderr.lines().filter_map(|line| {
        let (before, _) = line.split_once(" more time")?;
        before.rsplit(' ').next()?.parse::<u64>().ok()
    });
    assert_eq!(1 + repeats.sum::<u64>(), REPEATS, "{}", trial.stderr);
    assert!(trial.stderr.lines().count() < 50, "{}", trial.stderr);
}

#[test]
fn repeats_are_counted_in_the_log() {
    let scratch = Scratch::new();
    let trial = policy().try_steps(&["--log", &scratch.arg("log")], &repeating());
    trial.assert_made("");

    let log = json_lines(scratch.path("log"));
    assert!(log.len() < 20, "{} lines", log.len());
    assert!(log.iter().any(|line| line["syscall"] == "symlink"));
    let mkdirs = log.iter().filter(|line| line["syscall"] == "mkdir");
    let counts = mkdirs.map(|line| line["count"].as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), REPEATS);
}

#[test]
fn a_states_name_stays_text() {
    let name = "se\"rve\u{1b}[2J\n";
    let policy = Policy::seccomp([State::everything_but(name, &["mkdir"])]);
    let trial = policy.try_steps(&[], "mkdir a");
    trial.assert_made("").assert_stderr_has("mkdir");
    assert!(!trial.stderr.contains('\u{1b}'), "{:?}", trial.stderr);

    let scratch = Scratch::new();
    policy.try_steps(&["--log", &scratch.arg("log")], "mkdir a");
    assert_eq!(json_lines(scratch.path("log"))[0]["state"], name);
}

#[test]
fn appending_first_ends_a_torn_line() {
    for old in ["{\"torn", "{}\n"] {
        let scratch = Scratch::new();
        let [log, stats] = ["log", "stats"].map(|name| scratch.write(name, old));
        let mut command = enforce(&policy().save(&scratch), &["--log", log.to_str().unwrap()]);
        Trial::of(
            command.env("SYSCOMB_STATS", stats).arg(steps()),
            "serve mkdir a",
        )
        .assert_made("");
        for name in ["log", "stats"] {
            let text = scratch.read(name);
            let (first, second) = text.split_once('\n').unwrap();
            assert_eq!(first, old.trim_end());
            assert!(second.starts_with('{'), "{text}");
        }
    }
}

#[test]
fn run_warns_a_terminal_of_io_uring() {
    let Some(script) = tool("script") else { return };
    let ring = ["io_uring_setup", "io_uring_enter", "io_uring_register"];
    for denied in [&[][..], &ring] {
        let scratch = Scratch::new();
        let mut command = native(&script);
        command.env("COMMAND", syscomb_path());
        command.env("POLICY", Policy::everything_but(denied).save(&scratch));
        let line = r#""$COMMAND" run --policy "$POLICY" -- true"#;
        let outcome = command.args(["-qec", line, "/dev/null"]).run();
        let is_warned = outcome.assert_success().stdout.contains("allows io_uring");
        assert_eq!(is_warned, denied.is_empty(), "{outcome}");
    }
}
