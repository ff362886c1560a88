//! How `learn` and `trace` stand in for their command.

use libc::{SIGINT, SIGTERM, SIGUSR1};

use crate::{Site, WAITS, text};

const LEARN: &str = "exec env --default-signal syscomb learn --exact -o o";

/// Names the signals that it gets, and ends on SIGTERM. With an argument, it is a daemon.
const LISTENER: &str = r#"
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static void name(int number) {
    if (write(1, number == SIGINT ? "INT\n" : "USR\n", 4) < 0) _exit(1);
}
int main(int count, char **arguments) {
    alarm(60);
    pid_t parent = getpid();
    if (count > 1) {
        if (fork()) return 3;
        setsid();
        while (kill(parent, 0) == 0) usleep(1000);
    }
    signal(SIGINT, name);
    signal(SIGUSR1, name);
    dprintf(1, "%d\n", getpid());
    for (;;) pause();
}"#;

fn with_listener() -> Site {
    let site = Site::new();
    site.write("a.c", LISTENER);
    site.succeeds("cc -Wall -Werror a.c -o bin/listener");
    site
}

#[test]
fn signals_are_passed_on_and_the_status_is_the_commands() {
    let site = with_listener();
    // A daemon's status is that of the process which started it.
    for (command, status) in [("listener", 128 + SIGTERM), ("listener daemon", 3)] {
        for mode in [LEARN, "exec syscomb trace"] {
            let mut running = site.start(&format!("{mode} -- {command}"));
            running.observe_a_call();
            running.send(SIGUSR1);
            assert_eq!(running.line(), "USR");
            running.send(SIGTERM);
            running.ends_with(status);
        }
        site.succeeds("syscomb check o; rm o");
    }
}

#[test]
fn an_interrupt_ends_learning_with_a_policy() {
    let site = Site::new();
    for script in [
        format!("{LEARN} -- {WAITS}"),
        format!("trap '' INT; exec syscomb learn --exact -o o -- {WAITS}"),
        format!("{LEARN} -- sh -c 'sleep 600 & echo $$; wait'"),
    ] {
        let running = site.start(&script);
        running.observe_a_call();
        running.send(SIGINT);
        let report = text(&running.ends_with(0).stderr);
        assert!(!report.contains("still running"), "{report}");
        site.succeeds("syscomb check o; rm o");
    }
}

#[test]
fn a_terminals_interrupt_arrives_once() {
    let site = with_listener();
    for command in ["listener", "listener daemon"] {
        let on_terminal =
            format!("stty -echo; exec env --default-signal syscomb trace -- {command}");
        let mut running = site.start(&format!("exec script -qec '{on_terminal}' /dev/null"));
        running.observe_a_call();
        running.type_in("\x03");
        assert_eq!(running.line(), "INT");
        // Passed on after any second SIGINT would have been.
        let status = format!("/proc/{}/status", running.command);
        let syscomb = site.succeeds(&format!("grep PPid {status} | cut -f2"));
        site.succeeds(&format!("kill -USR1 {syscomb}"));
        assert_eq!(running.line(), "USR");
        site.succeeds(&format!("kill {syscomb}"));
        running.ends_with(if command == "listener" {
            128 + SIGTERM
        } else {
            3
        });
    }
}

#[test]
fn the_duration_ends_a_stopped_command_gracefully() {
    let site = Site::new();
    let command = r#"sh -c 'trap "echo bye; read line; exit 9" TERM; echo $$; kill -STOP $$'"#;
    let mut running = site.start(&format!("{LEARN} --duration 1.5 -- {command}"));
    assert_eq!(running.line(), "bye");
    running.observe_a_call();
    running.finish(0);
    assert!(site.read("o").contains("\"read\""));
}

#[test]
fn a_command_that_ignores_sigterm_is_killed_with_its_children() {
    let site = Site::new();
    let command = "sh -c 'sleep 600 & echo $$; wait'";
    let running = site.start(&format!(
        "trap '' TERM; exec syscomb learn --exact -o o --duration 0.1 -- {command}"
    ));
    running.observe_a_call();
    assert!(text(&running.ends_with(0).stderr).contains("sending SIGKILL"));
    assert!(site.has("o"));
}
