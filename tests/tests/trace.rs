//! `syscomb trace`, as text, as JSON and as a summary.
#![forbid(unsafe_code)]

use syscomb_tests::*;

fn trace(options: &[&str], script: &str) -> Trial {
    let mut command = syscomb();
    command.arg("trace").args(options).arg("--").arg(steps());
    Trial::of(&mut command, script)
}

#[track_caller]
fn assert_line_has(text: &str, parts: &[&str]) {
    let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(text.lines().any(has_all), "no line has {parts:?}:\n{text}");
}

#[test]
fn text_goes_to_standard_error_with_paths_and_errnos() {
    let trial = trace(&[], "mkdir a mkdir a");
    trial.assert_made("a").assert_stdout("a: ok\na: EEXIST\n");
    assert_line_has(&trial.stderr, &[r#"mkdir("a", 0755)"#, "= 0"]);
    assert_line_has(&trial.stderr, &[r#"mkdir("a", 0755)"#, "EEXIST"]);
    assert_line_has(&trial.stderr, &["exit_group(0)"]);
}

#[test]
fn descriptors_and_flags_are_decoded() {
    let scratch = Scratch::new();
    let mut command = syscomb();
    command.args(["trace", "-o", &scratch.arg("trace"), "--", "sh", "-c"]);
    let trial = Trial::of(command.arg("echo hello >> note"), "");
    trial.assert_made("note").assert_success();
    assert_eq!(trial.stderr, "");

    let text = scratch.read("trace");
    assert_line_has(
        &text,
        &["openat(AT_FDCWD", r#""note""#, "O_WRONLY", "O_APPEND"],
    );
    assert_line_has(&text, &["write(1", r#""hello\n""#, "= 6"]);
}

#[test]
fn json_follows_threads_forks_and_exec() {
    let scratch = Scratch::new();
    let script = format!(
        "mkdir a thread [ mkdir b ] fork [ mkdir c ] exec {} mkdir a",
        steps().display()
    );
    let trial = trace(&["--json", "-o", &scratch.arg("trace")], &script);
    trial.assert_made("a b c").assert_success();

    let calls = json_lines(scratch.path("trace"));
    for call in &calls {
        for key in ["syscall", "args", "result", "pid", "tid"] {
            assert!(call.get(key).is_some(), "no {key} in {call}");
        }
    }
    assert!(calls.iter().any(|call| call["syscall"] == "execve"));
    let mkdirs: Vec<_> = calls
        .iter()
        .filter(|call| call["syscall"] == "mkdir")
        .collect();
    let [main, thread, child, after_exec] = mkdirs[..] else {
        panic!("{mkdirs:?}")
    };
    assert_eq!(main["result"], 0);
    assert_eq!(main["pid"], main["tid"]);
    assert_eq!(thread["pid"], main["pid"]);
    assert_ne!(thread["tid"], main["tid"]);
    assert_ne!(child["pid"], main["pid"]);
    assert_eq!(after_exec["pid"], main["pid"]);
    assert!(after_exec["result"].as_i64().unwrap() < 0);
}

#[test]
fn the_summary_counts_calls_and_errors() {
    let trial = trace(&["-c"], &"mkdir a ".repeat(37));
    let mut rows = trial
        .stderr
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let row = rows.find(|row| row.contains(&"mkdir"));
    let counted = row.is_some_and(|row| row.contains(&"37") && row.contains(&"36"));
    assert!(counted, "{}", *trial);
    assert!(!trial.stderr.contains("mkdir("), "{}", *trial);
}

#[test]
fn no_call_of_a_busy_program_is_lost() {
    let scratch = Scratch::new();
    let mut command = syscomb();
    command.args(["trace", "--json", "-o", &scratch.arg("trace"), "--"]);
    let dd = "dd if=/dev/zero of=/dev/null bs=1 count=50000 status=none";
    Trial::of(&mut command, dd).assert_success();
    let calls = json_lines(scratch.path("trace"));
    let writes = calls.iter().filter(|call| call["syscall"] == "write");
    assert_eq!(writes.count(), 50_000);
}

#[test]
fn a_paths_control_characters_are_escaped() {
    let name = "a\u{1b}[2J\"";
    let trial = trace(&[], &format!("mkdir {name}"));
    trial.assert_made(name).assert_stderr_has("mkdir(");
    assert!(!trial.stderr.contains('\u{1b}'), "{:?}", trial.stderr);
}

#[test]
fn a_program_that_forbids_rdtsc_is_traced() {
    let mut command = syscomb();
    command.args(["trace", "--"]);
    let trial = Trial::of(command.arg(compile("programs/no_rdtsc.c")), "");
    trial.assert_made("a").assert_success();
    assert_line_has(&trial.stderr, &[r#"mkdir("a", 0755)"#, "= 0"]);
}

#[test]
fn a_trace_holds_nothing_but_each_calls_own_arguments() {
    for format in [&[][..], &["--json"]] {
        let scratch = Scratch::new();
        let mut command = syscomb();
        command
            .args(["trace", "-o", "trace"])
            .args(format)
            .arg("--");
        command.arg(compile("programs/unseen.c")).arg("stale");
        command.current_dir(scratch.root()).run().assert_success();
        let text = scratch.read("trace");
        for name in ["getppid", "F_GETFL", "getsockname", "MSG_TRUNC"] {
            assert_line_has(&text, &[name]);
        }
        let secret = 0x5ec2_e75e_c2e7_u64;
        for stale in [
            format!("{secret}"),
            format!("{secret:x}"),
            format!("{:o}", secret as u32),
            "secret".into(),
        ] {
            assert_eq!(text.lines().find(|line| line.contains(&stale)), None);
        }
    }
}
