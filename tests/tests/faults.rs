//! Whatever happens to the reports, the policy holds and the program never waits.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use syscomb_events::{Event, Region, Task};
use syscomb_tests::*;

fn program() -> PathBuf {
    compile("soak/flood.c")
}

fn process_file(pid: Pid, name: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default()
}

fn collector(scratch: &Scratch) -> Pid {
    eventually("the collector runs", || collector_in(scratch).is_some());
    Pid::from_raw(collector_in(scratch).unwrap().cast_signed())
}

/// `flood.c`, waiting for the word to begin.
struct Flood {
    running: Running,
    region: PathBuf,
}

impl Flood {
    fn start(command: &mut Command, scratch: &Scratch) -> Self {
        // The argument only marks its collector.
        command.arg(scratch.path(""));
        let running = command.current_dir(scratch.root()).start();
        running.await_stdout("\n");
        let pid = Pid::from_raw(running.stdout().trim().parse().unwrap());
        let region = descriptor_of(pid.as_raw().cast_unsigned(), "syscomb-events");
        Self { running, region }
    }

    /// Under the interposer alone, so that no kernel filter can hide an escape.
    fn denied(action: &str, log: &Path, scratch: &Scratch) -> Self {
        let policy = Policy::everything_but(&["mkdir"]).save(scratch);
        let log = log.to_str().unwrap();
        let options = ["--layers", "interposer", "--action", action, "--log", log];
        let mut command = enforce(&policy, &options);
        Self::start(command.arg(program()).env("HAZARD_DENIED", "1"), scratch)
    }

    fn kill_collector(&self, scratch: &Scratch) {
        kill(collector(scratch), Signal::SIGKILL).unwrap();
        eventually("it has died", || collector_in(scratch).is_none());
    }

    fn begin(&mut self) {
        self.running.stdin().write_all(b"\n").unwrap();
    }

    /// Returns once the program has exited, whatever its collector is doing.
    fn run_to_its_end(&mut self) {
        self.begin();
        eventually("the program exits", || self.running.has_exited());
    }

    #[track_caller]
    fn finish_unharmed(self, scratch: &Scratch) -> Outcome {
        let outcome = self.running.finish();
        outcome.assert_success().assert_stdout_has("done");
        assert!(!scratch.path("probe").exists(), "a mkdir escaped");
        outcome
    }
}

/// Keeps a process stopped until it is dropped.
struct Stopped(Pid);

impl Stopped {
    fn new(pid: Pid) -> Self {
        kill(pid, Signal::SIGSTOP).unwrap();
        let stopped = Self(pid);
        eventually("it has stopped", || {
            process_file(pid, "status").contains("State:\tT")
        });
        stopped
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        // It may have been killed with a failing test's process group.
        let _ = kill(self.0, Signal::SIGCONT);
    }
}

/// A log that is a pipe, and its only reader.
fn piped_log(scratch: &Scratch) -> (PathBuf, File) {
    let path = scratch.path("pipe");
    mkfifo(&path, Mode::S_IRWXU).unwrap();
    let mut options = File::options();
    let reader = options.read(true).custom_flags(libc::O_NONBLOCK);
    (path.clone(), reader.open(path).unwrap())
}

#[track_caller]
fn assert_losses_are_counted(outcome: &Outcome) {
    let is_count = |word: &str| word.parse::<u64>().is_ok_and(|n| n > 1000);
    let mut lines = outcome.stderr.lines();
    let counted = lines.any(|line| line.contains("lost") && line.split(' ').any(is_count));
    assert!(counted, "no count of lost events: {outcome}");
}

#[test]
fn denials_outlive_the_collector() {
    let scratch = Scratch::new();
    let mut flood = Flood::denied("errno", &scratch.path("log"), &scratch);
    flood.kill_collector(&scratch);
    flood.run_to_its_end();
    flood.finish_unharmed(&scratch);
}

#[test]
fn kill_outlives_the_collector() {
    let scratch = Scratch::new();
    let mut flood = Flood::denied("kill", &scratch.path("log"), &scratch);
    flood.kill_collector(&scratch);
    flood.run_to_its_end();
    flood.running.finish().assert_killed();
    assert!(!scratch.path("probe").exists());
}

#[test]
fn kill_does_not_wait_for_a_stopped_collector() {
    let scratch = Scratch::new();
    let mut flood = Flood::denied("kill", &scratch.path("log"), &scratch);
    let collector = Stopped::new(collector(&scratch));
    flood.run_to_its_end();
    drop(collector);
    flood.running.finish().assert_killed();
    assert!(!scratch.path("probe").exists());
    assert_eq!(json_lines(scratch.path("log"))[0]["syscall"], "mkdir");
}

#[test]
fn a_full_ring_loses_reports_and_counts_them() {
    let scratch = Scratch::new();
    let mut flood = Flood::denied("errno", &scratch.path("log"), &scratch);
    let collector = Stopped::new(collector(&scratch));
    flood.run_to_its_end();
    drop(collector);
    assert_losses_are_counted(&flood.finish_unharmed(&scratch));
    let log = json_lines(scratch.path("log"));
    assert_eq!(log[0]["syscall"], "mkdir");
    assert!(log.iter().any(|line| line["event"] == "loss"));
}

#[test]
fn a_trace_does_not_wait_for_a_stopped_collector() {
    let scratch = Scratch::new();
    let mut command = preloaded(program());
    command.env("SYSCOMB_TRACE", scratch.path("trace"));
    let mut flood = Flood::start(&mut command, &scratch);
    let collector = Stopped::new(collector(&scratch));
    flood.run_to_its_end();
    drop(collector);
    assert_losses_are_counted(flood.running.finish().assert_success());
    assert!(scratch.read("trace").contains("\nloss: lost "));
}

#[test]
fn a_full_disk_is_reported() {
    let scratch = Scratch::new();
    let mut flood = Flood::denied("errno", Path::new("/dev/full"), &scratch);
    flood.run_to_its_end();
    let outcome = flood.finish_unharmed(&scratch);
    outcome.assert_stderr_has("No space left on device");
}

#[test]
fn a_closed_pipe_is_reported() {
    let scratch = Scratch::new();
    let (log, reader) = piped_log(&scratch);
    let mut flood = Flood::denied("errno", &log, &scratch);
    drop(reader);
    flood.run_to_its_end();
    let outcome = flood.finish_unharmed(&scratch);
    outcome.assert_stderr_has("Broken pipe");
}

#[test]
fn a_pipe_that_nobody_reads_holds_nothing_up() {
    let scratch = Scratch::new();
    let (log, reader) = piped_log(&scratch);
    let mut flood = Flood::denied("errno", &log, &scratch);
    flood.run_to_its_end();
    drop(reader);
    flood.finish_unharmed(&scratch);
}

/// Learning posts too few events to fill the ring, so the test does that for it.
fn fill_ring(region: &Path) {
    let file = File::options().read(true).write(true).open(region).unwrap();
    let mapping = memmap2::MmapRaw::map_raw(&file).unwrap();
    // SAFETY: the mapping is page-aligned, large enough and outlives the reference.
    // A region is all atomics, and is made to be shared between processes.
    let region = unsafe { &*Region::at(mapping.as_mut_ptr(), mapping.len()).unwrap() };
    let (task, text) = (Task::default(), b"filler");
    while region.post(&Event::Notice { task, text }).is_some() {}
}

#[test]
fn learning_loses_nothing_to_a_full_ring() {
    let scratch = Scratch::new();
    let mut learn = syscomb();
    learn.args([
        "learn",
        "--exact",
        "-o",
        "learned.json",
        "--state",
        "late=narrow",
        "--",
    ]);
    let mut flood = Flood::start(learn.arg(program()), &scratch);
    // `learn` is its own collector.
    let collector = Stopped::new(Pid::from_raw(flood.running.pid().cast_signed()));
    fill_ring(&flood.region);
    flood.begin();
    flood.running.await_stdout("done");
    drop(collector);
    flood.running.finish().assert_success();

    let policy = read_json(scratch.path("learned.json"));
    assert_eq!(policy["states"][0]["next"], json!([1]));
    let late = state_syscalls(&policy, "late");
    assert!(
        late.contains("mkdir") && late.contains("getpgrp"),
        "{late:?}"
    );
}
