//! What a released version accepted, every later one accepts. The files are in `fixtures`.
#![forbid(unsafe_code)]

use std::path::PathBuf;
use std::{env, fs};

use syscomb_policy::Verdict::{Allow, Deny, Errno, Missing};
use syscomb_policy::{Entry, Group, Policy, Verdict, Version, syscalls};
use syscomb_tests::{
    Run, Scratch, Trial, compile_hook, native, preloaded, source_path, steps, syscomb, syscomb_path,
};

fn fixture(name: &str) -> PathBuf {
    source_path("fixtures/version-1").join(name)
}

fn text_of(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn copies_of(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in names {
        scratch.write(name, text_of(name));
    }
    scratch
}

/// One line for each state, with its point and edges, and one for each of its entries.
fn outline(text: &str) -> String {
    let policy = Policy::from_json(text.as_bytes()).unwrap();
    let mut lines = String::new();
    for (id, state) in policy.states().iter().enumerate() {
        let point = state
            .probe
            .as_ref()
            .map_or("entry".into(), ToString::to_string);
        lines += &format!("{} at {point} -> {:?}\n", policy.label(id), state.next);
        let mut entries = Vec::from_iter(state.syscalls.iter().map(|entry| format!("  {entry}\n")));
        entries.sort();
        lines += &entries.concat();
    }
    lines
}

/// Each case is a state, a call, its first two arguments and the verdict.
#[track_caller]
fn assert_verdicts(text: &str, cases: &[(usize, &str, [u64; 2], Verdict)]) {
    let states = Policy::from_json(text.as_bytes()).unwrap().compile().states;
    for &(id, name, [first, second], verdict) in cases {
        let number = syscalls::parse(name).unwrap();
        let found = (states[id].table).verdict(number, &[first, second, 0, 0, 0, 0]);
        assert_eq!(found, verdict, "{name}({first}, {second}) in state {id}");
    }
}

const OUTLINE: &str = "\
startup at entry -> [1]
  @exec
  bind
  clone
  execve
  socket fails with EAFNOSUPPORT
  socket if (u32)arg0 == 2 and arg1 & 0xf == 0x1
listen at /usr/sbin/server:server::run+0x10 -> [2, 3]
  epoll_wait
  io_uring_setup fails with ENOSYS
serve at syscall:accept4 -> [1, 4]
  accept4
  mmap if arg1 <= 0x100000000
  read
  write
3 at /usr/sbin/server:0x4a10 -> []
reload at reload -> []
  @sync
  chmod fails with errno 1000
  fcntl if (u32)arg1 != 4
  ioctl if arg1 < 0x5405 and arg1 >= 0x5401
  ioctl if arg1 == 0x541b
  kill if arg0 > 1
";

#[test]
fn the_policy_is_read_whole() {
    let text = text_of("policy.json");
    assert_eq!(outline(&text), OUTLINE);
    let scratch = copies_of(&["policy.json"]);
    let mut copy = syscomb();
    copy.args(["merge", "policy.json", "-o", "copy.json"]);
    copy.current_dir(scratch.root()).run().assert_success();
    assert_eq!(scratch.read("copy.json"), text);
}

#[test]
fn the_policy_keeps_its_verdicts() {
    let text = text_of("policy.json");
    assert_verdicts(
        &text,
        &[
            (0, "socket", [2 | 1 << 32, 0x80001], Allow),
            (0, "socket", [10, 1], Errno(97)),
            (0, "accept4", [0, 0], Allow),
            (0, "io_uring_setup", [0, 0], Errno(38)),
            (0, "prctl", [59, 1], Allow),
            (0, "prctl", [59, 0], Deny),
            (1, "socket", [2, 1], Deny),
            (1, "mmap", [0, 1 << 32], Allow),
            (1, "mmap", [0, (1 << 32) + 1], Deny),
            (2, "epoll_wait", [0, 0], Allow),
            (2, "fsync", [0, 0], Allow),
            (3, "read", [0, 0], Deny),
            (3, "clone3", [0, 0], Missing),
            (3, "exit_group", [0, 0], Allow),
            (4, "chmod", [0, 0], Errno(1000)),
            (4, "fcntl", [0, 3], Allow),
            (4, "fcntl", [0, 4 | 1 << 32], Deny),
            (4, "ioctl", [0, 0x5400], Deny),
            (4, "ioctl", [0, 0x5401], Allow),
            (4, "ioctl", [0, 0x5405], Deny),
            (4, "ioctl", [0, 0x541b], Allow),
            (4, "kill", [1, 0], Deny),
            (4, "kill", [2, 0], Allow),
        ],
    );
    assert_verdicts(
        &text.replace("\"seccomp\"", "\"least-privilege\""),
        &[
            (0, "accept4", [0, 0], Deny),
            (0, "io_uring_setup", [0, 0], Deny),
            (2, "accept4", [0, 0], Allow),
            (2, "epoll_wait", [0, 0], Deny),
        ],
    );
}

fn of_version_2(name: &str) -> String {
    fs::read_to_string(source_path("fixtures/version-2").join(name)).unwrap()
}

#[test]
fn version_2_is_read_whole_and_keeps_its_verdicts() {
    let text = of_version_2("policy.json");
    assert_eq!(Policy::from_json(text.as_bytes()).unwrap().to_json(), text);
    assert_verdicts(
        &text,
        &[
            (0, "execve", [0, 0], Allow),
            (0, "io_uring_setup", [0, 0], Errno(38)),
            (0, "io_uring_enter", [0, 0], Deny),
            (1, "bind", [0, 0], Allow),
            (2, "bind", [0, 0], Deny),
            (2, "openat2", [0, 0], Errno(13)),
            (3, "openat2", [0, 0], Errno(38)),
            (4, "clone3", [0, 0], Missing),
            (4, "clone", [0x3d_0f00, 0], Allow),
            (4, "clone", [17, 0], Deny),
        ],
    );
    let entries = |name| Group::parse(name, Version::Two).unwrap().entries();
    let lines = |name| {
        entries(name)
            .into_iter()
            .map(move |entry| format!("{name} {entry}\n"))
    };
    let groups: String = ["@baseline", "@system-service"]
        .into_iter()
        .flat_map(lines)
        .collect();
    assert!(
        groups == of_version_2("groups.txt"),
        "they now hold:\n{groups}"
    );
}

#[test]
fn files_and_ports_are_read_whole_and_their_log_is_understood() {
    let text = of_version_2("files.json");
    let policy = Policy::from_json(text.as_bytes()).unwrap();
    assert_eq!(policy.to_json(), text);
    let readable = policy.states()[0]
        .resources
        .paths(syscomb_policy::Access::Read)
        .unwrap();
    let frozen = of_version_2("system-files.txt");
    let named: [&[u8]; 2] = [b"/srv/caf\xe9", b"/usr/bin/convert"];
    assert_eq!(
        readable,
        frozen.lines().map(str::as_bytes).chain(named).collect()
    );

    let scratch = Scratch::new();
    let files = [
        scratch.write("files.json", text),
        scratch.write("log", of_version_2("violations.jsonl")),
    ];
    let outcome = syscomb().arg("update").args(files).arg("--yes").run();
    outcome
        .assert_success()
        .assert_stdout_has("+ connect 6379")
        .assert_stdout_has("+ write /nonexistent/caf");
}

#[test]
fn version_1_means_what_it_meant_beside_version_2() {
    let old = r#"{"scope": "process", "about": 1, "states": [{"id": 0, "syscalls": ["@system-service"]}]}"#;
    let new = r#"{"version": 2, "states": [{"id": 0, "syscalls": []}]}"#;
    let [old, new] = [old, new].map(|text| Policy::from_json(text.as_bytes()).unwrap());
    assert_eq!(old.merge(&old).unwrap().version(), Version::One);
    let merged = old.merge(&new).unwrap().to_json();
    assert!(
        merged.contains(r#""x-about": 1"#) && merged.contains(r#""scope": "thread""#),
        "{merged}"
    );
    assert_verdicts(&merged, &[(0, "io_uring_setup", [0, 0], Allow)]);
}

#[test]
fn the_papers_shape_is_read_whole() {
    let text = text_of("paper.json");
    assert_eq!(
        outline(&text),
        "0 at entry -> [1]\n  bind\n  listen\n  socket\n\
         1 at /usr/sbin/server:serve -> []\n  accept4\n  read\n  write\n"
    );
    let cases = [(0, "read", [0, 0], Allow), (1, "bind", [0, 0], Deny)];
    assert_verdicts(&text, &cases);
}

#[test]
fn each_group_holds_what_it_held() {
    let text = text_of("groups.txt").replace("\n    ", " ");
    assert_eq!(text.lines().count(), 31);
    for line in text.lines() {
        let (name, frozen) = line.split_once(' ').unwrap();
        let entries = Group::parse(name, Version::One).unwrap().entries();
        let mut calls = Vec::from_iter(entries.iter().map(Entry::name));
        calls.sort_unstable();
        assert_eq!(calls.join(" "), frozen, "{name}");

        let conditional = entries
            .iter()
            .filter(|entry| !matches!(entry, Entry::Call(_)));
        let conditions = match name {
            "@exec" => &[
                "prctl if arg0 == 59 and arg1 == 1",
                "prlimit64 if arg2 == 0",
            ][..],
            _ => &[],
        };
        assert_eq!(
            Vec::from_iter(conditional.map(Entry::to_string)),
            conditions
        );
    }
}

#[test]
fn every_line_of_the_log_counts_in_an_update() {
    let scratch = copies_of(&["policy.json", "violations.jsonl"]);
    let mut update = syscomb();
    update.args(["update", "policy.json", "violations.jsonl", "--yes"]);
    let outcome = update.current_dir(scratch.root()).run();
    outcome.assert_success();
    for words in [
        "3 times, line 1, from make_directory+0xe",
        "1 time, line 2, at drain+0x0",
        "not added: io_uring_setup: an errno entry refuses it on purpose (1 time, line 4,",
        r"line 6, from run+0x3ff (/tmp/app/caf\xe9+0x17ef)",
        "not added: i386_syscall_39: no policy can allow a 32-bit or x32 call (1 time, line 7,",
        "not added: x32_syscall_1073741907: no policy can allow a 32-bit or x32 call",
    ] {
        outcome.assert_stdout_has(words);
    }
    outcome.assert_stderr_has("line 4: the action was not \"log\"");
    outcome.assert_stderr_has("line 10: reports were lost");
    assert!(!outcome.stderr.contains("skipped"), "{outcome}");

    let widened = OUTLINE
        .replace("  execve\n", "  execve\n  mkdir\n")
        .replace("[1, 4]\n  accept4\n", "[1, 3, 4]\n  accept4\n  getsid\n")
        .replace("0x4a10 -> []\n", "0x4a10 -> []\n  getppid\n")
        .replace("0x5401\n", "0x5401\n  ioctl if arg1 == 0\n");
    assert_eq!(outline(&scratch.read("policy.json")), widened);
}

#[test]
fn the_commands_flags_and_variables_still_work() {
    let scratch = copies_of(&["policy.json", "paper.json"]);
    let build = syscomb_path().with_file_name("");
    let search = env::join_paths([build, "/usr/bin".into(), "/bin".into()]).unwrap();
    let text = text_of("commands.txt");
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let mut shell = native("sh");
        shell.args(["-c", line]).env("PATH", &search);
        shell.current_dir(scratch.root()).run().assert_success();
    }
}

#[test]
fn a_hook_built_with_the_first_header_works() {
    let mut command = preloaded(steps());
    command.env(
        "SYSCOMB_HOOK",
        compile_hook("fixtures/version-1/hook/hook.c"),
    );
    let script = "mkdir refused mkdir made mkdir old symlink unwanted fork [ mkdir passed ]";
    let trial = Trial::of(&mut command, script);
    (trial.assert_made("made new passed unwanted"))
        .assert_stdout("refused: EROFS\nmade: ok\nold: ok\nunwanted: ok\npassed: ok\n");
}
