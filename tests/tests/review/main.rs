//! `update`, `merge`, `diff`, `check` and `report` on files, and what their results enforce.
#![forbid(unsafe_code)]

mod update;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use syscomb_tests::*;

const POLICY: &str = r#"{"comment": ["kept", 1.0], "states": [
    {"id": 0, "name": "startup", "syscalls": ["bind"], "next": [1]},
    {"id": 1, "name": "serve\u001b", "probe": {"symbol": "serve"}, "syscalls": ["read"]}]}"#;
const LOG: &str = r#"{"event": "syscall", "syscall": "connect", "state": "serve\u001b", "site": "\u001b[2J"}
"#;

/// A directory with `p.json` and `log`.
fn files() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.json", POLICY);
    scratch.write("log", LOG);
    scratch
}

fn command(scratch: &Scratch, words: &str) -> Command {
    let mut command = syscomb();
    command.args(words.split(' ')).current_dir(scratch.root());
    command
}

fn run(scratch: &Scratch, words: &str) -> Outcome {
    command(scratch, words).run()
}

/// Runs `script` in bash, where `$0` is syscomb.
fn shell(scratch: &Scratch, script: &str) -> Outcome {
    let mut bash = native("bash");
    bash.args(["-c", script]).arg(syscomb_path());
    bash.current_dir(scratch.root()).run()
}

/// A policy for `steps`, whose second state is entered at `probe`.
fn entered_at(scratch: &Scratch, file: &str, name: &str, probe: Value, own: Value) -> PathBuf {
    let later = State::everything_but(name, &["mkdir", "rmdir"])
        .with(own)
        .probe(probe);
    let start = State::everything_but("first", &["mkdir", "rmdir"]).next(&[1]);
    scratch.write(file, Policy::seccomp([start, later]).to_json())
}

fn address_of(symbol: &str) -> u64 {
    let listing = native("nm").arg(steps()).run().stdout;
    let line = listing
        .lines()
        .find(|line| line.ends_with(&format!(" T {symbol}")));
    u64::from_str_radix(&line.unwrap()[..16], 16).unwrap()
}

#[test]
fn merge_matches_an_address_with_its_symbol_and_says_what_it_overrode() {
    let scratch = Scratch::new();
    let by_symbol = json!({"path": steps(), "symbol": "serve"});
    let by_address = json!({"path": steps(), "address": address_of("serve")});
    entered_at(
        &scratch,
        "a",
        "one",
        by_symbol,
        json!({"name": "mkdir", "errno": "EROFS"}),
    );
    entered_at(&scratch, "b", "two", by_address, json!("mkdir"));

    let outcome = run(&scratch, "merge a b a -o merged");
    outcome.assert_success().assert_stderr_has("with 2 states");
    outcome.assert_stderr_has("\"two\" of \"b\" is now named \"one\"");
    outcome.assert_stderr_has("\"mkdir fails with EROFS\" no longer holds");
    let mut merged = enforce(&scratch.path("merged"), &["--action", "kill"]);
    Trial::of(merged.arg(steps()), "serve mkdir made").assert_made("made");
}

#[test]
fn diff_exits_1_on_differences_only() {
    let scratch = files();
    run(&scratch, "merge p.json p.json -o same").assert_success();
    run(&scratch, "diff p.json same")
        .assert_success()
        .assert_stdout("");
    scratch.write(
        "other",
        POLICY
            .replace("read", "connect")
            .replace(": \"serve\"", ": \"f\""),
    );
    run(&scratch, "diff p.json other")
        .assert_code(1)
        .assert_stdout(
            r#"state "startup":
  + abilities:    connect
  + enforced:     connect [sensitive]
  - enforced:     read
state "serve\u{1b}":
  + abilities:    connect
  point:          serve -> f
  + own:          connect [sensitive]
  - own:          read
  + enforced:     connect [sensitive]
  - enforced:     read
"#,
        );
    run(&scratch, "diff p.json missing").assert_code(125);
}

fn with_build(policy: &Path, file: &Path, id: &str) {
    let mut document = read_json(policy);
    document["builds"] = json!({file.to_str().unwrap(): id});
    fs::write(policy, document.to_string()).unwrap();
}

#[test]
fn in_another_build_a_symbol_is_used_but_no_address_or_offset() {
    let scratch = Scratch::new();
    let notes = native("readelf").arg("-n").arg(steps()).run().stdout;
    let id = notes
        .lines()
        .find_map(|line| line.trim().strip_prefix("Build ID: "));
    symlink(steps(), scratch.path("link")).unwrap();
    for (probe, survives) in [
        (json!({"path": steps(), "symbol": "serve"}), true),
        (
            json!({"path": steps(), "address": address_of("serve")}),
            false,
        ),
        (
            json!({"path": steps(), "symbol": "branch", "offset": 4}),
            false,
        ),
        (json!({"symbol": "branch", "offset": 4}), false),
    ] {
        let policy = entered_at(&scratch, "p.json", "later", probe, json!("mkdir"));
        let trial = || Trial::of(enforce(&policy, &[]).arg(steps()), "mkdir made");
        with_build(&policy, &scratch.path("link"), id.unwrap());
        run(&scratch, "check p.json").assert_success();
        trial().assert_made("made");

        with_build(&policy, &scratch.path("link"), "0123");
        run(&scratch, "check p.json")
            .assert_code(1)
            .assert_stdout_has("changed from 0123");
        if survives {
            trial().assert_made("made");
        } else {
            trial()
                .assert_made("")
                .assert_code(125)
                .assert_stderr_has("learn the policy again");
            let bare = Trial::of(
                preloaded(steps()).env("SYSCOMB_POLICY", &policy),
                "mkdir made",
            );
            bare.assert_made("").assert_code(125);
        }
    }
}

#[test]
fn check_finds_a_point_inside_an_instruction_and_a_library_that_was_upgraded() {
    let scratch = Scratch::new();
    scratch.write("libisc-9.18.28-1~deb12u2-Debian.so", "");
    let old = scratch.path("libisc-9.18.19-1~deb12u1-Debian.so");
    let stripped = scratch.path("stripped");
    let mut strip = native("strip");
    strip.arg(steps()).arg("-o").arg(&stripped);
    strip.run().assert_success();
    let branch = address_of("branch");
    let at = |address| json!({"path": stripped, "address": address});
    entered_at(&scratch, "p.json", "later", at(branch), json!("read"));
    run(&scratch, "check p.json").assert_success();

    for (probe, finding) in [
        (
            json!({"path": steps(), "symbol": "branch", "offset": 5}),
            "instruction at branch+0x4",
        ),
        (
            json!({"path": steps(), "address": branch + 1}),
            "instruction at branch+0x0",
        ),
        (at(branch + 1), &format!("instruction at {branch:#x}")),
        (
            json!({"path": old, "symbol": "isc_app_run"}),
            "deb12u2-Debian.so\" may be another version",
        ),
    ] {
        entered_at(&scratch, "p.json", "later", probe, json!("read"));
        run(&scratch, "check p.json")
            .assert_code(1)
            .assert_stdout_has(finding);
    }
}

#[test]
fn report_names_all_the_threads_of_a_process() {
    let scratch = Scratch::new();
    let names = [
        "thread-libjemalloc-39c30",
        "thread-bioProcessBackgroundJobs",
    ];
    let states = [
        State::only("startup", &["bind"]).next(&[1]),
        State::only("listen", &["listen"]).at("f").next(&[2, 3]),
        State::only(names[0], &[]).at("g"),
        State::only(names[1], &[]).at("h"),
    ];
    scratch.write("p.json", Policy::seccomp(states).to_json());
    run(&scratch, "report p.json").assert_stdout_has(&names.join(", "));
}

#[test]
fn report_and_graph_keep_names_as_text_and_take_a_closed_pipe() {
    let scratch = files();
    let report: Value = run(&scratch, "report p.json --json")
        .stdout
        .parse()
        .unwrap();
    assert_eq!(report["states"][1]["name"], "serve\x1b");
    assert_eq!(report["states"][1]["hijacked"]["size"], 5);
    for words in [
        "report p.json",
        "report p.json --html",
        "graph p.json",
        "graph p.json --mermaid",
    ] {
        let outcome = run(&scratch, words);
        assert!(
            outcome.stdout.contains("startup") && !outcome.stdout.contains('\x1b'),
            "{outcome}"
        );
        let closed = format!("exec 3> >(:); wait $!; $0 {words} >&3");
        assert_eq!(shell(&scratch, &closed).assert_success().stderr, "");
    }
}
