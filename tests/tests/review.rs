//! `update`, `merge`, `diff`, `check` and `report` on files, and what their results enforce.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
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

#[test]
fn update_shows_every_widening_and_without_a_terminal_changes_nothing() {
    let scratch = files();
    let outcome = shell(&scratch, "echo y | $0 update p.json log");
    outcome.assert_code(1).assert_stderr_has("no terminal");
    outcome.assert_stdout(
        r#"state "startup":
  back-propagated: connect [sensitive]

state "serve\u{1b}":
  + connect [sensitive]  1 time, line 1, at \u{1b}[2J

1 addition and 0 new edges widen 2 states; sensitive: connect
"#,
    );
    assert_eq!(scratch.read("p.json"), POLICY);
}

#[test]
fn update_asks_on_a_terminal_and_respects_an_edit_made_meanwhile() {
    for (answer, edit, status) in [
        ("y\n", "", 0),
        ("\n", "", 1),
        ("\x04", "", 1),
        ("y\n", "listen", 125),
    ] {
        let scratch = files();
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut ask = native("sh");
        let device = nix::unistd::ttyname(&terminal.slave).unwrap();
        ask.args(["-c", "exec $0 update p.json log < $1"]);
        let running = ask
            .arg(syscomb_path())
            .arg(device)
            .current_dir(scratch.root())
            .start();
        eventually("update asks", || running.stderr().contains("[y/N]"));
        if !edit.is_empty() {
            scratch.write("p.json", POLICY.replace("bind", edit));
        }
        let mut keyboard = File::from(terminal.master);
        keyboard.write_all(answer.as_bytes()).unwrap();
        running.finish().assert_code(status);
        let policy = scratch.read("p.json");
        assert!(policy.contains(edit) && policy.contains("connect") == (status == 0));
    }
}

#[test]
fn update_keeps_the_link_the_owner_the_permissions_and_other_keys() {
    let scratch = files();
    let real = scratch.path("p.json");
    symlink("p.json", scratch.path("link")).unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    if is_root() {
        chown(&real, Some(1234), Some(5678)).unwrap();
    }
    let standing = || fs::metadata(&real).map(|file| (file.uid(), file.gid(), file.mode()));
    let before = standing().unwrap();
    scratch.write("log", format!("{LOG}{{\"event\": \"sysc"));

    let outcome = run(&scratch, "update link log --yes");
    outcome
        .assert_success()
        .assert_stderr_has("line 2: skipped");
    assert!(scratch.path("link").is_symlink() && standing().unwrap() == before);
    assert!(state_syscalls(&read_json(&real), "serve\x1b").contains("connect"));
    assert!(
        scratch
            .read("p.json")
            .contains(r#""comment": ["kept", 1.0]"#)
    );
}

#[test]
fn a_failure_leaves_the_policy_whole() {
    let scratch = files();
    scratch.write("other", LOG.replace("serve", "drain"));
    scratch.write("torn", format!("{{\"event\n{LOG}"));
    scratch.write(
        "strict.json",
        POLICY.replace("\"comment\"", r#""mode": "least-privilege", "c""#),
    );
    for (script, reason) in [
        ("$0 update p.json missing --yes", "cannot read the log"),
        ("$0 update p.json . --yes", "directory"),
        ("$0 update p.json p.json --yes", "line 1"),
        ("$0 update p.json other --yes", "no state \"drain"),
        ("$0 update p.json torn --yes", "line 1: it breaks off"),
        ("$0 update <(cat p.json) log --yes", "no regular file"),
        ("$0 update p.json log --yes > /dev/full", "No space"),
        (
            "set -o pipefail; (ulimit -f 0; $0 update p.json log --yes) 2>&1 | cat >&2",
            "too large",
        ),
        ("$0 merge p.json strict.json -o p.json", "modes differ"),
        ("$0 merge p.json -o p.json", "required"),
    ] {
        shell(&scratch, script)
            .assert_code(125)
            .assert_stderr_has(reason);
        assert_eq!(scratch.read("p.json"), POLICY, "{script}");
        assert_eq!(fs::read_dir(scratch.root()).unwrap().count(), 5, "{script}");
    }
}

#[test]
fn an_update_allows_what_was_logged_and_no_more() {
    let scratch = Scratch::new();
    let states = [
        State::everything_but("first", &["mkdir"]).next(&[1]),
        State::everything_but("serving", &["mkdir"]).at("serve"),
        State::everything_but("draining", &["mkdir"]).at("drain"),
    ];
    let policy = Policy::least_privilege(states).save(&scratch);
    let under =
        |options: &[&str], script| Trial::of(enforce(&policy, options).arg(steps()), script);
    let (log, script) = (scratch.arg("log"), "serve drain mkdir late");
    under(&["--action", "kill"], script)
        .assert_made("")
        .assert_killed();
    under(&["--action", "log", "--log", &log], script).assert_success();

    let update = syscomb()
        .arg("update")
        .arg(&policy)
        .args([&log, "--yes"])
        .run();
    update
        .assert_success()
        .assert_stdout_has("+ edge to \"draining\"");
    update.assert_stdout_has("kernel filter:  mkdir");
    under(&["--action", "kill"], script)
        .assert_made("late")
        .assert_success();
    under(&["--action", "kill"], "serve mkdir early")
        .assert_made("")
        .assert_killed();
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
  + enforced:     connect [sensitive]
  - enforced:     read
state "serve\u{1b}":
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
        }
    }
}

#[test]
fn check_finds_a_point_inside_an_instruction_and_a_library_that_was_upgraded() {
    let scratch = Scratch::new();
    scratch.write("libisc-9.18.28-1~deb12u2-Debian.so", "");
    let old = scratch.path("libisc-9.18.19-1~deb12u1-Debian.so");
    for (probe, finding) in [
        (
            json!({"path": steps(), "symbol": "branch", "offset": 5}),
            "instruction at branch+0x4",
        ),
        (
            json!({"path": steps(), "address": address_of("branch") + 1}),
            "instruction at branch+0x0",
        ),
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
