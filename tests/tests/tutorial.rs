//! Types the `console` blocks of the README and the tutorial into a shell, and compares what they show.
//!
//! A line that is only `...` stands for any further lines, and one that ends in ` ...` for the rest
//! of that line. Numbers, addresses, directories and spacing may differ. So may the order of a
//! command's lines, since the collector and the program write at the same time.
#![forbid(unsafe_code)]

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::{env, iter};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use regex::Regex;
use syscomb_tests::*;

/// What the shell prints when a command has returned.
const PROMPT: &str = "PROMPT\n";

struct Step<'a> {
    command: &'a str,
    shown: Vec<&'a str>,
}

fn steps_of(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step {
                    command,
                    shown: Vec::new(),
                }),
                None => steps.last_mut().unwrap().shown.push(line),
            }
        }
    }
    steps
}

/// The lines that are not blank, without what differs from run to run.
fn outlines<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    static VARYING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"/\S*/|\b0x[0-9a-f]+\b|\b[a-f]*[0-9][0-9a-f]*\b").unwrap());
    let lines = lines.into_iter().filter(|line| !line.trim().is_empty());
    let squeezed = lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    Vec::from_iter(squeezed.map(|line| VARYING.replace_all(&line, "#").into_owned()))
}

fn agrees(shown: &[&str], printed: &str) -> bool {
    let mut unexplained = outlines(printed.lines());
    for line in outlines(shown.iter().copied().filter(|line| *line != "...")) {
        let fits = |candidate: &String| match line.strip_suffix(" ...") {
            Some(start) => candidate.starts_with(start),
            None => *candidate == line,
        };
        match unexplained.iter().position(fits) {
            Some(index) => unexplained.remove(index),
            None => return false,
        };
    }
    unexplained.is_empty() || shown.contains(&"...")
}

/// A reader takes a moment to type the next command, in which the server settles.
fn await_server(scratch: &Scratch) {
    let mut pid = None;
    eventually("redis listens and is idle", || {
        pid = pid.or_else(|| {
            let client = UnixStream::connect(scratch.path("redis.sock")).ok()?;
            Some(getsockopt(&client, PeerCredentials).ok()?.pid())
        });
        pid.is_some_and(|pid| is_idle(pid.cast_unsigned()))
    });
}

/// Shows the whole session if a step fails, also by running out of time.
struct Shell(Running);

impl Drop for Shell {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

/// Returns the directory in which the page's commands ran.
fn follow(page: &str) -> Option<Scratch> {
    tool("redis-server")?;
    let scratch = Scratch::new();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let build = syscomb_path().parent().unwrap().to_owned();
    let path = env::join_paths(iter::once(build).chain(env::split_paths(&inherited))).unwrap();
    let mut bash = native("bash");
    // With FAKETTY, redis-cli prints its replies as it does on a terminal.
    bash.env("PATH", path).env("FAKETTY", "1");
    // Where a guard can stop calls, root would get one too, and its notices.
    bash.env("SYSCOMB_EBPF_METHOD", "detect");
    let mut shell = Shell(bash.current_dir(scratch.root()).start());
    writeln!(shell.0.stdin(), "exec 2>&1").unwrap();

    let mut seen = 0;
    for Step { command, shown } in steps_of(page) {
        write!(shell.0.stdin(), "{command}\necho {PROMPT}").unwrap();
        if command.ends_with('&') {
            await_server(&scratch);
        }
        eventually(&format!("`{command}` prints {shown:#?}"), || {
            let output = shell.0.stdout();
            let printed = output[seen..].replace(PROMPT, "");
            let is_done = output[seen..].contains(PROMPT) && agrees(&shown, &printed);
            if is_done {
                seen = output.len();
            }
            is_done
        });
    }
    Some(scratch)
}

#[test]
fn the_transcript_in_the_readme_is_real() {
    if let Some(scratch) = follow(include_str!("../../README.md")) {
        assert!(scratch.path("redis.json").exists());
        let log = scratch.read("redis.log");
        assert!(log.contains("fork: Operation not permitted"), "{log}");
    }
}

#[test]
fn the_tutorial_does_what_it_shows() {
    if let Some(scratch) = follow(include_str!("../../docs/tutorial.md")) {
        assert!(scratch.read("missed.log").contains("clone"));
        let log = scratch.read("redis.log");
        assert_eq!(log.matches("saving started").count(), 1, "{log}");
    }
}

#[test]
fn only_numbers_and_directories_may_differ() {
    let shown = ["denied wait4 (pid 10) at /lib/libc.so+0x1f ..."];
    let printed = "denied wait4 (pid 7) at /usr/lib/libc.so+0xab, called from main\n";
    assert!(agrees(&shown, printed));
    assert!(!agrees(&shown, &printed.replace("wait4", "wait3")));
    assert!(!agrees(&shown, &printed.repeat(2)));
    assert!(agrees(&[shown[0], "..."], &printed.repeat(2)));
    assert!(!agrees(&[shown[0], "..."], "allowed wait4\n"));
}
