//! The detached collector, seen from the program and from the program's caller.
//!
//! Each scenario runs in a process of its own, which plays the library's part.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill, raise};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, dup2_stderr, fork, getsid};
use syscomb_collector::{Collector, Outputs, TraceOutput, cancel_own_exec};
use syscomb_events::{Event, Notes, Outcome, Region, Task};
use syscomb_policy::Action;

/// A name, the program, and all that the caller should read from standard error.
const SCENARIOS: &[(&str, fn(), &str)] = &[
    (
        "the_program_notices_nothing",
        the_program_notices_nothing,
        "",
    ),
    ("nor_does_a_subreaper", nor_does_a_subreaper, ""),
    ("the_collector_stands_apart", the_collector_stands_apart, ""),
    (
        "a_killed_collector_is_known_to_be_gone",
        a_killed_collector_is_known_to_be_gone,
        "",
    ),
    (
        "the_region_cannot_be_truncated",
        the_region_cannot_be_truncated,
        "",
    ),
    (
        "a_killed_program_is_still_heard",
        a_killed_program_is_still_heard,
        "syscomb: hello (pid 0)\n",
    ),
    (
        "a_background_job_is_still_heard",
        a_background_job_is_still_heard,
        "syscomb: hello (pid 0)\n",
    ),
    (
        "a_daemon_does_not_hold_up_the_caller",
        a_daemon_does_not_hold_up_the_caller,
        "",
    ),
    (
        "a_cancelled_exec_ends_the_collector_quietly",
        a_cancelled_exec_ends_the_collector_quietly,
        "",
    ),
    (
        "a_small_file_size_limit_is_an_error",
        a_small_file_size_limit_is_an_error,
        "",
    ),
];

const HELLO: Event<'_> = Event::Notice {
    task: Task { pid: 0, tid: 0 },
    text: b"hello",
};

fn main() {
    if let Ok(index) = std::env::var("SCENARIO") {
        return SCENARIOS[index.parse::<usize>().unwrap()].1();
    }
    for (index, (name, _, expected)) in SCENARIOS.iter().enumerate() {
        let directory = tempfile::tempdir().unwrap();
        let mut program = Command::new(std::env::current_exe().unwrap())
            .env("SCENARIO", index.to_string())
            .current_dir(&directory)
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // The program stays a zombie, and its standard input open, until this returns.
        let words = io::read_to_string(program.stderr.take().unwrap()).unwrap();
        assert_eq!(words, *expected, "{name}");
        assert!(
            program.wait().unwrap().code().is_none_or(|code| code == 0),
            "{name}"
        );
        // Each collector holds this lock, through the trace, until it ends.
        if let Ok(trace) = File::open(directory.path().join("trace")) {
            eventually(|| trace.try_lock().is_ok());
        }
        if let Ok(daemon) = fs::read_to_string(directory.path().join("daemon")) {
            assert_eq!(daemon, "outlived the caller's wait");
            assert_eq!(
                fs::read_to_string(directory.path().join("trace")).unwrap(),
                "0 getpid() = 1\n"
            );
        }
        println!("test {name} ... ok");
    }
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn outputs() -> Outputs {
    let trace = Some(TraceOutput {
        file: Some("trace".into()),
        json: false,
        summary: false,
    });
    Outputs {
        policy: None,
        action: Action::Errno,
        layer: "interposer",
        log: None,
        trace,
        stats: None,
        audit: None,
        is_learning: false,
    }
}

fn detach() -> File {
    let collector = Collector::open(outputs()).unwrap();
    let trace = fs::canonicalize("trace").unwrap();
    for (fd, _) in syscomb_collector::open_descriptors() {
        if fs::read_link(format!("/proc/self/fd/{fd}")).is_ok_and(|path| path == trace) {
            // SAFETY: the call takes no pointer.
            assert_eq!(unsafe { libc::flock(fd, libc::LOCK_SH) }, 0);
        }
    }
    collector.detach(true).unwrap()
}

fn attach(file: &File) -> &'static Region {
    let mapping = Box::leak(Box::new(memmap2::MmapRaw::map_raw(file).unwrap()));
    // SAFETY: a whole region, which is never unmapped.
    let region = unsafe { &*Region::at(mapping.as_mut_ptr(), mapping.len()).unwrap() };
    region.end_exec(process::id());
    region
}

fn collector_of(region: &Region) -> Pid {
    eventually(|| region.collector_word().load(Relaxed) != 0);
    Pid::from_raw(region.collector_word().load(Relaxed) as i32)
}

fn open_files(process: &str) -> Vec<PathBuf> {
    let links = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    links
        .filter_map(|link| link.ok()?.path().read_link().ok())
        .collect()
}

fn assert_unnoticed(wait: WaitPidFlag) {
    SigSet::from(Signal::SIGCHLD).thread_block().unwrap();
    let signals = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let lines = status.lines().filter(|line| {
            ["Pnd:", "SigBlk", "SigIgn", "SigCgt"]
                .iter()
                .any(|key| line.contains(key))
        });
        lines.collect::<String>()
    };
    let before = (open_files("self"), signals());
    collector_of(attach(&detach()));
    assert_eq!((open_files("self"), signals()), before);
    assert_eq!(
        waitpid(None, Some(wait | WaitPidFlag::WNOHANG)),
        Err(Errno::ECHILD)
    );
}

fn the_program_notices_nothing() {
    assert_unnoticed(WaitPidFlag::__WALL);
}

fn nor_does_a_subreaper() {
    nix::sys::prctl::set_child_subreaper(true).unwrap();
    assert_unnoticed(WaitPidFlag::empty());
}

fn the_collector_stands_apart() {
    let region = attach(&detach());
    let collector = collector_of(region);
    for signal in [
        Signal::SIGINT,
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGQUIT,
        Signal::SIGXFSZ,
    ] {
        kill(collector, signal).unwrap();
    }
    region.post(&getpid()).unwrap();
    eventually(|| fs::read_to_string("trace").unwrap() == "0 getpid() = 1\n");
    assert_eq!(
        fs::read_to_string(format!("/proc/{collector}/comm")).unwrap(),
        "syscomb-collect\n"
    );
    assert_eq!(
        fs::read_link(format!("/proc/{collector}/cwd")).unwrap(),
        Path::new("/")
    );
    assert_ne!(getsid(Some(collector)), getsid(None));
    let held = open_files(&collector.to_string());
    assert!(
        !held.contains(&fs::read_link("/proc/self/fd/0").unwrap()),
        "{held:?}"
    );
}

fn a_killed_collector_is_known_to_be_gone() {
    let region = attach(&detach());
    kill(collector_of(region), Signal::SIGKILL).unwrap();
    eventually(|| region.collector_word().load(Relaxed) == Region::COLLECTOR_GONE);
    region.await_written(region.post(&HELLO).unwrap(), || panic!("waited"));
}

fn the_region_cannot_be_truncated() {
    let file = detach();
    collector_of(attach(&file));
    let error = file.set_len(0).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
}

fn a_killed_program_is_still_heard() {
    attach(&detach()).post(&HELLO).unwrap();
    raise(Signal::SIGKILL).unwrap();
}

fn carry_on_in_a_child() {
    // SAFETY: this process has one thread.
    if unsafe { fork() }.unwrap().is_parent() {
        process::exit(0);
    }
}

fn a_background_job_is_still_heard() {
    let region = attach(&detach());
    carry_on_in_a_child();
    // Long enough for the collector to look for other writers several times.
    std::thread::sleep(Duration::from_millis(200));
    region.post(&HELLO).unwrap();
}

fn a_daemon_does_not_hold_up_the_caller() {
    let region = attach(&detach());
    fs::write("daemon", "started").unwrap();
    carry_on_in_a_child();
    dup2_stderr(File::create("/dev/null").unwrap()).unwrap();
    let input = io::stdin();
    if poll(
        &mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)],
        60_000u16,
    ) == Ok(1)
    {
        fs::write("daemon", "outlived the caller's wait").unwrap();
        region.post(&getpid()).unwrap();
    }
}

fn a_cancelled_exec_ends_the_collector_quietly() {
    let file = detach();
    std::thread::sleep(Duration::from_millis(50));
    cancel_own_exec(&file).unwrap();
    drop(file);
    let trace = File::open("trace").unwrap();
    eventually(|| trace.try_lock().is_ok());
}

fn a_small_file_size_limit_is_an_error() {
    setrlimit(Resource::RLIMIT_FSIZE, 1024, 1024).unwrap();
    assert!(
        Collector::open(outputs())
            .err()
            .unwrap()
            .to_string()
            .contains("ulimit -f")
    );
}

fn getpid() -> Event<'static> {
    Event::Call {
        task: Task::default(),
        state: 0,
        number: 39,
        args: [0; 6],
        outcome: Outcome::Returned(1),
        captured: b"",
        notes: Notes::NONE,
    }
}
