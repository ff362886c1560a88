//! `files` and `ports` as a person writes them, under each layer and in each command.

use syscomb_tests::*;

const LAYERS: [&str; 3] = ["auto", "interposer", "interposer,landlock"];

fn policy(header: &str, limits: &str) -> String {
    format!(
        r#"{{"version": 2, {header} "states": [{{"id": 0, "syscalls": ["@baseline", "@system-service"], "next": [1]}},
            {{"id": 1, "name": "serve", "probe": {{"symbol": "narrow"}}, "syscalls": ["@baseline", "@system-service"], {limits}}}]}}"#
    )
}

fn limited(limits: &str) -> Service {
    let service = Service::default();
    service.adopt(&policy(r#""scope": "process","#, limits));
    service
}

fn usual() -> Service {
    let service = limited(
        r#""files": {"read": ["@system-files", "SITE/current/"], "write": ["SITE/uploads", "SITE/spool", "SITE/www/css"], "execute": []},
           "ports": {"connect": [DATABASE], "bind": []}"#,
    );
    for (target, link) in [
        ("www", "current"),
        ("../key", "www/link"),
        ("../outside/planted", "uploads/link"),
    ] {
        std::os::unix::fs::symlink(target, service.site.path(link)).unwrap();
    }
    service
}

#[test]
fn the_interposer_and_the_kernel_give_the_same_verdicts() {
    let steps = [
        ("read current/index.html", "ok"),
        ("read outside/../www/css/site.css", "ok"),
        ("read www/link", "EACCES"),
        ("read www/../key", "EACCES"),
        ("read /proc/self/cwd/key", "EACCES"),
        ("read outside/missing", "ENOENT"),
        ("read /dev/zero", "ok"),
        ("list outside", "EACCES"),
        ("write uploads/link", "EACCES"),
        ("write uploads/new", "ok"),
        ("write outside/missing/new", "ENOENT"),
        ("write /dev/null", "ok"),
        ("rename uploads/new>spool/new", "ok"),
        ("rename spool/new>www/css/new", "EXDEV"),
        ("rename key>uploads/key", "EACCES"),
        ("remove www/index.html", "EACCES"),
        ("truncate www/index.html", "EACCES"),
        ("empty www/index.html", "EACCES"),
        ("mkdir outside", "EEXIST"),
        ("mkdir outside/new", "EACCES"),
        ("connect DATABASE", "ok"),
        ("connect OTHER", "EACCES"),
        ("bind 0", "EACCES"),
        ("fastopen OTHER", "EPERM"),
        ("run /bin/true", "EACCES"),
    ];
    let script = steps.map(|(step, _)| step).join(" ");
    let expected = steps
        .map(|(step, answer)| format!("{} {answer}\n", step.split(' ').next().unwrap()))
        .concat();
    for (layers, how) in [
        ("auto", "raw "),
        ("seccomp,landlock", ""),
        ("auto", ""),
        ("interposer", ""),
    ] {
        let service = usual();
        let (outcome, log) =
            service.run_logging(&["--layers", layers], &format!("narrow {how}{script}"));
        outcome.assert_success().assert_stdout(&expected);
        assert!(
            service.site.read("www/index.html") == "old"
                && !service.site.path("outside/planted").exists()
        );
        assert!(service.ports[1].accept().is_err());
        if how.is_empty() && layers != "seccomp,landlock" {
            let denials = steps
                .iter()
                .filter(|(_, answer)| ["EACCES", "EXDEV", "EPERM"].contains(answer))
                .count();
            assert_eq!(
                log.iter()
                    .map(|line| line["count"].as_u64().unwrap())
                    .sum::<u64>(),
                denials as u64,
                "{layers}: {log:#?}"
            );
        }
    }
}

#[test]
fn a_denial_names_the_file_the_state_and_the_caller_and_each_action_works() {
    for layers in LAYERS {
        let service = usual();
        let outcome = service.run(
            &["--layers", layers],
            "narrow read www/link connect OTHER mptcp OTHER",
        );
        outcome.assert_stdout("read EACCES\nconnect EACCES\nmptcp EPROTONOSUPPORT\n");
        for words in [
            "denied openat to read \"SITE/key\" in state \"serve\"",
            "denied connect to port OTHER in",
            "called from ",
        ] {
            outcome.assert_stderr_has(&service.expand(words));
        }
        let (outcome, log) = service.run_logging(
            &["--layers", layers, "--action", "kill"],
            "narrow write outside/new write uploads/after",
        );
        outcome.assert_killed();
        assert!(
            !service.site.path("outside/new").exists()
                && !service.site.path("uploads/after").exists()
        );
        assert_eq!(
            [&log[0]["event"], &log[0]["access"], &log[0]["path"]],
            ["file", "write", &service.site.arg("outside/new")]
        );
    }
}

#[test]
fn without_dispatch_landlock_holds_every_thread_or_says_that_it_cannot() {
    let outcome = usual().run(
        &["--layers", "seccomp,landlock"],
        "threads narrow raw read key",
    );
    let doctor = syscomb().arg("doctor").run().stdout;
    let abi: u32 = doctor
        .split_once("ABI ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    match abi {
        8.. => _ = outcome.assert_success().assert_stdout("read EACCES\n"),
        _ => {
            _ = outcome
                .assert_code(125)
                .assert_stderr_has("only the interposer layer can reach the other threads")
        }
    }
}

/// So each thread is woken, as on a kernel before ABI 8.
#[test]
fn every_thread_is_held_and_none_gets_the_programs_own_ruleset() {
    let service = limited(r#""files": {"write": []}"#);
    let policy = service
        .learning
        .scratch
        .read("learned.json")
        .replace(r#""@system-service""#, r#""@system-service", "@sandbox""#);
    service.adopt(&policy);
    service
        .run(&[], "threads own-ruleset narrow raw each write key")
        .assert_success()
        .assert_stdout(&"write EACCES\n".repeat(6));
    assert_eq!(service.site.read("key"), "old");
    // That ruleset forbids executing.
    let outcome = service.run(
        &["--layers", "interposer,landlock"],
        "threads own-ruleset narrow run /bin/true each exec /bin/true",
    );
    outcome.assert_success().assert_stdout("run EACCES\n");
}

#[test]
fn an_absent_key_is_unlimited_and_moves_between_folders_still_work() {
    for limits in [r#""ports": {"connect": []}"#, r#""files": {"execute": []}"#] {
        let outcome = limited(limits).run(&[], "narrow read key rename key>uploads/key bind 0");
        outcome.assert_stdout("read ok\nrename ok\nbind ok\n");
    }
}

#[test]
fn under_least_privilege_the_interposer_holds_a_state_to_its_own_lists() {
    let service = Service::default();
    let policy = policy(
        r#""mode": "least-privilege","#,
        r#""files": {"read": ["SITE/key"]}"#,
    );
    service.adopt(&policy.replace(r#""next""#, r#""files": {"read": ["SITE/www"]}, "next""#));
    let outcome = service.run(
        &[],
        "read key raw read key read settings narrow read www/index.html read key",
    );
    outcome.assert_stdout("read EACCES\nread ok\nread EACCES\nread EACCES\nread ok\n");
}

#[test]
fn a_missing_path_is_no_error_and_gives_its_parent_nothing() {
    let service = limited(r#""files": {"write": ["SITE/uploads/later", "SITE/logs/new.log"]}"#);
    service
        .command("check learned.json")
        .assert_success()
        .assert_stdout_has("uploads/later");
    for layers in LAYERS {
        let outcome = service.run(
            &["--layers", layers],
            "narrow write logs/new.log write logs/other",
        );
        outcome
            .assert_success()
            .assert_stdout("write EACCES\nwrite EACCES\n")
            .assert_stderr_has("logs/new.log");
    }
    service
        .run(&[], "mkdir uploads/later narrow write uploads/later/a")
        .assert_stdout("mkdir ok\nwrite ok\n");
}

#[test]
fn a_file_that_has_lost_its_rule_is_explained() {
    let service = limited(r#""files": {"read": ["SITE/settings"]}"#);
    let outcome = service.run(
        &["--action", "kill"],
        "narrow write new rename new>settings read settings",
    );
    outcome
        .assert_stdout("write ok\nrename ok\nread EACCES\n")
        .assert_stderr_has("made or replaced later");
}

#[test]
fn bad_input_starts_nothing() {
    for (limits, words) in [
        (r#""files": {"read": ["www"]}"#, "\"www\" is not absolute"),
        (r#""files": {"read": ["~/www"]}"#, "is not absolute"),
        (r#""files": {"read": ["/a\\x00"]}"#, "NUL"),
        (r#""files": {"read": ["@system"]}"#, "no group of files"),
        (r#""files": {"read": null}"#, "null"),
        (r#""files": {"raed": []}"#, "unknown field `raed`"),
        (r#""files": {"list": ["/"]}"#, "\"list\" adds to \"read\""),
        (r#""ports": {"connect": [65536]}"#, "65536 is no port"),
        (r#""ports": {"bind": [-1]}"#, "-1 is no port"),
    ] {
        let service = limited(limits);
        service
            .run(&[], "write ran")
            .assert_code(125)
            .assert_stderr_has(words);
        assert!(!service.site.path("ran").exists());
    }
    let service = Service::default();
    service.adopt(r#"{"states": [{"id": 0, "syscalls": [], "files": {"read": []}}]}"#);
    service
        .run(&[], "write ran")
        .assert_code(125)
        .assert_stderr_has("need \"version\": 2");
}

#[test]
fn sixteen_layers_stack_and_no_more() {
    for (count, status) in [(16, 0), (17, 125)] {
        let state = |id: usize| {
            let mut state = json!({"id": id, "syscalls": ["@baseline", "@system-service"], "ports": {"connect": [id + 1]}});
            state["next"] = json!(Vec::from_iter((id + 1 < count).then_some(id + 1)));
            if id > 0 {
                state["probe"] = json!({"exec": format!("program-{id}")});
            }
            state
        };
        let service = Service::default();
        service.adopt(&json!({"version": 2, "scope": "process", "states": Vec::from_iter((0..count).map(state))}).to_string());
        let outcome = service.run(&[], "write ran");
        outcome.assert_code(status);
        assert_eq!(
            [
                service.site.path("ran").exists(),
                outcome.stderr.contains("Landlock stacks 16")
            ],
            [status == 0, status != 0]
        );
    }
}

#[test]
fn under_a_filter_that_kills_for_landlock_only_a_policy_with_files_asks() {
    let service = usual();
    let under_filter = |options: &[&str]| {
        let mut outer = native(compile("programs/without_landlock.c"));
        outer
            .arg(syscomb_path())
            .args(["run", "--policy"])
            .arg(service.learning.path())
            .args(options)
            .arg("--");
        service.start(&mut outer, "narrow read key")
    };
    under_filter(&[])
        .assert_stdout("read EACCES\n")
        .assert_stderr_has("only the interposer limits files and ports");
    under_filter(&["--layers", "interposer,seccomp,landlock"])
        .assert_code(125)
        .assert_stdout("")
        .assert_stderr_has("SystemCallFilter=");
    service.adopt(&policy("", r#""next": []"#));
    assert_eq!(under_filter(&[]).assert_stdout("read ok\n").stderr, "");
}

#[test]
fn a_static_program_and_a_bare_preload_are_held_too() {
    let service = Service::default();
    service.adopt(r#"{"version": 2, "states": [{"id": 0, "syscalls": ["@system-service"], "files": {"write": ["SITE/uploads"], "execute": []}}]}"#);
    let mut run = enforce(&service.learning.path(), &["--layers", "seccomp,landlock"]);
    run.arg(static_steps())
        .args(["mkdir", "uploads/a", "mkdir", "outside/b"]);
    run.current_dir(service.site.root()).run().assert_success();
    let mut bare = native("env");
    bare.arg(format!("LD_PRELOAD={}", library().display()))
        .arg(format!(
            "SYSCOMB_POLICY={}",
            service.learning.path().display()
        ));
    service
        .start(&mut bare, "raw mkdir uploads/c mkdir outside/d")
        .assert_success();
    assert_eq!(
        ["uploads/a", "outside/b", "uploads/c", "outside/d"]
            .map(|it| service.site.path(it).exists()),
        [true, false, true, false]
    );
}

#[test]
fn each_export_says_what_it_drops_and_systemd_gets_what_it_can_hold() {
    let service = Service::default();
    service.adopt(r#"{"version": 2, "states": [{"id": 0, "syscalls": ["@baseline"],
        "files": {"read": [], "write": ["/srv/50% \"a\""]}, "ports": {"bind": [80], "connect": []}}]}"#);
    let outcome = service.command("export --to systemd learned.json");
    outcome
        .assert_stdout_has("ProtectSystem=strict\n")
        .assert_stdout_has(r#"ReadWritePaths="-/srv/50%% \"a\"""#);
    outcome
        .assert_stdout_has("SocketBindAllow=tcp:80\n")
        .assert_stderr_has("for each state: \"read\", \"connect\"\n");
    for format in ["oci", "kubernetes"] {
        service
            .command(&format!("export --to {format} learned.json"))
            .assert_success()
            .assert_stderr_has("\"read\", \"write\", \"connect\", \"bind\"");
    }
}

#[test]
fn a_merge_that_loses_a_limit_says_so() {
    let service = usual();
    service.learning.scratch.write(
        "other.json",
        policy(r#""scope": "process","#, r#""files": {"read": ["/srv"]}"#),
    );
    service
        .command("merge learned.json other.json -o learned.json")
        .assert_stderr_has("\"write\" is no longer limited");
    assert_eq!(
        [
            service.listed("files", "read"),
            service.listed("files", "write")
        ],
        ["@system-files /srv SITE/current", "null"]
    );
}
