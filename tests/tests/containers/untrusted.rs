//! What root in a container can do to the host through syscomb.

use std::fs;

use syscomb_tests::*;

use crate::host::Host;

fn with_root_and_a_shell() -> Option<Host> {
    let mut host = Host::new()?.with_policy();
    host.install("bin/sh", &source_path("../servers/bin/busybox"));
    let held = docker_capabilities();
    host.config["process"]["user"] = json!({"uid": 0, "gid": 0});
    host.config["process"]["capabilities"] =
        json!({"bounding": held, "permitted": held, "effective": held});
    Some(host)
}

#[test]
fn it_holds_no_file_of_the_hosts_and_sees_no_process() {
    let Some(mut host) = with_root_and_a_shell() else {
        return;
    };
    // They are hidden from a listing, but not from whoever knows their numbers.
    let script = "cd /proc/1/fd; for file in 1020 1021 1022 1023; do readlink $file; echo x >> $file && echo wrote; done; echo /proc/[0-9]*";
    host.scratch.write("bundle/rootfs/script", script);
    let names = [
        "syscomb-config",
        "syscomb-events",
        "libsyscomb.so",
        "syscomb-launcher",
    ];
    let links = names
        .map(|name| format!("/memfd:{name} (deleted)\n"))
        .concat();
    host.run(".policy=app", "sh /script")
        .assert_stdout(&format!("{links}/proc/1\n"));
}

#[test]
fn a_volume_that_has_the_policies_and_logs_cannot_be_used_to_write_them() {
    let Some(mut host) = with_root_and_a_shell() else {
        return;
    };
    host.config["mounts"][3]["source"] = json!(host.scratch.root());
    host.run(
        ".policy=app",
        "steps mkdir policies/a mkdir logs/b mkdir out/c",
    )
    .assert_success();
    assert_eq!(
        ["policies/a", "logs/b", "out/c"].map(|it| host.scratch.path(it).exists()),
        [false, false, true]
    );
}

#[test]
fn nor_can_their_folder_be_made_or_moved_away() {
    let Some(mut host) = with_root_and_a_shell() else {
        return;
    };
    host.annotate(".policy=redis .action=log");
    host.scratch.write(
        "bundle/rootfs/script",
        "mv a x; mv a/b a/x; mkdir -p a/b/c; echo > a/b/c/redis.json; echo > a/b/other",
    );
    host.save("sh /script");
    let mut run = host.runtime("run -b bundle ID");
    run.env("SYSCOMB_POLICY_DIR", host.scratch.path("out/a/b/c"));
    run.run().assert_success();
    let made = ["x", "a/x", "a/b/c/redis.json", "a/b/other"];
    let made = made.map(|it| host.scratch.path("out").join(it).exists());
    assert_eq!(made, [false, false, false, true]);
}

#[test]
fn a_lock_on_the_log_holds_nothing_up() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.scratch.write("logs/app.jsonl", "");
    let log = fs::File::open(host.scratch.path("logs/app.jsonl")).unwrap();
    log.lock().unwrap();
    host.run(".policy=app", "steps serve mkdir a")
        .assert_success();
    assert_eq!((&*host.made(), host.log("app").len()), ("", 1));
}

#[test]
fn the_collector_sees_only_the_containers_files_and_opens_no_device() {
    let Some(mut host) = with_root_and_a_shell() else {
        return;
    };
    let running = host.start(".policy=app", "steps pause");
    running.await_stdout("pausing");
    let read = |pid: u32, name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
    let collector = host
        .monitors()
        .into_iter()
        .find(|&pid| read(pid, "comm") == "syscomb-collect\n")
        .unwrap();
    let root = std::path::PathBuf::from(format!("/proc/{collector}/root"));
    assert!(root.join("bin/steps").exists() && !root.join("etc/passwd").exists());
    assert_eq!(
        fs::File::open(root.join("dev/null"))
            .unwrap_err()
            .raw_os_error(),
        Some(libc::EACCES)
    );
    assert_eq!(
        fs::create_dir(root.join("out/a"))
            .unwrap_err()
            .raw_os_error(),
        Some(libc::EROFS)
    );
    assert!(read(collector, "status").contains("CapPrm:\t0000000000000004"));
    let open = fs::read_dir(format!("/proc/{collector}/fd"))
        .unwrap()
        .map(|it| it.unwrap().path());
    assert_eq!(
        Vec::from_iter(open.filter(|it| it.is_dir())),
        [] as [std::path::PathBuf; 0]
    );
    host.stop(running);
}

#[test]
fn a_flood_of_reports_ends_at_the_quota_and_a_full_log_is_rotated() {
    let Some(mut host) = Host::new() else { return };
    host.install(
        "bin/flood",
        &Source::new("programs/flood.c")
            .build(Build::StaticMusl)
            .compile(),
    );
    let policy = r#"{"version": 2, "states": [{"id": 0, "syscalls": ["@system-service"], "files": {"write": []}}]}"#;
    host.scratch.write("policies/app.json", policy);
    host.scratch
        .write("logs/app.jsonl", "\n".repeat((16 << 20) - 10));
    host.run(".policy=app", "flood paths").assert_success();
    let size = |name| fs::metadata(host.scratch.path(name)).unwrap().len();
    assert!(
        size("logs/app.jsonl.1") < 17 << 20
            && ((1 << 20)..(3 << 20)).contains(&size("logs/app.jsonl"))
    );
    assert!(
        host.log("app").pop().unwrap()["text"]
            .as_str()
            .unwrap()
            .contains("used up its 2 MiB")
    );
    assert_eq!(host.made(), "");
}

#[test]
fn noise_in_the_shared_memory_is_bad_input() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.install(
        "bin/flood",
        &Source::new("programs/flood.c")
            .build(Build::StaticMusl)
            .compile(),
    );
    for action in ["errno", "learn"] {
        host.run(&format!(".policy=app .action={action}"), "flood noise")
            .assert_stdout("written\n");
        assert!(
            !host
                .log("app")
                .iter()
                .any(|line| line.to_string().contains("ended early")),
            "{:?}",
            host.log("app")
        );
        host.assert_nothing_is_left();
    }
}
