//! Runs a command in a process group of its own, under a time limit.

use std::fmt;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

/// Long enough that only a hang reaches it.
fn default_limit() -> Duration {
    Duration::from_secs(if crate::in_guest() { 300 } else { 60 })
}

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(Duration::from_millis(3));
    }
    true
}

/// Waits for `condition`, and fails the test if it never comes to hold.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    let held = holds_within(default_limit(), condition);
    assert!(held, "gave up waiting until {what}");
}

pub trait Run {
    /// Starts the command with pipes as its three standard streams.
    fn start(&mut self) -> Running {
        self.start_with(Stdio::piped(), Stdio::piped())
    }

    /// The command alone holds the two outputs afterwards. One that is no pipe of ours reads as empty.
    fn start_with(&mut self, stdout: Stdio, stderr: Stdio) -> Running;

    /// See [`Running::finish`].
    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.start().finish()
    }

    #[track_caller]
    fn run_within(&mut self, limit: Duration) -> Outcome {
        self.start().finish_within(limit)
    }
}

impl Run for Command {
    fn start_with(&mut self, stdout: Stdio, stderr: Stdio) -> Running {
        let mut child = self
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        self.stdout(Stdio::null()).stderr(Stdio::null());
        Running {
            command: format!("{self:?}"),
            stdout: Stream::read(child.stdout.take()),
            stderr: Stream::read(child.stderr.take()),
            child,
            reaped: false,
        }
    }
}

struct Stream {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Stream {
    fn read(mut pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Some(Ok(length @ 1..)) = pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A started command. Dropping it kills its process group.
pub struct Running {
    command: String,
    child: Child,
    stdout: Stream,
    stderr: Stream,
    reaped: bool,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn leader(&self) -> Pid {
        Pid::from_raw(self.pid().cast_signed())
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    #[track_caller]
    pub fn await_stdout(&self, text: &str) {
        let printed = || self.stdout().contains(text);
        holds_within(default_limit(), || {
            self.stdout.reader.is_finished() || printed()
        });
        assert!(printed(), "{text:?} was never printed by {self}");
    }

    pub fn signal(&self, signal: i32) {
        kill(self.leader(), Signal::try_from(signal).unwrap()).unwrap();
    }

    /// Signals the whole group, as a terminal does on Ctrl-C.
    pub fn signal_group(&self, signal: i32) {
        killpg(self.leader(), Signal::try_from(signal).unwrap()).unwrap();
    }

    /// Leaves the process unreaped, so that its group's id can't go to another process.
    pub fn has_exited(&self) -> bool {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(self.leader()), flags) != Ok(WaitStatus::StillAlive)
    }

    /// Closes standard input and waits for the exit and for the end of both
    /// outputs. A collector holds standard error, so its files are then complete.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.finish_within(default_limit())
    }

    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Outcome {
        drop(self.child.stdin.take());
        let exited = holds_within(limit, || self.has_exited());
        assert!(exited, "still running after {limit:?}: {self}");
        let closed = holds_within(limit, || {
            self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
        });
        assert!(closed, "exited, but left a process behind: {self}");
        Outcome {
            status: self.end_group(),
            pid: self.pid(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            command: self.command.clone(),
        }
    }

    fn end_group(&mut self) -> ExitStatus {
        // Fails only if the group is empty.
        let _ = killpg(self.leader(), Signal::SIGKILL);
        let _ = self.child.kill();
        self.reaped = true;
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            self.end_group();
        }
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe(f, &self.command, &self.stdout(), &self.stderr())
    }
}

/// How a command ended. Its `Display` is all that is known, for assertions.
pub struct Outcome {
    pub status: ExitStatus,
    pub pid: u32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_code(0)
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        let actual = self.status.code();
        assert!(actual == Some(code), "expected status {code}, got {self}");
        self
    }

    #[track_caller]
    pub fn assert_signal(&self, signal: i32) -> &Self {
        let actual = self.status.signal();
        assert!(
            actual == Some(signal),
            "expected signal {signal}, got {self}"
        );
        self
    }

    /// Ended as the `kill` action ends a process.
    #[track_caller]
    pub fn assert_killed(&self) -> &Self {
        let killed = matches!(self.status.signal(), Some(libc::SIGSYS | libc::SIGKILL));
        assert!(killed, "expected SIGSYS or SIGKILL, got {self}");
        self
    }

    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        assert!(self.stdout == text, "expected output {text:?}, got {self}");
        self
    }

    #[track_caller]
    pub fn assert_stdout_has(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "no {text:?} in stdout: {self}");
        self
    }

    #[track_caller]
    pub fn assert_stderr_has(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr: {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from ", self.status)?;
        describe(f, &self.command, &self.stdout, &self.stderr)
    }
}

fn describe(f: &mut fmt::Formatter<'_>, command: &str, stdout: &str, stderr: &str) -> fmt::Result {
    write!(f, "{command}\n--- stdout\n{stdout}--- stderr\n{stderr}")
}
