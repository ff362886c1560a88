//! What `update` shows, asks and writes.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use syscomb_tests::*;

use crate::{LOG, POLICY, files, run, shell};

#[test]
fn update_shows_every_widening_and_without_a_terminal_changes_nothing() {
    let scratch = files();
    let outcome = shell(&scratch, "echo y | $0 update p.json log");
    outcome.assert_code(1).assert_stderr_has("no terminal");
    outcome.assert_stdout(
        r#"This update would let state "startup" connect.
This update would let state "serve\u{1b}" connect.

state "startup":
  back-propagated: connect [sensitive]

state "serve\u{1b}":
  + connect [sensitive]  1 time, line 1, at \u{1b}[2J

1 addition and 0 new edges widen 2 states; sensitive: connect
"#,
    );
    assert_eq!(scratch.read("p.json"), POLICY);
}

#[test]
fn update_shows_what_an_edge_and_an_exec_drag_along() {
    let scratch = Scratch::new();
    let no_code =
        json!({"name": "mprotect", "args": [{"index": 2, "op": "eq", "value": 0, "mask": 4}]});
    let states = [
        State::only("first", &[]).next(&[1]),
        State::only("listening", &["bind"]).at("serve").next(&[2]),
        State::only("serving", &[]).with(no_code).at("drain"),
    ];
    scratch.write("p.json", Policy::seccomp(states).to_json());
    let reload = json!({"event": "transition", "state": "serving", "to": "listening"});
    let call = |name| json!({"event": "syscall", "state": "serving", "syscall": name});
    scratch.write(
        "log",
        format!("{reload}\n{}\n{}", call("execve"), call("i386_syscall_11")),
    );

    let outcome = run(&scratch, "update p.json log");
    let (_, serving) = outcome.stdout.split_once("state \"serving\":").unwrap();
    let serving = serving.split_whitespace().collect::<Vec<_>>().join(" ");
    for piece in [
        "+ @exec [sensitive] needed by an exec",
        "+ edge to \"listening\"",
        "in @exec: access, ",
        "back-propagated: bind [sensitive]",
        "lifted: mprotect if arg2 & 0x4 == 0x0 [sensitive]",
        "not added: i386_syscall_11: no policy can allow",
        "cancels all narrowing",
        "sensitive: bind, execve, mprotect",
    ] {
        assert!(serving.contains(piece), "no {piece}: {outcome}");
    }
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
fn update_notices_that_its_files_are_swapped() {
    let scratch = files();
    let outcome = run(&scratch, "update log p.json --yes");
    outcome.assert_code(125);
    outcome.assert_stderr_has("\"p.json\" is a policy, and the policy comes first");
    assert_eq!(scratch.read("log"), LOG);
    assert_eq!(scratch.read("p.json"), POLICY);
}

#[test]
fn a_failure_leaves_the_policy_whole() {
    let scratch = files();
    scratch.write("other", LOG.replace("serve", "drain"));
    scratch.write("mixed", format!("{LOG}Listening on port 80\n"));
    scratch.write(
        "strict.json",
        POLICY.replace("\"comment\"", r#""mode": "least-privilege", "c""#),
    );
    for (script, reason) in [
        ("$0 update p.json missing --yes", "cannot read the log"),
        ("$0 update p.json . --yes", "directory"),
        ("$0 update p.json p.json --yes", "line 2"),
        ("$0 update p.json other --yes", "no state \"drain"),
        ("$0 update p.json mixed --yes", "line 2: it is no JSON"),
        ("$0 update <(cat p.json) log --yes", "no regular file"),
        ("$0 update p.json log --yes > /dev/full", "No space"),
        (
            "set -o pipefail; (ulimit -f 0; $0 update p.json log --yes) 2>&1 | cat >&2",
            "too large",
        ),
        ("$0 merge p.json strict.json -o p.json", "modes differ"),
        ("$0 merge -o p.json", "required"),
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
