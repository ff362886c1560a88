//! Standard output and error as sockets, as a signal of readiness, and with nobody reading.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::thread;

use nix::fcntl::{FcntlArg, fcntl};
use syscomb_tests::*;

use crate::{COMMANDS, under};

/// All that `reader` gets until its last writer has closed it.
#[track_caller]
fn read_to_end(mut reader: impl Read + Send + 'static) -> String {
    let reading = thread::spawn(move || io::read_to_string(&mut reader).unwrap());
    eventually("the reader sees the end", || reading.is_finished());
    reading.join().unwrap()
}

/// What a client hears from `server`, whose output is the connection, as under inetd.
fn heard_by_clients(server: impl Fn() -> Command) -> [String; 2] {
    let serve = |connection: OwnedFd, client: Box<dyn Read + Send>| {
        let output = connection.try_clone().unwrap();
        let running = server().start_with(output.into(), connection.into());
        let heard = read_to_end(client);
        running.finish();
        heard
    };
    let scratch = Scratch::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let tcp_client = TcpStream::connect(tcp.local_addr().unwrap()).unwrap();
    let unix = UnixListener::bind(scratch.path("socket")).unwrap();
    let unix_client = UnixStream::connect(scratch.path("socket")).unwrap();
    [
        serve(tcp.accept().unwrap().0.into(), Box::new(tcp_client)),
        serve(unix.accept().unwrap().0.into(), Box::new(unix_client)),
    ]
}

#[test]
fn a_client_hears_the_program_and_nothing_of_ours() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["mkdir"]).save(&scratch);
    let bare = |policy| {
        let mut command = preloaded("env");
        command.env("SYSCOMB_POLICY", policy);
        command
    };
    let unwritten = scratch.path("missing");
    let launchers: [(&dyn Fn() -> Command, &str); 8] = [
        (&|| enforce(&policy, &[]), "denied: EPERM\n"),
        (&|| bare(&policy), "denied: EPERM\n"),
        (&|| enforce(&policy, &["--action", "kill"]), ""),
        (&|| under(&scratch, "learn", "/dev/null"), "denied: ok\n"),
        // Each of these fails with a message.
        (&|| enforce(&unwritten, &[]), ""),
        (&|| bare(&unwritten), ""),
        (&|| under(&scratch, "trace", "/dev/stdout"), ""),
        (&|| under(&scratch, "learn", "/dev/stderr"), ""),
    ];
    for (launcher, expected) in launchers {
        let heard = heard_by_clients(|| {
            let _ = std::fs::remove_dir(scratch.path("denied"));
            let mut command = launcher();
            command.arg(steps()).args(["mkdir", "denied"]);
            command.current_dir(scratch.root());
            command
        });
        assert_eq!(heard, [expected; 2], "{:?}", launcher());
    }
}

#[test]
fn every_output_may_be_the_journals_socket() {
    for command in COMMANDS {
        let scratch = Scratch::new();
        let (journal, stream) = UnixStream::pair().unwrap();
        let mut launcher = under(&scratch, command, "/dev/stdout");
        launcher.arg(steps()).args(["mkdir", "made"]);
        let running = launcher.start_with(OwnedFd::from(stream).into(), Stdio::piped());
        let text = read_to_end(journal);
        running.finish().assert_success();
        let sign = if command == "audit" {
            "\"created\""
        } else {
            "mkdir"
        };
        assert!(text.contains(sign), "{command}: {text}");
    }
}

#[test]
fn closing_the_outputs_says_ready() {
    for command in COMMANDS {
        let scratch = Scratch::new();
        let (reader, writer) = io::pipe().unwrap();
        let mut launcher = under(&scratch, command, "out");
        launcher.args(["sh", "-c", "echo ready; exec >&- 2>&-; read line; exit 3"]);
        let running = launcher.start_with(writer.try_clone().unwrap().into(), writer.into());
        assert!(read_to_end(reader).contains("ready\n"), "{command}");
        assert!(!running.has_exited(), "{command}");
        running.finish().assert_code(3);
    }
}

#[test]
fn without_syslog_or_a_log_the_reader_is_told_that_reports_end() {
    let scratch = Scratch::new();
    let (reader, writer) = io::pipe().unwrap();
    let mut run = enforce(&Policy::everything_but(&[]).save(&scratch), &[]);
    run.args(["sh", "-c", "exec 2> /dev/null; read line"]);
    let _running = run.start_with(Stdio::null(), writer.into());
    let has_syslog = std::path::Path::new("/dev/log").exists();
    assert_eq!(read_to_end(reader).contains("use --log"), !has_syslog);
}

#[test]
fn a_standard_error_that_nobody_reads_stalls_nothing_and_loses_nothing() {
    let scratch = Scratch::new();
    let (reader, mut writer) = io::pipe().unwrap();
    let size = fcntl(&writer, FcntlArg::F_GETPIPE_SZ).unwrap();
    writer.write_all(&vec![b'\n'; size as usize]).unwrap();
    let mut learn = under(&scratch, "learn", "learned.json");
    // That the command has left a process behind is a notice.
    learn.args(["sh", "-c", "(echo started; exec sleep 600) 2>&- & exit 0"]);
    let running = learn.start_with(Stdio::piped(), writer.into());
    running.await_stdout("started");
    running.signal(libc::SIGTERM);
    eventually("learn ends", || running.has_exited());
    assert!(state_syscalls(&read_json(scratch.path("learned.json")), "startup").contains("execve"));
    assert!(read_to_end(reader).contains("wrote \"learned.json\""));
}
