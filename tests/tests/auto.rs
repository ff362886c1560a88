//! `learn --auto` on small programs: which points it chooses, and that the result replays.
#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use syscomb_policy::syscalls;
use syscomb_tests::*;

/// For `steps`, with `NAME()` standing for that syscall. Sockets need not work to leave a mark.
fn expand(script: &str) -> String {
    let word = |word: &str| match word.strip_suffix("()") {
        Some(name) => format!("call {}", syscalls::number(name).unwrap()),
        None => word.replace("STEPS", steps().to_str().unwrap()),
    };
    Vec::from_iter(script.split_whitespace().map(word)).join(" ")
}

/// Learns under each strategy and replays under `kill`. Returns the least-privilege run.
#[track_caller]
fn learn(options: &[&str], program: &Path, script: &str) -> (Learning, Trial) {
    let [_, last] = STRATEGIES.map(|strategy| {
        let learning = Learning::new();
        let options = [&["--auto", "--strategy", strategy], options].concat();
        let trial = Trial::of(learning.learn(&options).arg(program), &expand(script));
        trial.assert_success();
        let replay = Trial::of(learning.replay().arg(program), &expand(script));
        replay.assert_success().assert_stdout(&trial.stdout);
        assert!(!replay.stderr.contains("denied"), "{}", *replay);
        (learning, trial)
    });
    last
}

#[track_caller]
fn phases(script: &str, points: &str) -> (Learning, Trial) {
    let (learning, trial) = learn(&[], &steps(), script);
    assert_eq!(learning.points(), points, "{}", *trial);
    (learning, trial)
}

#[test]
fn a_blocking_server_gets_listen_and_whichever_accept_it_uses() {
    for accept in ["accept", "accept4"] {
        let script = format!("bind() listen() mkdir a {accept}() symlink b {accept}()");
        let (learning, trial) = phases(&script, &format!("syscall:listen syscall:{accept}"));
        assert_eq!(learning.names(), ["startup", "listen", "serve"]);
        assert_eq!(learning.states_allowing("bind"), ["startup"]);
        assert_eq!(learning.states_listing("mkdir"), ["listen"]);
        trial.assert_stderr_has(&format!("chose syscall:{accept} for state \"serve\": "));

        let late = expand(&format!("bind() listen() mkdir a {accept}() mkdir b"));
        let replay = Trial::of(learning.replay().arg(steps()), &late);
        replay.assert_made("a").assert_killed();
    }
}

#[test]
fn an_event_loop_is_one_state_even_for_a_worker_that_never_accepts() {
    let script = "bind() listen() fork [ epoll_wait() accept4() recvfrom() epoll_wait() ] \
                  rt_sigtimedwait()";
    let points = "syscall:listen syscall:rt_sigtimedwait syscall:epoll_wait";
    let (learning, _) = phases(script, points);
    assert_eq!(learning.states_allowing("clone"), ["startup", "listen"]);
    let idle = expand("bind() listen() epoll_wait() recvfrom()");
    Trial::of(learning.replay().arg(steps()), &idle).assert_success();
}

#[test]
fn listen_is_no_point_if_a_bind_follows_it() {
    let script = "bind() listen() bind() listen() mkdir a poll() accept4()";
    let (learning, trial) = phases(script, "syscall:poll");
    assert_eq!(learning.states_allowing("bind"), ["startup"]);
    assert_eq!(learning.states_listing("mkdir"), ["startup"]);
    trial.assert_stderr_has("no state starts at listen: a socket is set up after it");
}

#[test]
fn a_wait_that_the_set_up_uses_too_gives_way_to_the_accept() {
    let script = "poll() mkdir a bind() listen() poll() getpgid() accept4() poll() getsid()";
    let (learning, _) = phases(script, "syscall:listen syscall:accept4");
    assert_eq!(learning.states_allowing("mkdir"), ["startup"]);
    // What it did while idle may come after the first client, and its end before.
    for other_timing in ["poll() accept4() getpgid()", "poll() getsid()"] {
        let script = expand(&format!("bind() listen() {other_timing}"));
        Trial::of(learning.replay().arg(steps()), &script).assert_success();
    }
}

#[test]
fn a_reload_does_not_bring_the_set_up_into_the_serving_state() {
    let serve = "epoll_wait() accept4() epoll_wait()";
    let script = format!("bind() listen() mkdir a {serve} bind() listen() {serve}");
    let (learning, trial) = phases(&script, "syscall:epoll_wait");
    assert_eq!(learning.states_allowing("mkdir"), ["startup"]);
    trial.assert_stderr_has("reload");
}

#[test]
fn a_master_that_binds_on_reload_leaves_its_workers_narrow() {
    let round = "bind() listen() fork [ epoll_wait() accept4() ] rt_sigtimedwait()";
    let (learning, _) = phases(&format!("{round} {round}"), "syscall:epoll_wait");
    assert_eq!(learning.states_allowing("bind"), ["startup"]);
}

#[test]
fn datagram_and_socket_activated_servers_get_a_serving_state() {
    phases("bind() recvfrom() recvfrom()", "syscall:recvfrom");
    phases("bind() poll() recvmsg()", "syscall:poll");
    phases("mkdir a epoll_wait() accept4()", "syscall:epoll_wait");
}

#[test]
fn a_program_that_is_no_server_gets_no_phases() {
    let (_, trial) = phases("poll() recvfrom() epoll_wait() mkdir a", "");
    trial.assert_stderr_has("found no phases");

    // As `getaddrinfo` does.
    let Some(python) = tool("python3") else {
        return;
    };
    let learning = Learning::new();
    let script = "from socket import *; s = socket(AF_NETLINK, SOCK_RAW); s.bind((0, 0)); \
                  import select; select.select([], [], [], 0)";
    let mut learn = learning.learn(&["--auto"]);
    learn
        .arg(python)
        .args(["-c", script])
        .run()
        .assert_success();
    assert_eq!(learning.states_listing("bind"), learning.names());
    assert_eq!(learning.names(), ["startup"]);
}

#[test]
fn phases_are_followed_through_a_wrapper_and_an_exec() {
    let script = "exec STEPS bind() listen() exec STEPS mkdir a accept() symlink b";
    let (learning, _) = phases(script, "syscall:listen syscall:accept");
    assert_eq!(learning.states_listing("mkdir"), ["listen"]);
    assert_eq!(learning.states_allowing("execve"), ["startup", "listen"]);
}

#[test]
fn named_states_come_first_and_keep_their_names() {
    let script = "bind() listen() epoll_wait() accept4() drain symlink a";
    let (learning, _) = learn(&["--state", "serve=drain"], &steps(), script);
    assert_eq!(learning.names(), ["startup", "serve", "listen", "serve-2"]);
    assert_eq!(learning.states_listing("symlink"), ["serve"]);

    // A wait would only make a cycle with the first, and the second is the user's already.
    let script = "bind() listen() serve poll() accept4() serve poll()";
    let states = ["--state", "work=serve", "--state", "open=syscall:listen"];
    let (learning, _) = learn(&states, &steps(), script);
    assert_eq!(learning.names(), ["startup", "work", "open"]);
}

fn routines(flags: &[&str]) -> std::path::PathBuf {
    Source::new("programs/routines.cc").flags(flags).compile()
}

#[test]
fn each_routine_gets_a_state_that_every_layer_enforces() {
    for (flags, key) in [(&[][..], "symbol"), (&["-s"], "address")] {
        let program = routines(flags);
        let (learning, _) = learn(&[], &program, "plain");
        let (policy, names) = (learning.policy(), learning.names());
        assert_eq!(names.len(), 3);
        assert!(policy["states"][1]["probe"].get(key).is_some(), "{policy}");
        let [directory, link] = ["mkdir", "symlink"].map(|call| learning.states_listing(call));
        assert!(directory.len() == 1 && link.len() == 1 && directory != link);
        assert_eq!(learning.states_allowing("mknodat"), ["startup"]);
        // libc makes it in the new thread, before the routine.
        assert_eq!(learning.states_listing("set_robust_list"), ["startup"]);
        assert_eq!(policy["together"], json!([[0, 1], [0, 2]]));
        for layers in LAYERS {
            let mut run = enforce(&learning.path(), &["--action", "kill", "--layers", layers]);
            let trial = Trial::of(run.arg(&program), "plain");
            trial.assert_made("directory link pipe").assert_success();
        }
    }
}

#[test]
fn a_routine_in_a_library_that_is_loaded_late_and_by_two_paths_gets_one_state() {
    let scratch = Scratch::new();
    let plugin = Source::new("programs/routines.cc").shared().compile();
    let link = scratch.path("link.so");
    std::os::unix::fs::symlink(&plugin, &link).unwrap();
    let [plugin, link] = [plugin, link].map(|path| format!("dlopen {} plugin", path.display()));
    let script = format!("fork [ {plugin} ] bind() listen() {link}");
    let (learning, _) = learn(&[], &steps(), &script);
    assert_eq!(learning.names(), ["startup", "listen", "thread-make_link"]);
    assert_eq!(learning.states_listing("symlink"), ["thread-make_link"]);
}

#[test]
fn threads_of_one_trampoline_share_a_state() {
    let (learning, _) = learn(&[], &routines(&[]), "std");
    assert!(learning.points().contains("libstdc++"));
    for call in ["mkdir", "symlink"] {
        assert_eq!(learning.states_listing(call), learning.names()[1..]);
    }
}

#[test]
fn a_later_call_of_a_routine_is_a_transition_too() {
    let (learning, _) = learn(&[], &routines(&[]), "pointer");
    assert_eq!(
        learning.states_listing("mknodat"),
        ["thread-make_directory"]
    );
}

#[test]
fn a_routine_that_cannot_be_a_point_leaves_its_threads_where_they_are() {
    for (program, script, why) in [
        (routines(&[]), "tiny", "no jump can be put there"),
        (steps(), "mkdir a thread [ symlink b ]", "also called as a"),
        (steps(), "sleeper [ bind() ] wake", "sets the server up"),
    ] {
        let (learning, trial) = learn(&[], &program, script);
        assert_eq!(learning.names(), ["startup"]);
        trial.assert_stderr_has(why);
    }
}

#[test]
fn a_constructors_thread_is_learned_whichever_side_of_the_start_it_runs_on() {
    let library = routines(&["-shared", "-fPIC", "-DEARLY"]);
    let program = Source::new("programs/steps.c");
    let program = program.flags(&["-Wl,--no-as-needed", library.to_str().unwrap()]);
    let (learning, trial) = learn(&[], &program.compile(), "mkdir a");
    assert_eq!(learning.names(), ["startup"]);
    assert_eq!(learning.states_listing("symlink"), ["startup"]);
    trial.assert_stderr_has("they start in a constructor");
}

#[test]
fn more_routines_than_states_is_no_failure() {
    let (learning, trial) = learn(&[], &routines(&[]), "many");
    assert!((200..=256).contains(&learning.names().len()));
    trial.assert_stderr_has("no room for more states");
}

#[test]
fn more_ways_than_can_be_recorded_leave_the_phases() {
    let calls = "epoll_wait() poll() recvfrom() recvmsg() recvmmsg() epoll_pwait() accept()";
    let calls: Vec<_> = calls.split(' ').collect();
    let order = (0..6000u64).map(|step| calls[(step.pow(3) % 10_007) as usize % calls.len()]);
    let script = format!("bind() listen() {}", Vec::from_iter(order).join(" "));
    let (_, trial) = phases(&script, "syscall:listen syscall:epoll_wait");
    trial.assert_stderr_has("threads get no states");
}

/// Calls that mean nothing to `--auto`, and that no companion brings.
const MARKERS: [&str; 6] = [
    "getppid", "getpgid", "getsid", "getpgrp", "getuid", "getgid",
];

fn scripts() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let landmarks = [
        "bind", "listen", "accept", "accept4", "poll", "epoll_wait", "recvfrom", "rt_sigtimedwait",
    ];
    let call = |names: &[&'static str]| {
        prop::sample::select(names.to_vec()).prop_map(|name| format!("{name}()"))
    };
    let step = prop_oneof![4 => call(&landmarks), 4 => call(&MARKERS), 1 => Just("serve".into())];
    let block = prop::collection::vec(step.clone(), 1..6).prop_map(|steps| steps.join(" "));
    let task = prop_oneof![
        block.clone().prop_map(|block| format!("fork [ {block} ]")),
        block.prop_map(|block| format!("sleeper [ {block} ] wake")),
    ];
    let steps = prop::collection::vec(prop_oneof![5 => step, 1 => task], 3..16);
    steps.prop_map(|steps| steps.join(" "))
}

#[test]
fn whatever_is_chosen_each_call_is_listed_where_it_will_be_made() {
    let config = Config {
        cases: if full_length() { 300 } else { 40 },
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&scripts(), |script| {
        let (learning, _) = learn(&["--state", "named=serve"], &steps(), &script);
        let mut traced = preloaded(steps());
        traced.env("SYSCOMB_POLICY", learning.path());
        traced.env("SYSCOMB_TRACE", learning.scratch.path("trace"));
        Trial::of(&mut traced, &expand(&script)).assert_success();
        let trace = learning.scratch.read("trace");
        // An accept that follows a wait shares calls with the state before it, on purpose.
        let has_wait = script.contains("poll");
        let is_exact = !(has_wait && learning.points().contains("syscall:accept"));
        for marker in MARKERS {
            let calls = traced_calls(&trace).filter(|&(_, _, call)| call == marker);
            let made: BTreeSet<_> = calls.map(|(_, state, _)| state.to_owned()).collect();
            let listed = BTreeSet::from_iter(learning.states_listing(marker));
            prop_assert!(made.is_subset(&listed) && (made == listed || !is_exact));
        }
        Ok(())
    });
    outcome.unwrap();
}
