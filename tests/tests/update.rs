//! The loop on real servers: learn on little, meet more in log mode, update once, and survive.
#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;

use syscomb_tests::*;

fn learning(scratch: &Scratch, strategy: &str, states: &[&str]) -> (Command, PathBuf) {
    let policy = scratch.path("policy.json");
    let mut learn = syscomb();
    learn.args(["learn", "--exact", "--strategy", strategy, "-o"]);
    learn.arg(&policy).args(states).arg("--");
    (learn, policy)
}

/// `serve` starts the server through a launcher and does all that training missed. Returns what
/// `update` showed.
fn log_update_and_enforce(policy: &Path, serve: impl Fn(&mut Command) -> Outcome) -> Outcome {
    let log = policy.with_extension("log");
    let options = ["--action", "log", "--log", log.to_str().unwrap()];
    serve(&mut enforce(policy, &options));
    assert!(!json_lines(&log).is_empty(), "training missed nothing");

    let update = || {
        syscomb()
            .arg("update")
            .arg(policy)
            .arg(&log)
            .arg("--yes")
            .run()
    };
    let shown = update();
    shown.assert_success().assert_stderr_has("wrote");
    update()
        .assert_success()
        .assert_stderr_has("already allows");
    syscomb().arg("check").arg(policy).run().assert_success();

    let outcome = serve(&mut enforce(policy, &["--action", "kill"]));
    assert!(!outcome.stderr.contains("denied"), "{outcome}\n{shown}");
    shown
}

fn redis_meets_info_and_bgsave(strategy: &str, states: &[&str]) -> Option<Value> {
    let redis = Redis::new()?;
    let (mut learn, policy) = learning(&redis.scratch, strategy, states);
    redis.serve(&mut learn, |_| redis.load(100));
    let shown = log_update_and_enforce(&policy, |launcher| {
        redis.serve(launcher, |_| {
            redis.load(100);
            assert!(redis.command("INFO").contains("redis_version"));
            redis.save_in_background();
            redis.load(10);
        })
    });
    shown.assert_stdout_has("clone [sensitive]");
    Some(read_json(policy))
}

fn nginx_meets_a_404_rotation_and_a_reload(strategy: &str, states: &[&str]) -> Option<Value> {
    let nginx = Nginx::new("off")?;
    let get = |path| nginx.request("GET", path).0;
    let (mut learn, policy) = learning(&nginx.scratch, strategy, states);
    nginx.serve(&mut learn, || {
        (0..20).for_each(|_| assert_eq!(get("/"), 200))
    });
    log_update_and_enforce(&policy, |launcher| {
        nginx.serve(launcher, || {
            nginx.load(60);
            assert_eq!(get("/missing"), 404);
            nginx.rotate_log();
            nginx.load(60);
            nginx.reload();
            nginx.load(60);
        })
    });
    Some(read_json(policy))
}

#[test]
fn redis_survives_after_one_update() {
    let states = [
        "--state=listen=aeMain",
        "--state=serve=acceptTcpHandler",
        "--state=cleanup=prepareForShutdown",
    ];
    for strategy in STRATEGIES {
        if let Some(policy) = redis_meets_info_and_bgsave(strategy, &states) {
            let serve = state_syscalls(&policy, "serve");
            assert!(
                serve.contains("clone") && !serve.contains("bind"),
                "{serve:?}"
            );
        }
    }
}

#[test]
fn nginx_survives_after_one_update() {
    let states = [
        "--state=listen=ngx_master_process_cycle",
        "--state=serve=ngx_event_accept",
        "--state=cleanup=ngx_delete_pidfile",
    ];
    for strategy in STRATEGIES {
        if let Some(policy) = nginx_meets_a_404_rotation_and_a_reload(strategy, &states) {
            let serve = state_syscalls(&policy, "serve");
            assert!(
                !serve.contains("clone") && !serve.contains("bind"),
                "{serve:?}"
            );
        }
    }
}
