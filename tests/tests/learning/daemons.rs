//! Servers that reload themselves or respawn their helpers, each trained on one request.

use std::net::UdpSocket;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGHUP, SIGKILL};
use syscomb_servers::{processes, programs};
use syscomb_tests::*;

use crate::site::{Site, load, send};

#[test]
fn mosquitto_reloads() {
    let Some(site) = Site::new("mosquitto", "-c mosquitto.conf") else {
        return;
    };
    let config = |allows| {
        format!(
            "listener @PORT@ 127.0.0.1\nallow_anonymous {allows}\nlog_dest file @DIR@/broker.log\n"
        )
    };
    let connect = |code: char| {
        site.ask(b"\x10\x0c\0\x04MQTT\x04\x02\0\x3c\0\0", " \u{2}\0")
            .ends_with(code)
    };
    site.write("mosquitto.conf", &config(true));
    site.learn(|| assert!(connect('\0')))
        .assert_stderr_has("training sent no SIGHUP");
    site.assert_holds("read-files~ signal-others write-files~", |pid| {
        load(|_| assert!(connect('\0')));
        site.write("mosquitto.conf", &config(false));
        site.rotate("broker.log", pid, SIGHUP, || _ = connect('\0'));
        eventually("it refuses strangers", || connect('\u{5}'));
    });
}

#[test]
fn dnsmasq_reloads() {
    let arguments =
        "-k -C /dev/null -p @PORT@ -a 127.0.0.1 -z -R -h -H @DIR@/hosts --pid-file= -8 @DIR@/log";
    let Some(site) = Site::new("dnsmasq", arguments) else {
        return;
    };
    let address_of_a = || {
        let (socket, mut answer) = (UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 512]);
        socket
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        socket
            .send_to(
                b"id\x01\0\0\x01\0\0\0\0\0\0\x01a\0\0\x01\0\x01",
                site.address,
            )
            .unwrap();
        let length = socket.recv(&mut answer).unwrap();
        answer[length - 1]
    };
    site.write("hosts", "10.0.0.1 a\n");
    site.learn(|| assert_eq!(address_of_a(), 1));
    assert_eq!(site.learning.states_allowing("setuid"), ["startup"]);
    let violations = site.run("errno", |pid| {
        load(|_| assert_eq!(address_of_a(), 1));
        site.write("hosts", "10.0.0.2 a\n");
        send(pid, SIGHUP);
        eventually("it has reloaded", || address_of_a() == 2);
    });
    assert_eq!(violations, [] as [Value; 0]);
}

#[test]
fn postgresql_respawns_an_archiver_that_can_execute() {
    if is_root() {
        return runs_elsewhere("root never starts this server");
    }
    let arguments = "-D data -h 127.0.0.1 -p @PORT@ -k @DIR@ -c archive_mode=on -c fsync=off";
    let Some(site) = Site::new("postgres", arguments) else {
        return;
    };
    let client = |name: &str, arguments: &str| {
        let mut command = native(programs::find(name).unwrap());
        programs::isolate(&mut command);
        command
            .args(site.expand(arguments).split('|'))
            .current_dir(site.scratch.root())
            .run()
    };
    client("initdb", "--no-sync|--auth=trust|--username=postgres|data").assert_success();
    site.write(
        "data/postgresql.auto.conf",
        "archive_command = 'touch @DIR@/archived'\n",
    );
    let ask = |statement: &str| {
        client(
            "psql",
            &format!("-h|127.0.0.1|-p|@PORT@|-U|postgres|-XAtc|{statement}"),
        )
    };
    let answers = || eventually("it answers", || ask("SELECT 6 * 7").stdout == "42\n");
    site.learn(answers);
    assert!(!abilities(&report(&site.learning.path())["serving"][0]).contains("run-programs"));

    site.run("errno", |postmaster| {
        answers();
        let is_archiver = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|it| it.contains("archiver"))
        };
        let archiver = || {
            processes::children(postmaster)
                .into_iter()
                .find(is_archiver)
        };
        eventually("there is an archiver", || archiver().is_some());
        let first = archiver().unwrap();
        send(first, SIGKILL);
        // The postmaster waits ten seconds, and then for a client to wake it.
        eventually("there is a new archiver", || {
            ask("SELECT pg_sleep(0.2)").status.success()
                && archiver().is_some_and(|pid| pid != first)
        });
        answers();

        let _ = std::fs::remove_file(site.scratch.path("archived"));
        assert!(
            !ask("COPY (SELECT 1) TO PROGRAM 'touch @DIR@/escaped'")
                .status
                .success()
        );
    });
    // It shuts down only once its last segment is archived.
    assert!(site.scratch.path("archived").exists() && !site.scratch.path("escaped").exists());
}
