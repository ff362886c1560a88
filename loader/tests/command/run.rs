//! What the first program gets.

use std::os::unix::fs::MetadataExt;

use crate::Site;

const RUN: &str = "syscomb run --policy p.json";

/// Prints what it inherited, without disturbing it as a shell would.
const INHERITANCE: &str = r#"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
int main(int count, char **arguments) {
    sigset_t blocked, pending;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("%d: ignored %d, blocked %d, pending %d, open %d\n", number,
               action.sa_handler == SIG_IGN, sigismember(&blocked, number),
               sigismember(&pending, number), fcntl(number - 1, F_GETFD) >= 0);
    }
    for (int index = 0; index < count; index++) puts(arguments[index]);
}"#;

#[test]
fn signals_descriptors_and_arguments_are_the_callers() {
    let site = Site::new();
    site.write("a.c", INHERITANCE);
    site.succeeds("cc -Wall -Werror a.c -o bin/inheritance");
    for caller in [
        "exec env",
        "exec 0<&- 2>&- 7<p.json env --ignore-signal=PIPE,CHLD,INT --block-signal=USR1,TERM",
        "exec env --block-signal=CHLD",
    ] {
        let native = site.succeeds(&format!("{caller} inheritance '' --json"));
        let run = site.succeeds(&format!("{caller} {RUN} -- inheritance '' --json"));
        assert_eq!(run, native, "{caller}");
        // With the stand-in library, nothing is traced.
        let traced = site.exits(
            &format!("{caller} syscomb trace -- inheritance '' --json"),
            125,
            "",
        );
        assert_eq!(traced, native, "{caller}");
    }
}

#[test]
fn the_command_keeps_the_pid_and_gives_the_status() {
    let site = Site::new();
    let pids = site.exits(
        &format!("echo $$; exec {RUN} -- sh -c 'echo $$; exit 7'"),
        7,
        "",
    );
    let (ours, theirs) = pids.split_once('\n').unwrap();
    assert_eq!(ours, theirs.trim());
}

#[test]
fn no_new_privs_comes_with_the_seccomp_layer() {
    let site = Site::new();
    let flag = |prefix: &str| site.succeeds(&format!("{prefix} grep NoNewPrivs /proc/self/status"));
    assert_eq!(flag(&format!("{RUN} --")), "NoNewPrivs:\t1\n");
    assert_eq!(flag(&format!("{RUN} --action log --")), flag(""));
    assert_eq!(flag(&format!("{RUN} --layers interposer --")), flag(""));
}

#[test]
fn programs_are_found_as_env_finds_them() {
    let site = Site::new();
    site.succeeds(
        r#"mkdir first bin/directory; touch first/plain first/unmarked
           echo 'echo "$0 $1"' > bin/plain
           printf '#!/no/such\n' > bin/orphan
           printf '#!/bin/sh\r\n' > bin/crlf
           printf '#!bin/loop\n' > bin/loop
           printf '#!/bin/echo one\n' > bin/inner
           printf '#!bin/inner two\n' > bin/outer
           chmod +x bin/{plain,orphan,crlf,loop,inner,outer}"#,
    );
    for name in [
        "plain",
        "outer",
        "unmarked",
        "directory",
        "orphan",
        "crlf",
        "loop",
        "absent",
        "''",
        "p.json/x",
    ] {
        let outcome = |prefix: &str| {
            let output = site
                .shell(&format!("PATH=first:$PATH {prefix} {name} x"))
                .output()
                .unwrap();
            (output.status.code(), output.stdout)
        };
        assert_eq!(outcome(&format!("{RUN} --")), outcome("env"), "{name}");
    }
    site.exits(
        &format!("{RUN} -- crlf"),
        127,
        r#"its interpreter "/bin/sh\r""#,
    );
}

#[test]
fn a_32_bit_program_is_refused() {
    let site = Site::new();
    site.succeeds("echo 'void _start(void) {}' | cc -m32 -static -nostdlib -xc - -o old");
    site.exits(&format!("{RUN} -- ./old"), 125, "not an x86-64 program");
}

#[test]
#[ignore = "needs root, and a build directory that honours setuid"]
fn setuid_keeps_the_core_out_only_without_no_new_privs() {
    let site = Site::new();
    assert_eq!(site.0.path().metadata().unwrap().uid(), 0);
    site.succeeds("cp /usr/bin/id id; chown 65534 id; chmod u+s id");
    assert_eq!(site.succeeds("./id -u"), "65534\n");
    assert_eq!(
        site.exits(&format!("{RUN} -- ./id -u"), 0, "gains no privilege"),
        "0\n"
    );
    assert_eq!(
        site.exits(
            &format!("{RUN} --layers interposer -- ./id"),
            125,
            "is setuid"
        ),
        ""
    );
}
