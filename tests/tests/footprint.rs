//! A program runs under the limits under which it runs natively, or else does not start.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;

use syscomb_tests::*;

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
const EVERY_CHOICE: [&str; 3] = ["auto", "interposer", "seccomp"];

fn program() -> PathBuf {
    compile("programs/footprint.c")
}

fn narrowing(scratch: &Scratch, layers: &str) -> Command {
    let policy = Policy::denying_after("serve", &["mkdir"]).save(scratch);
    enforce(&policy, &["--layers", layers])
}

/// `command`, started by a shell that has run `setup`.
fn after(setup: &str, command: &Command) -> Command {
    let mut shell = native("sh");
    shell.args(["-c", &format!(r#"{setup} && exec "$0" "$@""#)]);
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

#[test]
fn a_child_with_little_address_space_narrows_or_does_not_start() {
    for layers in EVERY_CHOICE {
        for (kilobytes, made) in [(4000, ""), (8000, ""), (40_000, "a")] {
            let scratch = Scratch::new();
            let limit = format!(r#"ulimit -v {kilobytes} && exec "$0" "$@""#);
            let mut command = narrowing(&scratch, layers);
            command.args(["sh", "-c", &limit]).arg(steps());
            let trial = Trial::of(&mut command, "mkdir a serve mkdir b");
            trial.assert_made(made);
            assert_eq!(
                trial.stderr.contains("RLIMIT_AS"),
                made.is_empty(),
                "{layers}"
            );
        }
    }
}

#[test]
fn memory_is_locked_under_a_limit_that_has_room_only_for_the_program() {
    if is_root() {
        return runs_elsewhere("no limit holds root");
    }
    let locking = |mut command: Command, kilobytes| {
        command.arg(program()).arg("lock");
        after(&format!("ulimit -S -l {kilobytes}"), &command).run()
    };
    locking(native("env"), 6000).assert_stdout("locked\n");
    for layers in EVERY_CHOICE {
        let scratch = Scratch::new();
        locking(narrowing(&scratch, layers), 6000).assert_stdout("locked\n");
        locking(narrowing(&scratch, layers), 1000).assert_stdout("ENOMEM\n");
    }
}

#[test]
fn reports_come_under_a_file_size_limit() {
    let scratch = Scratch::new();
    let mut command = narrowing(&scratch, "auto");
    command.arg(steps());
    // In blocks of 512 bytes.
    for limit in ["ulimit -f 2000", "ulimit -S -f 10"] {
        Trial::of(&mut after(limit, &command), "mkdir a serve mkdir b")
            .assert_made("a")
            .assert_stderr_has("denied mkdir");
    }
    Trial::of(&mut after("ulimit -f 10", &command), "mkdir a")
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("ulimit -f");
}

#[test]
fn reports_come_under_a_limit_on_descriptors() {
    let scratch = Scratch::new();
    let mut command = narrowing(&scratch, "auto");
    command.args([
        "bash",
        "-c",
        r#"exec 253>&2 254>&2 255>&2 && exec "$0" "$@""#,
    ]);
    Trial::of(
        &mut after("ulimit -n 256", command.arg(steps())),
        "mkdir a serve mkdir b",
    )
    .assert_made("a")
    .assert_stderr_has("denied mkdir");
}

#[test]
fn reports_come_from_behind_another_dev_shm() {
    if !is_root() {
        return runs_elsewhere("only root can mount");
    }
    let scratch = Scratch::new();
    let hide = r#"mount -n -t tmpfs none /dev/shm && exec "$0" "$@""#;
    let mut command = narrowing(&scratch, "auto");
    command
        .args(["unshare", "-m", "sh", "-c", hide])
        .arg(steps());
    Trial::of(&mut command, "mkdir a serve mkdir b")
        .assert_made("a")
        .assert_stderr_has("denied mkdir");
}

#[test]
fn a_policy_larger_than_the_arguments_crosses_exec() {
    let condition = |value| json!({"index": 0, "op": "eq", "value": value});
    let entry = |value| json!({"name": "rmdir", "args": [condition(value)]});
    let state = (0..8000_u64).fold(
        State::everything_but("only", &["mkdir", "rmdir"]),
        |state, it| state.with(entry(it << 40)),
    );
    let scratch = Scratch::new();
    let policy = Policy::seccomp([state]).save(&scratch);
    let mut command = enforce(&policy, &["--layers", "interposer"]);
    command.arg("env").arg(steps());
    // That leaves 128 KiB for arguments.
    Trial::of(&mut after("ulimit -s 512", &command), "mkdir a symlink b").assert_made("b");
}

#[test]
fn a_run_outlasts_an_upgrade_of_the_library() {
    let scratch = Scratch::new();
    let copy = scratch.executable("libsyscomb.so", std::fs::read(library()).unwrap());
    // Another version would refuse the handover. A second copy would start a second run.
    let upgrade = r#"rm "$LD_PRELOAD" && cp "$ORIGINAL" "$LD_PRELOAD" && exec "$0" "$@""#;
    let policy = Policy::denying_after("serve", &["mkdir"]).save(&scratch);
    let mut bare = native("sh");
    bare.args(["-c", upgrade]);
    bare.arg(steps())
        .env("LD_PRELOAD", copy)
        .env("SYSCOMB_POLICY", policy)
        .env("ORIGINAL", library());
    bare.args(["mkdir", "a", "serve", "mkdir", "b", "pause"]);
    let running = bare.current_dir(scratch.root()).start();
    running.await_stdout("pausing");
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", running.pid())).unwrap();
    assert!(
        maps.contains("libsyscomb.so (deleted)") && !maps.contains("libsyscomb.so\n"),
        "{maps}"
    );
    assert!(scratch.path("a").exists() && !scratch.path("b").exists());
}

#[test]
fn a_handover_of_another_version_stops_the_program() {
    let mut command = native("env");
    command.arg(format!("LD_PRELOAD={}", library().display()));
    command.arg("SYSCOMB_HANDOVER=1,1,0,").arg(steps());
    Trial::of(&mut command, "mkdir a")
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("another version");
}

#[test]
fn a_program_that_closes_descriptors_unseen_still_narrows() {
    let scratch = Scratch::new();
    let close_all =
        r#"for fd in /proc/$$/fd/????; do eval "exec ${fd##*/}>&-"; done; exec "$0" "$@""#;
    let mut command = narrowing(&scratch, "seccomp");
    command.args(["bash", "-c", &format!("ulimit -n 4096; {close_all}")]);
    Trial::of(command.arg(steps()), "mkdir a serve mkdir b").assert_made("a");
}

#[test]
fn a_program_without_the_library_gets_none_of_its_descriptors() {
    let scratch = Scratch::new();
    let count_open = |command: &mut Command| {
        let running = command.arg(foreign()).current_dir(scratch.root()).start();
        running.await_stdout("ran");
        let open = std::fs::read_dir(format!("/proc/{}/fd", running.pid()));
        open.unwrap().count()
    };
    assert_eq!(
        count_open(
            syscomb()
                .args(["run", "--action", "log", "--policy"])
                .arg(Policy::everything_but(&[]).save(&scratch))
                .arg("env")
        ),
        count_open(&mut native("env"))
    );
}

#[test]
fn code_without_a_site_or_a_point_is_as_its_file_has_it() {
    for layers in EVERY_CHOICE {
        let scratch = Scratch::new();
        let outcome = narrowing(&scratch, layers)
            .arg(program())
            .arg("compare")
            .run();
        outcome.assert_stdout("0 bytes differ\n");
    }
}

/// Each further mapping would slow every fork.
#[test]
fn libcs_code_stays_one_mapping_as_its_sites_are_rewritten() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    let outcome = enforce(&policy, &[])
        .args(["cat", "/proc/self/smaps"])
        .run();
    let is_code = |line: &str| line.contains(" r-xp ") && line.ends_with("/libc.so.6");
    let lines = outcome.assert_success().stdout.lines();
    assert_eq!(lines.clone().filter(|line| is_code(line)).count(), 1);
    let mut fields = lines.skip_while(|line| !is_code(line));
    let patched = fields.find_map(|line| line.strip_prefix("Anonymous:"));
    assert!(!["0 kB", "4 kB"].contains(&patched.unwrap().trim()));
}

#[test]
fn data_in_the_last_page_of_code_stays_writable() {
    let script = format!("-T{}", source_path("programs/shared_page.ld").display());
    let flags = [
        "-static",
        "-nostdlib",
        "-Wl,--eh-frame-hdr,--build-id=none",
        &script,
    ];
    let program = Source::new("programs/shared_page.c")
        .flags(&flags)
        .compile();
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    enforce(&policy, &[]).arg(program).run().assert_code(2);
}

#[test]
fn an_exec_that_only_asks_is_no_exec() {
    let asking = |mut command: Command| command.arg(program()).arg("ask").arg(foreign()).run();
    let natively = asking(native("env"));
    let scratch = Scratch::new();
    let outcome = asking(narrowing(&scratch, "interposer"));
    outcome.assert_stdout(&natively.stdout);
    assert!(!outcome.stderr.contains("x86-64"), "{}", outcome.stderr);
}

#[test]
fn ldd_lists_what_it_does_natively() {
    let names = |outcome: Outcome| {
        assert!(!outcome.stderr.contains("exec"), "{}", outcome.stderr);
        let lines = outcome.assert_success().stdout.lines();
        Vec::from_iter(lines.map(|line| line.split('(').next().unwrap().to_owned()))
    };
    let natively = names(native("ldd").arg(steps()).run());
    for layers in EVERY_CHOICE {
        let scratch = Scratch::new();
        let listed = narrowing(&scratch, layers).arg("ldd").arg(steps()).run();
        assert_eq!(names(listed), natively);
    }
}

/// `command` is held to its states, as the first program and as a later one.
#[track_caller]
fn assert_followed(command: &[&Path]) {
    for first in [&[][..], &["env"]] {
        let scratch = Scratch::new();
        let mut run = narrowing(&scratch, "interposer");
        Trial::of(run.args(first).args(command), "mkdir a serve mkdir b").assert_made("a");
    }
}

#[test]
fn the_loaders_options_are_read_alike_before_every_exec() {
    for program in [steps(), static_steps()] {
        let loader = [LOADER, "--inhibit-cache", "--argv0", "name"].map(Path::new);
        assert_followed(&[&loader[..], &[&program]].concat());
    }
}

#[test]
fn a_setgid_bit_that_takes_no_effect_does_not_shed_the_library() {
    if !is_root() {
        return runs_elsewhere("only root can mount, and make a file setgid to another group");
    }
    for (mount, setting) in [("nosuid", "env"), ("suid", "setpriv --no-new-privs")] {
        let scratch = Scratch::new();
        let (folder, steps) = (scratch.arg("mounted"), steps());
        let setup = format!(
            "mkdir {folder} && mount -n -t tmpfs -o {mount} none {folder} && \
             install -g 4242 -m 2755 {} {folder}/steps && exec {setting} {folder}/steps \"$@\"",
            steps.display()
        );
        let mut command = narrowing(&scratch, "interposer");
        command.args(["unshare", "-m", "sh", "-c", &setup, "sh"]);
        Trial::of(&mut command, "mkdir a serve mkdir b").assert_made("a");
    }
}

#[test]
fn closing_a_range_makes_only_the_calls_that_the_policy_allows() {
    let from_3 = json!({"name": "close_range", "args": [{"index": 0, "op": "eq", "value": 3}]});
    let state = State::everything_but("only", &["close_range"]).with(from_3);
    let script = format!("closefrom 3 mkdir a exec {} mkdir b", steps().display());
    (Policy::seccomp([state]).try_steps(&["--action", "kill"], &script))
        .assert_made("a")
        .assert_stderr_has("closed a descriptor");
}

/// The gate leaves those registers unsaved.
#[test]
fn no_compiled_code_of_the_library_uses_avx512() {
    let Some(objdump) = tool("objdump") else {
        return;
    };
    let listing = native(objdump)
        .args(["-d", "--no-addresses"])
        .arg(library())
        .run();
    let is_evex = |line: &str| line.starts_with("\t62 ") && line.matches('\t').count() == 2;
    let functions = listing.assert_success().stdout.split("\n\n");
    let users = functions.filter(|it| it.lines().any(is_evex));
    let names = Vec::from_iter(users.flat_map(|it| it.lines().next()));
    assert_eq!(names, ["<syscomb_from_hook_to_rust>:"]);
}
