//! The status line of `learn`, as a terminal shows it.
#![forbid(unsafe_code)]

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use syscomb_tests::*;

const ROWS: u16 = 12;
const COLUMNS: u16 = 120;

/// `learn` of a shell script, whose outputs go to a terminal.
struct Terminal {
    child: Child,
    emulator: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
    _learning: Learning,
}

impl Terminal {
    fn start(script: &str) -> Terminal {
        let size = Winsize {
            ws_row: ROWS,
            ws_col: COLUMNS,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        let learning = Learning::new();
        let mut learn = learning.learn_exactly(&[]);
        learn.args(["sh", "-c", script]).env("TERM", "xterm");
        learn.current_dir(learning.scratch.root());
        learn.stdin(Stdio::piped()).process_group(0);
        learn.stdout(pty.slave.try_clone().unwrap());
        let child = learn.stderr(pty.slave).spawn().unwrap();

        let emulator = Arc::new(Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0)));
        let (shared, mut master) = (Arc::clone(&emulator), File::from(pty.master));
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = master.read(&mut buffer) {
                shared.lock().unwrap().process(&buffer[..length]);
            }
        });
        Terminal {
            child,
            emulator,
            reader,
            _learning: learning,
        }
    }

    fn rows(&self) -> Vec<String> {
        let emulator = self.emulator.lock().unwrap();
        emulator.screen().rows(0, COLUMNS).collect()
    }

    fn await_last_row(&self, holds: impl Fn(&str) -> bool) {
        eventually("the last row changes", || {
            holds(self.rows().last().unwrap())
        });
    }

    fn go_on(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }
}

#[test]
fn it_counts_the_seconds_below_the_output_and_leaves_no_trace() {
    let script = "seq 30; printf half; read _; umask 0; read _; echo ' done'";
    let mut terminal = Terminal::start(script);
    let is_old = |row: &str| row.contains("s since the last new") && !row.contains(" 0 s");
    terminal.await_last_row(is_old);
    let rows = terminal.rows();
    assert_eq!(rows[rows.len() - 4..rows.len() - 1], ["29", "30", "half"]);

    terminal.go_on();
    terminal.await_last_row(|row| row.ends_with("(umask)"));
    terminal.go_on();
    assert!(terminal.child.wait().unwrap().success());
    eventually("the terminal is closed", || terminal.reader.is_finished());
    let rows = terminal.rows();
    let (output, ours) = rows.split_at(rows.len() - 4);
    assert_eq!(output[output.len() - 3..], ["29", "30", "half done"]);
    // The last row scrolls again, and so is where the cursor ends.
    for (row, start) in ours.iter().zip(["state ", "startup ", "syscomb: wrote"]) {
        assert!(row.starts_with(start), "{rows:#?}");
    }
    assert_eq!(ours[3], "");
}

#[test]
fn it_gives_way_to_a_program_that_takes_the_screen() {
    let mut terminal = Terminal::start("read _; stty raw <&2; read _");
    terminal.await_last_row(|row| row.contains("syscalls"));
    terminal.go_on();
    terminal.await_last_row(str::is_empty);
    assert!(terminal.child.try_wait().unwrap().is_none());
    terminal.go_on();
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn ctrl_z_gives_the_row_back_until_the_job_goes_on() {
    let mut terminal = Terminal::start("read _");
    let job = Pid::from_raw(terminal.child.id().cast_signed());
    terminal.await_last_row(|row| row.contains("syscalls"));
    killpg(job, Signal::SIGTSTP).unwrap();
    let stopped = waitpid(job, Some(WaitPidFlag::WUNTRACED));
    assert_eq!(stopped, Ok(WaitStatus::Stopped(job, Signal::SIGTSTP)));
    terminal.await_last_row(str::is_empty);

    let shell_output = "\r\n".repeat(ROWS.into()) + "prompt";
    (terminal.emulator.lock().unwrap()).process(shell_output.as_bytes());
    assert_eq!(terminal.rows().last().unwrap(), "prompt");

    killpg(job, Signal::SIGCONT).unwrap();
    terminal.await_last_row(|row| row.contains("syscalls"));
    assert_eq!(terminal.rows()[usize::from(ROWS) - 2], "prompt");
    terminal.go_on();
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn a_pipe_gets_none_of_it() {
    let outcome = Learning::new()
        .learn_exactly(&[])
        .args(["sleep", "0.7"])
        .run();
    let said = &outcome.assert_success().stderr;
    assert!(said.starts_with("state ") && !said.contains(['\x1b', '\r']));
}
