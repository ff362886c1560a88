//! `learn --auto` on real servers, with no point named.
#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use syscomb_tests::*;

/// Under each strategy: `serve` runs the server through the command that it is given.
fn learn_then_kill(serve: impl Fn(&mut Command) -> Outcome, inspect: impl Fn(&Learning)) {
    for strategy in STRATEGIES {
        for _ in 0..if full_length() { 10 } else { 1 } {
            let learning = Learning::new();
            let training = serve(&mut learning.learn(&["--auto", "--strategy", strategy]));
            assert!(learning.names().len() >= 3, "{training}");
            assert_eq!(learning.states_allowing("bind"), ["startup"], "{training}");
            for _ in 0..2 {
                let outcome = serve(&mut learning.replay());
                assert!(!outcome.stderr.contains("syscomb"), "{outcome}");
            }
            inspect(&learning);
        }
    }
}

#[test]
fn redis() {
    let Some(redis) = Redis::new() else { return };
    let serve = |launcher: &mut Command| redis.serve(launcher, |_| redis.load(200));
    learn_then_kill(serve, |learning| {
        let mut traced = native("env");
        for (name, value) in [
            ("LD_PRELOAD", library()),
            ("SYSCOMB_POLICY", learning.path()),
            ("SYSCOMB_TRACE", learning.scratch.path("trace")),
        ] {
            traced.arg(format!("{name}={}", value.display()));
        }
        let mut threads = Vec::new();
        redis.serve(&mut traced, |pid| {
            redis.load(200);
            threads = threads_of(pid);
        });
        let trace = learning.scratch.read("trace");
        let last: BTreeMap<_, _> = traced_calls(&trace)
            .map(|(tid, state, _)| (tid, state))
            .collect();
        assert!(threads.len() >= 4, "{threads:?}");
        for tid in threads {
            let state = last[&tid];
            assert!(state == "serve" || state.starts_with("thread-"), "{last:?}");
        }
    });
}

fn nginx(daemon: &'static str, reloads: bool) {
    let Some(nginx) = Nginx::new(daemon) else {
        return;
    };
    let visit = || {
        nginx.load(100);
        if reloads {
            nginx.reload();
            nginx.load(100);
        }
    };
    let serve = |launcher: &mut Command| nginx.serve(launcher, visit);
    learn_then_kill(serve, |learning| {
        assert!(learning.calls("serve").contains("accept4"));
        for call in ["clone", "listen", "socketpair"] {
            let states = learning.states_allowing(call);
            assert!(!states.is_empty() && !states.contains(&"serve".into()));
        }
    });
}

#[test]
fn nginx_in_the_foreground() {
    nginx("off", false);
}

#[test]
fn nginx_as_a_daemon_with_a_reload() {
    nginx("on", true);
}

/// The launcher's own process under `run`, and its child under `learn`.
fn process_of(program: &Path, launcher: u32) -> u32 {
    let children = fs::read_to_string(format!("/proc/{launcher}/task/{launcher}/children"));
    let children = children.unwrap_or_default();
    let file = fs::canonicalize(program).unwrap();
    let runs_it = |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|to| to == file);
    let mut pids = children.split_whitespace().flat_map(str::parse);
    pids.find(runs_it).unwrap_or(launcher)
}

/// The server takes its port as its last argument, says `Serving`, and ends well on SIGTERM.
/// Between requests it has at most `lasting_threads`.
fn http_server(program: &str, arguments: &[&dyn AsRef<OsStr>], lasting_threads: usize) {
    let Some(program) = tool(program) else { return };
    let site = Scratch::new();
    site.write("index.html", "It works\n");
    let serve = |launcher: &mut Command| {
        let address = free_address();
        launcher.arg(&program).args(arguments);
        launcher.arg(address.port().to_string());
        let running = launcher.current_dir(site.root()).start();
        running.await_stdout("Serving");
        for _ in 0..50 {
            assert_eq!(http(address, "GET", "/"), (200, "It works\n".to_owned()));
        }
        // A signal in the middle of a request takes a path that training may not have seen.
        let server = process_of(&program, running.pid());
        eventually("the server is idle", || {
            running.has_exited() || threads_of(server).len() <= lasting_threads && is_idle(server)
        });
        running.signal(libc::SIGTERM);
        let outcome = running.finish();
        outcome.assert_success();
        outcome
    };
    learn_then_kill(serve, |learning| {
        assert_eq!(learning.states_listing("accept4"), ["serve"]);
        assert!(learning.names().last().unwrap().starts_with("thread-"));
    });
}

#[test]
fn python() {
    // Not SIGINT, which is ignored where the tests run as a background job.
    let script = "import runpy, signal; signal.signal(signal.SIGTERM, signal.default_int_handler); \
                  runpy.run_module('http.server', run_name='__main__')";
    http_server("python3", &[&"-Buc", &script, &"--bind", &"127.0.0.1"], 1);
}

#[test]
fn node() {
    let script = source_path("runtimes/http.js");
    http_server("node", &[&"--expose-gc", &script], usize::MAX);
}
