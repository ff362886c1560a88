//! The main job: learn the distribution's nginx under load, then enforce that.
#![forbid(unsafe_code)]

use std::path::PathBuf;

use syscomb_tests::*;

const REQUESTS: usize = 300;

fn learn(site: &Nginx, strategy: &str) -> PathBuf {
    let policy = site.scratch.path("nginx.json");
    let mut learn = syscomb();
    learn
        .args(["learn", "--exact", "--strategy", strategy, "-o"])
        .arg(&policy);
    learn.args(["--state", "listen=ngx_master_process_cycle"]);
    learn.args(["--state", "serve=ngx_event_accept"]);
    learn.args(["--state", "cleanup=ngx_delete_pidfile", "--"]);
    site.serve(&mut learn, || site.load(REQUESTS));
    policy
}

fn learn_then_serve_under_kill(daemon: &'static str, strategy: &str, layers: &[&str]) {
    let Some(site) = Nginx::new(daemon) else {
        return;
    };
    let policy = learn(&site, strategy);

    let learned = read_json(&policy);
    assert!(state_syscalls(&learned, "startup").contains("bind"));
    assert!(state_syscalls(&learned, "listen").contains("clone"));
    assert!(state_syscalls(&learned, "cleanup").contains("unlink"));
    let serve = state_syscalls(&learned, "serve");
    assert!(serve.contains("accept4") && serve.len() <= 25, "{serve:?}");
    for dangerous in ["bind", "execve", "mprotect", "clone"] {
        assert!(!serve.contains(dangerous), "{serve:?}");
    }

    for layers in layers {
        let mut run = enforce(&policy, &["--action", "kill", "--layers", layers]);
        let outcome = site.serve(&mut run, || site.load(REQUESTS));
        assert!(!outcome.stderr.contains("denied"), "{outcome}");
    }
}

#[test]
fn in_the_foreground() {
    learn_then_serve_under_kill("off", "seccomp", &LAYERS);
}

#[test]
fn as_a_daemon() {
    learn_then_serve_under_kill("on", "seccomp", &["auto"]);
}

#[test]
fn under_least_privilege() {
    learn_then_serve_under_kill("off", "least-privilege", &["auto"]);
}

#[test]
fn natively_mkcol_makes_a_directory() {
    let Some(site) = Nginx::new("on") else { return };
    site.serve(&mut native("env"), || {
        site.load(REQUESTS);
        assert_eq!(site.request("MKCOL", "/uploads/new/").0, 201);
    });
    assert!(site.scratch.path("html/uploads/new").exists());
}

#[test]
fn a_worker_is_denied_what_only_the_start_needed() {
    let Some(site) = Nginx::new("off") else {
        return;
    };
    let policy = learn(&site, "seccomp");
    assert!(state_syscalls(&read_json(&policy), "startup").contains("mkdir"));

    let outcome = site.serve(&mut enforce(&policy, &[]), || {
        assert!(site.request("MKCOL", "/uploads/new/").0 >= 400);
        site.load(REQUESTS);
    });
    assert!(!site.scratch.path("html/uploads/new").exists());
    outcome
        .assert_stderr_has("mkdir")
        .assert_stderr_has("serve");
}

#[test]
fn the_slow_path_does_not_grow_with_the_request_count() {
    let Some(site) = Nginx::new("off") else {
        return;
    };
    let policy = learn(&site, "seccomp");
    let [few, many] = [REQUESTS, 10 * REQUESTS].map(|requests| {
        let stats = site.scratch.path(&format!("stats-{requests}"));
        let mut run = enforce(&policy, &["--action", "kill"]);
        site.serve(run.env("SYSCOMB_STATS", &stats), || site.load(requests));
        read_stats(stats)
    });
    assert_eq!(many.processes, 3, "a master and two workers");
    assert!(many.sites_detoured + many.sites_call_rax > 0, "{many:?}");
    // A worker that got no request in the short run meets its sites only in the long one.
    let first_meetings = 30;
    assert!(
        many.slow_path_calls <= few.slow_path_calls + first_meetings,
        "{few:?}, then {many:?}"
    );
}
