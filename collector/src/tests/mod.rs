//! Events in, files and words out.

mod faults;
mod reports;
mod trace;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::Value;
use syscomb_events::{Answer, Event, Frame, Notes, Outcome, Tally, Task, ViolationKind, capture};
use syscomb_policy::{Action, Policy};
use tempfile::TempDir;

use crate::sink::Sink;
use crate::{Collector, Outputs, Summary, TraceOutput};

const TASK: Task = Task { pid: 10, tid: 10 };

const POLICY: &str = r#"{"mode": "seccomp", "states": [
    {"id": 0, "syscalls": ["read"], "next": [1, 2, 3]},
    {"id": 1, "name": "serve", "probe": {"symbol": "accept_loop"}, "syscalls": [], "next": []},
    {"id": 2, "name": "cleanup", "probe": {"symbol": "tidy_up"}, "syscalls": [], "next": []},
    {"id": 3, "name": "bound", "probe": {"syscall": "bind"}, "syscalls": [], "next": []}]}"#;

/// A collector whose standard error is a file.
struct Rig {
    collector: Collector,
    directory: TempDir,
}

struct Ended {
    summary: Summary,
    words: String,
    /// The one file that the outputs name.
    output: String,
}

impl Rig {
    fn new(choose: impl FnOnce(&mut Outputs, PathBuf)) -> Rig {
        let directory = tempfile::tempdir().unwrap();
        let mut outputs = Outputs {
            policy: None,
            action: Action::Errno,
            layer: "interposer",
            log: None,
            trace: None,
            stats: None,
            audit: None,
            is_learning: false,
        };
        choose(&mut outputs, directory.path().join("output"));
        let mut collector = Collector::open(outputs).unwrap();
        collector.diagnostics.standard_error =
            Some(Sink::open("words", &directory.path().join("words"), true).unwrap());
        Rig {
            collector,
            directory,
        }
    }

    fn enforcing(log: bool) -> Rig {
        Rig::new(|outputs, file| {
            outputs.policy = Some(policy());
            outputs.log = log.then_some(file);
        })
    }

    fn tracing(json: bool, summary: bool) -> Rig {
        Rig::new(|outputs, file| {
            outputs.trace = Some(TraceOutput {
                file: Some(file),
                json,
                summary,
            })
        })
    }

    fn post(&self, event: Event<'_>) {
        self.collector.region().post(&event).unwrap();
    }

    /// As the library does it, in state 1.
    fn violate(&self, task: Task, kind: ViolationKind, answer: Answer, frames: &[Frame<'_>]) {
        if let Tally::Report(tally) = self.collector.region().tally(frames[0].address, task.tid) {
            let frames = std::array::from_fn(|depth| frames.get(depth).copied());
            self.post(Event::Violation {
                usage: None,
                task,
                state: 1,
                kind,
                answer,
                frames,
                tally,
            });
        }
    }

    /// Arguments that are pointers point into this process.
    fn call(&self, task: Task, number: i64, given: &[u64], outcome: Outcome) {
        let memory = fs::File::open("/proc/self/mem").unwrap();
        let read = |address, buffer: &mut [u8]| memory.read_at(buffer, address).unwrap_or(0);
        let (number, args) = (
            number as u32,
            std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)),
        );
        let mut buffer = [0; syscomb_events::CAPTURE_LIMIT];
        let length = capture(number, &args, outcome, read, &mut buffer);
        self.post(Event::Call {
            task,
            state: 0,
            number,
            args,
            outcome,
            captured: &buffer[..length],
            notes: Notes::NONE,
        });
    }

    fn finish(self) -> Ended {
        let summary = self.collector.finish();
        let read = |name| {
            String::from_utf8(fs::read(self.directory.path().join(name)).unwrap_or_default())
                .unwrap()
        };
        Ended {
            summary,
            words: read("words"),
            output: read("output"),
        }
    }
}

impl Ended {
    fn records(&self) -> Vec<Value> {
        self.output
            .lines()
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    }
}

fn policy() -> (Policy, PathBuf) {
    (
        Policy::from_json(POLICY.as_bytes()).unwrap(),
        "/etc/app.json".into(),
    )
}
