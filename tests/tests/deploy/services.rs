//! Debian's own units with the drop-ins: learn, enforce, log, update, enforce.

use std::fs;
use std::net::TcpStream;

use syscomb_tests::*;

use crate::manager::Manager;
use crate::{ITS_EFFECT, UNTRAINED};

macro_rules! drop_ins {
    ($unit:literal) => {
        drop_ins!($unit: "50-syscomb", "60-learn", "60-log")
    };
    ($unit:literal: $($name:literal),*) => {
        [$(include_str!(concat!("../../../deploy/systemd/", $unit, "/", $name, ".conf"))),*]
    };
}

fn adopt_policy(manager: &Manager, name: &str) {
    let learned = format!("var/lib/syscomb-{name}/{name}.json");
    let policy = read_json(manager.image.path(&learned));
    assert!(!state_syscalls(&policy, "serve").is_empty(), "{policy}");
    (manager.image).write(&format!("etc/syscomb/{name}.json"), policy.to_string());
}

fn update_policy(manager: &Manager, name: &str) {
    let log = format!("/var/log/syscomb-{name}/violations.jsonl");
    manager.sh(&format!(
        "syscomb update /etc/syscomb/{name}.json {log} --yes"
    ));
}

fn assert_journal_has_denial(manager: &Manager) {
    let journal = manager.journal();
    assert!(
        journal
            .lines()
            .any(|line| line.contains("denied mkdir") && line.contains("in state \"serve\"")),
        "{journal}"
    );
    assert!(!journal.contains("SIGKILL"), "{journal}");
}

#[test]
fn a_hardened_notify_service() {
    let [enforce, learn, log] = drop_ins!("redis-server");
    let settings = "bind 127.0.0.1\ndir /var/lib/redis\npidfile /run/redis/redis-server.pid\n";
    let files = [("etc/redis/redis.conf", settings)];
    let Some(manager) = Manager::boot("redis-server", &files) else {
        return;
    };
    let effect = manager.image.path(ITS_EFFECT);

    manager.start(enforce, learn);
    assert_eq!(manager.sh("redis-cli set key kept"), "OK\n");
    manager.stop();
    adopt_policy(&manager, "redis");

    manager.start(enforce, "");
    let main = format!("process_id:{}\r", manager.property("MainPID"));
    assert!(manager.sh("redis-cli info server").contains(&main));
    manager.try_sh(UNTRAINED);
    assert!(!effect.exists());
    manager.stop();
    assert_journal_has_denial(&manager);

    manager.start(enforce, log);
    manager.sh(UNTRAINED);
    manager.stop();
    fs::remove_dir_all(&effect).unwrap();
    update_policy(&manager, "redis");

    manager.start(enforce, "");
    manager.sh("systemctl restart redis-server");
    assert_eq!(manager.sh("redis-cli get key"), "kept\n");
    manager.try_sh(UNTRAINED);
    assert!(effect.exists(), "{}", manager.journal());
}

#[test]
fn a_forking_service() {
    let [enforce, learn, log] = drop_ins!("nginx");
    let address = free_address();
    let site = |text: &str| {
        format!(
            "user root; pid /run/nginx.pid; events {{}} http {{ server {{ listen {address}; \
             root /srv; dav_methods MKCOL; location = / {{ return 200 {text}; }} }} }}"
        )
    };
    let first = site("first");
    let files = [
        ("etc/nginx/nginx.conf", first.as_str()),
        ("var/log/nginx/error.log", ""),
        ("var/lib/nginx/.keep", ""),
        ("srv/.keep", ""),
    ];
    let Some(manager) = Manager::boot("nginx", &files) else {
        return;
    };
    let reload = |text: &str| {
        let workers = || {
            let master = fs::read_to_string(manager.inside("run/nginx.pid")).ok()?;
            let children = format!("proc/{0}/task/{0}/children", master.trim());
            fs::read_to_string(manager.inside(&children)).ok()
        };
        eventually("nginx has a worker", || {
            workers().is_some_and(|pids| !pids.is_empty())
        });
        let old = workers().unwrap();
        manager.image.write("etc/nginx/nginx.conf", site(text));
        manager.sh("systemctl reload nginx");
        eventually("the worker is replaced", || {
            workers().is_some_and(|new| new != old && new.split_whitespace().count() == 1)
        });
        assert_eq!(http(address, "GET", "/").1, text);
    };
    let makes = |name: &str| {
        http(address, "MKCOL", &format!("/{name}/"));
        manager.image.path("srv").join(name).exists()
    };

    manager.start(enforce, learn);
    eventually("nginx listens", || TcpStream::connect(address).is_ok());
    reload("learning");
    manager.stop();
    adopt_policy(&manager, "nginx");

    manager.start(enforce, "");
    reload("enforcing");
    let master = fs::read_to_string(manager.inside("run/nginx.pid")).unwrap();
    assert_eq!(manager.property("MainPID"), master.trim());
    assert!(!makes("denied"));
    manager.stop();
    assert_journal_has_denial(&manager);

    manager.start(enforce, log);
    // What logrotate's `copytruncate` does.
    manager
        .image
        .write("var/log/syscomb-nginx/violations.jsonl", "");
    assert!(makes("logged"));
    manager.stop();
    update_policy(&manager, "nginx");

    manager.start(enforce, "");
    manager.sh("systemctl restart nginx");
    assert!(makes("allowed"), "{}", manager.journal());
}
