//! The engine and the program see what they would without syscomb.

use std::fs;
use std::io::IoSliceMut;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use nix::sys::socket::{MsgFlags, recvmsg};
use syscomb_tests::*;

use crate::host::Host;

#[test]
fn the_program_finds_itself_started_as_it_would_be_and_the_bundle_is_unchanged() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.install(
        "bin/static",
        &Source::new("programs/identity.c")
            .build(Build::StaticMusl)
            .compile(),
    );
    host.install_dynamic("bin/dynamic", &compile("programs/identity.c"));
    // What an image could say to choose its own policy.
    host.config["process"]["env"] = json!(["PATH=/bin", "SYSCOMB_LAUNCH=0:/bin/steps", "HOME=/"]);
    for program in ["static one again", "dynamic one again"] {
        let natively = host.run("", program);
        host.annotate(".policy=app");
        host.save(program);
        let files = host.bundle_files();
        let hardened = host.runtime("run -b bundle ID").run();
        hardened
            .assert_success()
            .assert_stdout(&natively.assert_success().stdout);
        assert_eq!((&*hardened.stderr, host.bundle_files()), ("", files));
    }
}

#[test]
fn the_program_is_pid_1_with_its_own_limits_and_status() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    let mut limits = Vec::new();
    for annotations in ["", ".policy=app"] {
        let running = host.start(annotations, "steps pid pause");
        running.await_stdout("pid 1\npausing");
        limits.push(fs::read_to_string(format!("/proc/{}/limits", host.pid())).unwrap());
        assert_eq!(
            fs::read_to_string(format!("/proc/{}/comm", host.pid())).unwrap(),
            "steps\n"
        );
        // Without a handler, pid 1 ignores it.
        host.runtime("kill ID TERM").run().assert_success();
        host.stop(running).assert_code(128 + libc::SIGKILL);
        host.run(annotations, "steps unknown")
            .assert_code(99)
            .assert_stderr_has("unknown");
    }
    assert_eq!(limits[0], limits[1]);
}

#[test]
fn a_command_that_cannot_run_says_why() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.install("bin/foreign", &foreign());
    host.install("bin/unloadable", &steps());
    for (command, status, cause) in [
        ("absent", 127, "not found in the container"),
        ("unloadable", 127, "its interpreter"),
        ("/out", 126, "Permission denied"),
        ("foreign", 126, "not an x86-64 program"),
    ] {
        host.run(".policy=app", command)
            .assert_code(status)
            .assert_stderr_has(cause);
    }
    assert_eq!(host.made(), "");
}

#[test]
fn preserved_and_activated_descriptors_keep_their_numbers() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.install(
        "bin/identity",
        &Source::new("programs/identity.c")
            .build(Build::StaticMusl)
            .compile(),
    );
    let open = [".policy=app", ""].map(|annotations| {
        host.annotate(annotations);
        host.save("identity");
        let (runtime, mut shell) = (
            host.runtime("run ID --preserve-fds 2 -b bundle"),
            host.with_folders(native("sh")),
        );
        shell.args([
            "-c",
            r#"LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3</dev/null 4</dev/null 5</dev/null"#,
            "sh",
        ]);
        let outcome = shell
            .arg(runtime.get_program())
            .args(runtime.get_args())
            .run();
        outcome
            .assert_success()
            .assert_stdout_has("open: 5\nopen: 6\nkeys:")
            .stdout
            .clone()
    });
    assert_eq!(open[0], open[1]);
}

#[test]
fn the_terminal_is_the_engines() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    host.config["process"]["terminal"] = json!(true);
    host.annotate(".policy=app");
    host.save("steps serve mkdir a pause");
    let listener = UnixListener::bind(host.scratch.path("bundle/console")).unwrap();
    let _running = host
        .runtime("run -d --console-socket console -b bundle ID")
        .start_with(Stdio::null(), Stdio::null());
    let (stream, mut name, mut room) =
        (listener.accept().unwrap().0, [0; 64], nix::cmsg_space!(i32));
    let mut parts = [IoSliceMut::new(&mut name)];
    let message = recvmsg::<()>(
        stream.as_raw_fd(),
        &mut parts,
        Some(&mut room),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )
    .unwrap();
    assert_eq!(message.cmsgs().unwrap().count(), 1);
    eventually("it has been denied", || !host.log("app").is_empty());
    assert_eq!(
        fs::read_link(format!("/proc/{}/fd/1", host.pid())).unwrap(),
        *"/dev/pts/0"
    );
}

#[test]
fn the_engines_own_hooks_still_find_their_bundle() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    let script = format!(
        r#"cp "$(sed 's/.*"bundle":"\([^"]*\)".*/\1/')/config.json" {}"#,
        host.scratch.arg("seen.json")
    );
    host.config["hooks"] = json!({"poststop": [{"path": "/bin/sh", "args": ["sh", "-c", script], "env": ["PATH=/usr/bin"]}]});
    host.config["x-future"] = json!({"large": u64::MAX});
    host.run(".policy=app", "steps").assert_success();
    let seen = read_json(host.scratch.path("seen.json"));
    assert_eq!(
        [&seen["x-future"], &seen["linux"]],
        [&host.config["x-future"], &host.config["linux"]]
    );
}

#[test]
fn in_a_user_namespace() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    let map = json!([{"containerID": 0, "hostID": 200_000, "size": 65536}]);
    host.config["linux"]["namespaces"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "user"}));
    (
        host.config["linux"]["uidMappings"],
        host.config["linux"]["gidMappings"],
    ) = (map.clone(), map);
    host.run(".policy=app", "steps mkdir a serve mkdir b")
        .assert_success();
    assert_eq!((&*host.made(), host.log("app").len()), ("a", 1));
}

#[test]
fn under_a_rootless_runtime() {
    if is_root() {
        return runs_elsewhere("this needs an ordinary user");
    }
    let (Some(_), Some(host)) = (tool("runc"), Host::without_runtime()) else {
        return;
    };
    let (mut host, own) = (host.with_policy(), fs::metadata("/proc/self").unwrap());
    let map = |id| json!([{"containerID": 0, "hostID": id, "size": 1}]);
    host.config["linux"]["namespaces"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "user"}));
    (
        host.config["linux"]["uidMappings"],
        host.config["linux"]["gidMappings"],
    ) = (map(own.uid()), map(own.gid()));
    host.config["process"]["user"] = json!({"uid": 0, "gid": 0});
    host.annotate(".policy=app");
    host.save("steps mkdir a serve mkdir b");
    host.runtime("run -b bundle ID")
        .env("XDG_RUNTIME_DIR", host.scratch.root())
        .run()
        .assert_success();
    assert_eq!((&*host.made(), host.log("app").len()), ("a", 1));

    host.annotate(".policy=app .exec=deny");
    host.save("steps pause");
    let mut run = host.runtime("run -b bundle ID");
    let running = run.env("XDG_RUNTIME_DIR", host.scratch.root()).start();
    running.await_stdout("pausing");
    let mut exec = host.runtime("exec ID steps mkdir c");
    exec.env_remove("XDG_RUNTIME_DIR").run().assert_code(125);
    host.stop(running);
    assert_eq!(host.made(), "");
}

#[test]
fn starts_and_stops_leave_nothing_behind() {
    let Some(mut host) = Host::new().map(Host::with_policy) else {
        return;
    };
    for _ in 0..100 {
        host.run(".policy=app", "steps serve").assert_success();
    }
    // The real runtime fails before it has a container, and after.
    host.config["process"]["cwd"] = json!("relative");
    host.run(".policy=app", "steps").assert_code(1);
    host.config["process"]["cwd"] = json!("/bin/steps");
    host.run(".policy=app", "steps").assert_code(1);
    host.assert_nothing_is_left();
    assert_eq!(fs::read_dir(host.scratch.path("logs")).unwrap().count(), 0);
    assert!(
        !fs::read_to_string("/proc/self/mountinfo")
            .unwrap()
            .contains(&host.scratch.arg(""))
    );
}
