//! What every command owes its terminal: examples, no unwanted colour, and calm when nobody reads.
#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};

use nix::pty::openpty;
use syscomb_tests::*;

/// A use of each command that writes something. A new command needs a line here.
const USES: &[&str] = &[
    "audit -o record -- true",
    "check policy.json",
    "detach 4294967295",
    "diff policy.json paper.json",
    "doctor",
    "export --to oci paper.json",
    "graph policy.json",
    "help run",
    "import --from systemd unit -o imported.json",
    "learn -o learned.json -- true",
    "lib",
    "manuals pages",
    "merge paper.json -o merged.json",
    "report policy.json",
    "run --policy calls.json --action log -- sleep 0",
    "runtime --help",
    "show policy.json",
    "status",
    "trace -- true",
    "update policy.json violations.jsonl",
];

/// The names under `Commands:` in `syscomb --help`.
fn commands() -> Vec<String> {
    let help = syscomb().arg("--help").run().stdout;
    let list = help.split_once("Commands:\n").unwrap().1;
    let lines = list.lines().take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()).map(String::from));
    assert!(names.iter().any(|name| name == "learn"), "{help}");
    names
}

/// Each command as it is used, asked for help, and used wrongly.
fn invocations() -> Vec<String> {
    let mut lines = vec!["--help".to_owned(), "--version".to_owned(), String::new()];
    for name in commands() {
        let usual = USES
            .iter()
            .find(|line| line.split(' ').next() == Some(&name));
        let usual = usual.unwrap_or_else(|| panic!("USES has no line for {name}"));
        lines.extend([
            usual.to_string(),
            format!("help {name}"),
            format!("{name} --no-such-flag"),
        ]);
    }
    // The real runtime answers that.
    lines.retain(|line| line != "runtime --no-such-flag");
    lines
}

fn files() -> Scratch {
    let scratch = Scratch::new();
    for name in ["policy.json", "paper.json", "violations.jsonl"] {
        let fixture = source_path("fixtures/version-1").join(name);
        scratch.write(name, fs::read(fixture).unwrap());
    }
    scratch.write(
        "calls.json",
        Policy::seccomp([State::only("startup", &[])]).to_json(),
    );
    scratch.write("unit", "[Service]\nSystemCallFilter=@basic-io\n");
    scratch
}

fn invoke(scratch: &Scratch, line: &str) -> Command {
    let mut command = syscomb();
    command.args(line.split_whitespace()).stdin(Stdio::null());
    command.current_dir(scratch.root());
    command
}

fn closed_pipe() -> Stdio {
    io::pipe().unwrap().1.into()
}

fn full_disk() -> Stdio {
    File::create("/dev/full").unwrap().into()
}

#[test]
fn every_help_text_has_an_example_of_its_command() {
    for name in commands().iter().filter(|name| *name != "help") {
        for flag in ["-h", "--help"] {
            let outcome = syscomb().args([name, flag]).run();
            let examples = outcome.assert_success().stdout.split_once("\nExamples:\n");
            let shows_it =
                examples.is_some_and(|(_, rest)| rest.contains(&format!("syscomb {name}")));
            assert!(shows_it, "{outcome}");
        }
    }
}

/// A reader that has left changes no status, but a result that is lost to a full disk is a failure.
/// So is an incomplete trace, whatever the cause.
#[test]
fn output_that_goes_nowhere_is_no_panic() {
    for line in invocations() {
        let usual = invoke(&files(), &line).run();
        let status_with = |stdout: Stdio, stderr: Stdio| {
            let status = invoke(&files(), &line)
                .stdout(stdout)
                .stderr(stderr)
                .status();
            status.unwrap().code()
        };
        let mut code = usual.status.code();
        assert!(matches!(code, Some(0 | 1 | 125)), "{usual}");
        if line.starts_with("trace") {
            code = Some(125);
        }
        assert_eq!(status_with(closed_pipe(), closed_pipe()), code, "{line}");
        let on_full_disk = if usual.stdout.is_empty() {
            code
        } else {
            Some(125)
        };
        assert_eq!(
            status_with(full_disk(), full_disk()),
            on_full_disk,
            "{line}"
        );
    }
}

#[test]
fn with_no_color_a_terminal_gets_none() {
    let scratch = files();
    for line in invocations() {
        let terminal = openpty(None, None).unwrap();
        let mut command = invoke(&scratch, &line);
        command.envs([("NO_COLOR", "1"), ("TERM", "xterm-256color")]);
        command.stdout(terminal.slave.try_clone().unwrap());
        let mut child = command.stderr(terminal.slave).spawn().unwrap();
        drop(command);
        let mut shown = Vec::new();
        // A terminal ends with EIO.
        let _ = File::from(terminal.master).read_to_end(&mut shown);
        child.wait().unwrap();

        assert!(!shown.is_empty() || !line.contains("help"), "{line}");
        let mut emulator = vt100::Parser::default();
        for byte in shown {
            emulator.process(&[byte]);
            let colours = [emulator.screen().fgcolor(), emulator.screen().bgcolor()];
            assert_eq!(colours, [vt100::Color::Default; 2], "{line}");
        }
    }
}
