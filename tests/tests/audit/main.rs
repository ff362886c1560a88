//! `syscomb audit`, captured in the interposer, and `syscomb graph` of its record.
#![forbid(unsafe_code)]

mod file;
mod graph;
mod loads;
mod operations;
mod programs;
mod unseen;
mod violations;

use std::ffi::OsStr;
use std::process::Command;

use syscomb_tests::*;

const RECORD: &str = "record";

/// Runs in `scratch`; the caller adds the program.
fn audit(scratch: &Scratch, options: &[&str]) -> Command {
    audit_to(scratch, RECORD, options)
}

fn audit_to(scratch: &Scratch, file: &str, options: &[&str]) -> Command {
    let mut command = syscomb();
    command.args(["audit", "--layers", "interposer,seccomp", "-o", file]);
    command.args(options).arg("--").current_dir(scratch.root());
    command
}

struct Audit {
    scratch: Scratch,
    outcome: Outcome,
    lines: Vec<Value>,
}

impl Audit {
    #[track_caller]
    fn of(options: &[&str], program: impl AsRef<OsStr>, arguments: &[&str]) -> Audit {
        let scratch = Scratch::new();
        let outcome = audit(&scratch, options).arg(program).args(arguments).run();
        Audit::read(scratch, outcome)
    }

    /// Checks that the record is whole, and that its last line adds up.
    #[track_caller]
    fn read(scratch: Scratch, outcome: Outcome) -> Audit {
        let lines = json_lines(scratch.path(RECORD));
        let audit = Audit {
            scratch,
            outcome,
            lines,
        };
        let (first, last) = (&audit.lines[0], audit.last());
        assert!(
            first["event"] == "start" && last["event"] == "end",
            "{first}\n{last}"
        );
        for (event, count) in last["counts"].as_object().unwrap() {
            assert_eq!(
                audit.events(event).count(),
                count.as_u64().unwrap() as usize,
                "{event}"
            );
        }
        let time = |line: &Value| line["time"].as_f64().unwrap();
        let span = time(first) - 0.1..time(last) + 0.1;
        assert_eq!(
            audit.lines.iter().find(|line| !span.contains(&time(line))),
            None
        );
        audit
    }

    fn last(&self) -> &Value {
        self.lines.last().unwrap()
    }

    fn events(&self, event: &str) -> impl Iterator<Item = &Value> {
        self.lines.iter().filter(move |line| line["event"] == event)
    }

    /// Each of `events` on a line: those of `members` that it has, with `~` for the directory.
    /// The files that were loaded to start a program are left out.
    fn story(&self, events: &str, members: &str) -> String {
        let word = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let tell = |line: &Value| {
            let values = members
                .split(' ')
                .filter_map(|member| line.pointer(&format!("/{member}")));
            Vec::from_iter(values.map(word)).join(" ") + "\n"
        };
        let is_told = |line: &&Value| {
            line["loaded"] != true && events.split(' ').any(|event| line["event"] == event)
        };
        let story = String::from_iter(self.lines.iter().filter(is_told).map(tell));
        story.replace(
            self.scratch
                .root()
                .canonicalize()
                .unwrap()
                .to_str()
                .unwrap(),
            "~",
        )
    }
}
