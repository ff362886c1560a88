//! What a service manager hands over, and what it waits to hear.

use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use nix::sys::socket::sockopt::PassCred;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt};
use syscomb_tests::*;

use crate::{COMMANDS, SUPERVISORS, under, words};

/// Runs `setup` in the shell that then becomes syscomb.
fn after(setup: &str, scratch: &Scratch, command: &str) -> Command {
    let mut shell = native("sh");
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "-"]);
    shell
        .arg(syscomb_path())
        .args(words(scratch, command, "out"));
    shell.current_dir(scratch.root());
    shell
}

#[test]
fn the_variables_that_name_the_service_name_the_program() {
    let setup = "export LISTEN_FDS=1 LISTEN_PID=$$ WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=1; \
                 echo handed over > file; exec 3< file";
    let report = "echo $((LISTEN_PID - $$)) $((WATCHDOG_PID - $$)) $SYSTEMD_EXEC_PID; cat <&3";
    for command in COMMANDS {
        let scratch = Scratch::new();
        let outcome = after(setup, &scratch, command)
            .args(["sh", "-c", report])
            .run();
        outcome
            .assert_success()
            .assert_stdout("0 0 1\nhanded over\n");
    }
}

/// The text and its sender.
fn receive(socket: &UnixDatagram) -> (String, u32) {
    use std::os::fd::AsRawFd;
    let (mut text, mut control) = ([0; 100], nix::cmsg_space!(UnixCredentials));
    let mut parts = [std::io::IoSliceMut::new(&mut text)];
    let (socket, flags) = (socket.as_raw_fd(), MsgFlags::empty());
    let message = recvmsg::<()>(socket, &mut parts, Some(&mut control), flags).unwrap();
    let Some(ControlMessageOwned::ScmCredentials(sender)) = message.cmsgs().unwrap().next() else {
        panic!("the message has no sender");
    };
    let length = message.bytes;
    let text = String::from_utf8_lossy(&text[..length]).into_owned();
    (text, sender.pid().cast_unsigned())
}

#[test]
fn the_manager_hears_readiness_and_the_watchdog_from_the_process_that_it_started() {
    let Some(python) = tool("python3") else {
        return;
    };
    let script = "import os, socket, sys\n\
        manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)\n\
        manager.connect(os.environ['NOTIFY_SOCKET'])\n\
        manager.send(b'READY=1')\n\
        if os.fork() == 0: manager.send(b'WATCHDOG=1'); os._exit(0)\n\
        os.wait(); sys.stdin.read()";
    for command in COMMANDS {
        let scratch = Scratch::new();
        let socket = UnixDatagram::bind(scratch.path("notify")).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(300)))
            .unwrap();
        setsockopt(&socket, PassCred, &true).unwrap();
        let mut service = under(&scratch, command, "out");
        service.env("NOTIFY_SOCKET", scratch.path("notify"));
        let running = service.arg(&python).args(["-ISc", script]).start();
        for text in ["READY=1", "WATCHDOG=1"] {
            let (heard, sender) = receive(&socket);
            assert_eq!(heard, text);
            // Under `run` nobody stands between the child and the manager.
            assert_eq!(
                sender == running.pid(),
                (command, text) != ("run", "WATCHDOG=1")
            );
        }
        running.finish().assert_success();
    }
}

#[test]
fn a_sanitizer_that_is_preloaded_for_the_program_leaves_the_status_alone() {
    let source = Source::new("programs/sanitized.c");
    let program = source.flags(&["-fsanitize=address"]).compile();
    let runtime = native("gcc")
        .arg("-print-file-name=libasan.so")
        .run()
        .stdout;
    for command in SUPERVISORS {
        let scratch = Scratch::new();
        let mut launcher = under(&scratch, command, "out");
        launcher.env("LD_PRELOAD", runtime.trim()).arg(&program);
        launcher.run().assert_success();
        assert!(!scratch.read("out").is_empty());
    }
}
