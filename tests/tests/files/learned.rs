//! The files and ports that `learn` and `update` choose, and what the kernel then refuses.

use std::fs;

use syscomb_tests::*;

const TRAINING: &str = "read key read settings append logs/access.log threads serve \
    each read www/index.html write uploads/first connect DATABASE";

fn trained() -> Service {
    let service = Service::default();
    service
        .learn(&[], TRAINING)
        .assert_stderr_has(&service.expand("only the start read: SITE/key, SITE/settings"));
    assert!(service.ports[0].accept().is_ok());
    service
}

#[track_caller]
fn assert_all_work(service: &Service, script: &str) {
    let outcome = service.run(&["--action", "kill"], script);
    outcome.assert_success();
    assert!(
        outcome.stdout.lines().all(|line| line.ends_with(" ok")) && outcome.stderr.is_empty(),
        "{outcome}"
    );
}

#[test]
fn the_result_is_a_few_folders_and_ports() {
    let service = trained();
    assert_eq!(service.listed("files", "read"), "@system-files SITE/www");
    assert_eq!(service.listed("files", "write"), "SITE/logs SITE/uploads");
    assert_eq!(
        service.listed("ports", "connect"),
        service.expand("DATABASE")
    );
    assert_eq!(
        [
            service.listed("files", "execute"),
            service.listed("ports", "bind")
        ],
        ["", ""]
    );
    let serving = &report(&service.learning.path())["serving"][0];
    assert_eq!(
        abilities(serving),
        "connect~ read-files~ signal-others write-files~"
    );
    for (ability, place) in [
        ("read-files", "SITE/www"),
        ("write-files", "SITE/uploads"),
        ("connect", "DATABASE"),
    ] {
        assert!(
            serving["abilities"][ability]["detail"]
                .to_string()
                .contains(&service.expand(place)),
            "{serving:#}"
        );
    }
}

#[test]
fn the_kernel_alone_refuses_every_thread() {
    let service = trained();
    for (step, errno) in [
        ("read key", "EACCES"),
        ("read outside/notes", "EACCES"),
        ("read /etc/passwd", "EACCES"),
        ("list outside", "EACCES"),
        ("read uploads/first", "EACCES"),
        ("write www/index.html", "EACCES"),
        ("write www/planted", "EACCES"),
        ("truncate www/index.html", "EPERM"),
        ("empty www/index.html", "EPERM"),
        ("connect OTHER", "EACCES"),
        ("mptcp OTHER", "EPERM"),
        ("fastopen OTHER", "EPERM"),
        ("read www/css/site.css", "ok"),
    ] {
        let line = format!("{} {errno}\n", step.split(' ').next().unwrap());
        service
            .run(&[], &format!("threads serve raw {step} each {step}"))
            .assert_success()
            .assert_stdout(&line.repeat(7));
    }
    assert!(
        service.site.read("www/index.html") == "old" && !service.site.path("www/planted").exists()
    );
    assert!(service.ports[1].accept().is_err());
}

#[test]
fn a_state_that_may_open_to_write_cannot_write_its_own_memory() {
    let service = Service::default();
    service
        .start(&mut native("env"), "memory /proc/self/mem")
        .assert_stdout("memory ok\n");
    service.learn(&[], "serve temporary spool");
    for path in ["/proc/self/mem", "/proc/thread-self/mem"] {
        service
            .run(&[], &format!("threads serve raw each memory {path}"))
            .assert_stdout(&"memory EACCES\n".repeat(6));
    }
    assert!(!abilities(&report(&service.learning.path())["serving"][0]).contains("make-code"));
}

#[test]
fn like_work_needs_no_more_training() {
    let service = Service::default();
    let saving = "write uploads/a.part rename uploads/a.part>uploads/a";
    service.learn(&[], &format!("append logs/access.log serve read www/index.html {saving} lookup localhost temporary spool"));
    service.site.write("www/later/page.html", "new");
    let rotation = "rename logs/access.log>logs/access.log.1 append logs/access.log";
    let others =
        "read www/css/site.css read www/later/page.html list www write uploads/b temporary spool";
    assert_all_work(
        &service,
        &format!(
            "append logs/access.log serve {others} {rotation} {saving} lookup localhost write /dev/null"
        ),
    );
    assert_eq!(
        ["logs/access.log", "uploads/b"].map(|name| service.site.read(name)),
        ["new", "new"]
    );
}

#[test]
fn an_upload_can_be_moved_to_where_it_is_served() {
    let service = Service::default();
    let script = "serve read www/index.html write spool/part rename spool/part>www/upload";
    service.learn(&[], script);
    assert_all_work(&service, &script.replace("upload", "second"));
    assert_eq!(service.site.read("www/second"), "new");
}

#[test]
fn reading_is_never_widened_over_a_secret_or_a_shared_folder() {
    let service = Service::default();
    service.site.write("www/css/.env", "secret");
    service.site.write("page", "served beside the key");
    let script = "read key serve read page read www/index.html read /etc/passwd list SITE";
    let outcome = service.learn(&[], script);
    outcome
        .assert_stderr_has("it holds a file that only the start reads")
        .assert_stderr_has("www/css/.env");
    assert_eq!(
        service.listed("files", "read"),
        "@system-files /etc/passwd SITE/page SITE/www/index.html"
    );
    assert_eq!(service.listed("files", "list"), "SITE");
    assert_all_work(&service, script);
    service
        .run(&[], "serve raw read key read www/css/.env read /etc/group")
        .assert_stdout(&"read EACCES\n".repeat(3));
}

#[test]
fn nor_is_it_for_a_temporary_file_a_library_tree_or_a_key_that_training_made() {
    for (secret, script) in [
        ("spool/.env", "serve temporary spool"),
        (
            "vendor/shop/token",
            "read vendor/shop/token serve read vendor/shop/page read vendor/shop/index.php",
        ),
        (
            "www/token",
            "remove www/token write www/token read www/token serve read www/index.html",
        ),
    ] {
        let service = Service::default();
        [secret, "vendor/shop/page", "vendor/shop/index.php"]
            .iter()
            .for_each(|name| _ = service.site.write(name, ""));
        service.learn(&[], script);
        service
            .run(&[], &format!("serve raw read {secret}"))
            .assert_stdout("read EACCES\n");
    }
}

#[test]
fn a_rule_that_will_not_last_and_a_secret_in_a_log_draw_warnings() {
    let service = Service::default();
    service
        .learn(
            &[],
            "read key serve write new rename new>settings read settings",
        )
        .assert_stderr_has("once that happens again");
    service.run_logging(&[], "serve read key");
    service
        .command("update learned.json log")
        .assert_stdout_has("key may be a secret");
    service
        .learn(&[], "append log serve read www/index.html")
        .assert_stderr_has("such as those that it serves");
}

#[test]
fn a_server_that_reloads_keeps_the_files_that_it_read_unless_strict() {
    let service = Service::default();
    for (options, answer) in [(&[][..], "ok"), (&["--strict"], "EACCES")] {
        service.learn(options, "read settings reloadable serve");
        service
            .run(&[], "serve raw read settings read key")
            .assert_stdout(&format!("read {answer}\nread EACCES\n"));
    }
}

#[test]
fn without_peers_files_are_limited_only_if_none_was_named_or_under_strict() {
    let service = Service::default();
    for (options, training, answer) in [
        (&[][..], "read www/index.html", "ok"),
        (&["--strict"], "read www/index.html", "EACCES"),
        (&[], "narrow", "EACCES"),
    ] {
        service.learn(options, training);
        service
            .run(&[], "raw read /etc/hosts read key")
            .assert_stdout(&format!("read ok\nread {answer}\n"));
    }
}

#[test]
fn a_serving_process_runs_only_the_programs_that_it_ran() {
    let service = Service::default();
    let script = service
        .site
        .write("www/script", "#!/bin/sh\necho >> uploads/ran\n");
    fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    service.learn(&[], "serve run www/script");
    assert_all_work(&service, "serve run www/script");
    assert_eq!(service.site.read("uploads/ran"), "\n\n");
    service
        .run(&[], "serve raw run /bin/true")
        .assert_stdout("run EACCES\n");

    // An interpreter shows in no call, and `log` reports it all the same.
    service.site.write("www/script", "#!/bin/bash\n");
    service
        .run(&[], "serve run www/script")
        .assert_stdout("run EACCES\n")
        .assert_stderr_has("a program's interpreter");
    let (_, log) = service.run_logging(&["--action", "log"], "serve run www/script");
    assert!(
        log.iter()
            .any(|line| line["path"] == "/usr/bin/bash" && line["access"] == "execute"),
        "{log:?}"
    );
}

#[test]
fn a_program_whose_own_filter_forbids_landlock_is_left_unlimited_and_told() {
    let service = Service::default();
    service
        .learn(&[], "forbid-landlock serve read key")
        .assert_stderr_has("own seccomp filter forbids Landlock");
    assert_all_work(&service, "forbid-landlock serve read key");
}

#[test]
fn the_file_that_the_library_reads_for_mlockall_is_learned() {
    let service = Service::default();
    service.learn(&[], "serve lock");
    assert_eq!(
        service.listed("files", "read"),
        "@system-files /proc/self/maps"
    );
}

#[test]
fn named_points_get_files_for_each_thread() {
    let service = Service::default();
    service.learn(
        &["--state", "serve=narrow"],
        "read key serve narrow read www/index.html",
    );
    service
        .run(&[], "narrow raw read www/css/site.css read key")
        .assert_stdout("read ok\nread EACCES\n");
}

#[test]
fn one_update_adds_folders_and_ports_but_not_the_keys_folder() {
    let service = trained();
    service.site.write("page", "");
    let script = "serve read outside/notes read page write spool/caf~ connect OTHER";
    let (outcome, log) = service.run_logging(&["--action", "log"], script);
    outcome.assert_stdout("read ok\nread ok\nwrite ok\nconnect ok\n");
    assert_eq!(
        Vec::from_iter(log.iter().map(|line| &line["event"])),
        ["file", "file", "file", "port"]
    );
    fs::copy(
        service.learning.path(),
        service.learning.scratch.path("old.json"),
    )
    .unwrap();
    service
        .command("update learned.json log --yes")
        .assert_success()
        .assert_stdout_has(&service.expand("+ write SITE/spool"));
    assert_eq!(
        service.listed("files", "read"),
        "@system-files SITE/outside SITE/page SITE/www"
    );
    assert_all_work(&service, script);
    service
        .run(&[], "serve raw read key")
        .assert_stdout("read EACCES\n");
    service
        .command("update learned.json log --yes")
        .assert_stderr_has("already allows");
    service
        .command("diff old.json learned.json")
        .assert_code(1)
        .assert_stdout_has(&service.expand("connect OTHER"));
}

#[test]
fn a_path_that_is_not_utf_8_survives_the_whole_loop() {
    let service = Service::default();
    service.start(
        &mut native("env"),
        "mkdir a~ mkdir b~\\x41 write a~/1 write a~/2 write b~\\x41/1",
    );
    service.learn(&[], "serve read a~/1");
    service
        .run(&[], "serve read b~\\x41/1")
        .assert_stdout("read EACCES\n")
        .assert_stderr_has(r"b\xff");
    service.run_logging(&["--action", "log"], "serve read b~\\x41/1");
    service
        .command("update learned.json log --yes")
        .assert_success();
    service
        .command("merge learned.json learned.json -o learned.json")
        .assert_success();
    service
        .command("check learned.json")
        .assert_stdout("learned.json: ok\n");
    assert_all_work(&service, "serve read a~/2 read b~\\x41/1");
}

#[test]
fn what_is_both_writable_and_trusted_draws_a_warning() {
    let service = Service::default();
    service.site.write("www/app.py", "");
    let outcome = service.learn(&[], "read settings serve read www/app.py write www/cache");
    outcome.assert_stderr_has("www, where there can be code that it loads");
    service
        .command("report learned.json")
        .assert_stdout_has("www, where there can be code that it loads");
    let outcome = service.learn(
        &[],
        &format!(
            "read settings serve write state write {}",
            service.learning.scratch.arg("x")
        ),
    );
    outcome
        .assert_stderr_has("such as its configuration")
        .assert_stderr_has("may write where this policy is");
}

#[test]
fn append_gives_files_to_a_serving_state_that_has_none_and_then_adds_to_them() {
    let service = Service::default();
    service
        .command("merge redis -o learned.json")
        .assert_success();
    assert_eq!(service.listed("files", "read"), "null");
    service
        .learn(&["--append"], "read key serve read www/index.html")
        .assert_stderr_has("is now limited to those of this run");
    service.site.write("page", "");
    service.learn(&["--append"], "serve read outside/notes read page");
    assert_eq!(
        service.listed("files", "read"),
        "@system-files SITE/outside SITE/page SITE/www"
    );
}
