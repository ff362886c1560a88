//! The shipped policies, held against real servers' loads and operations.
#![forbid(unsafe_code)]

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use syscomb_policy::Policy;
use syscomb_servers::{Recipe, STRATEGIES, Trainer};
use syscomb_tests::{Nginx, Run, Scratch, enforce, is_root, library, native};
use syscomb_tests::{runs_elsewhere, skip, syscomb, syscomb_path};

const RUNS: usize = 5;

/// Another kernel or package version may need a few calls more, as may rare timing. So the test
/// does what a user would, says so, and counts from the start again. More than this is a failure.
const MOST_UPDATES: usize = 3;
const MOST_ADDITIONS: usize = 12;

fn survives_kill(name: &str) {
    let recipe = Recipe::named(name).unwrap();
    if let Err(missing) = recipe.find_programs() {
        return skip(&missing.to_string());
    }
    // The server runs as an ordinary user, who may not be able to read the build.
    let scratch = Scratch::new();
    fs::set_permissions(scratch.root(), Permissions::from_mode(0o755)).unwrap();
    let mut copy = native("install");
    copy.args([syscomb_path(), library()]).arg(scratch.root());
    copy.run().assert_success();
    let command = |arguments: &[&str]| syscomb().args(arguments).current_dir(scratch.root()).run();
    let saved = || Policy::from_json(scratch.read("policy.json").as_bytes()).unwrap();
    let trainer = || Trainer::new(recipe, &scratch.path("syscomb")).unwrap();

    command(&["merge", name, "-o", "policy.json"]).assert_success();
    let most_entries = size(&saved()) + MOST_ADDITIONS;
    for updates in 0.. {
        let Some(violations) = first_violations(trainer(), &saved()) else {
            return;
        };
        assert!(updates < MOST_UPDATES, "{violations}");
        scratch.write("log", &violations);
        command(&["update", "--yes", "policy.json", "log"]).assert_success();
        let wider = trainer().top_up(saved()).unwrap();
        scratch.write("policy.json", wider.to_json());
        let added = command(&["diff", name, "policy.json"]).stdout;
        assert!(size(&wider) <= most_entries, "learn {name} again:\n{added}");
        // libtest captures `eprintln!`, but not the stream itself.
        let note = format!("WIDENED {name}, for this machine:\n{added}");
        io::stderr().write_all(note.as_bytes()).unwrap();
    }
}

fn first_violations(mut trainer: Trainer, policy: &Policy) -> Option<String> {
    let modes = STRATEGIES.into_iter().flat_map(|mode| [mode; RUNS]);
    let mut logs = modes.map(|mode| trainer.enforce(policy, mode).unwrap());
    logs.find(|log| !log.is_empty())
}

fn size(policy: &Policy) -> usize {
    let states = policy.states().iter();
    states
        .map(|state| state.syscalls.len() + state.next.len())
        .sum()
}

fn survives_kill_as_an_ordinary_user(name: &str) {
    if is_root() {
        return runs_elsewhere("root never starts this server");
    }
    survives_kill(name);
}

#[test]
fn nginx() {
    survives_kill("nginx");
}

#[test]
fn redis() {
    survives_kill_as_an_ordinary_user("redis");
}

#[test]
fn postgresql() {
    survives_kill_as_an_ordinary_user("postgresql");
}

#[test]
fn a_named_policy_serves_another_configuration_and_denies_what_it_never_saw() {
    let Some(nginx) = Nginx::new("off") else {
        return;
    };
    let mut launcher = enforce("nginx".as_ref(), &["--action", "errno"]);
    let outcome = nginx.serve(&mut launcher, || {
        nginx.load(60);
        assert_eq!(nginx.request("MKCOL", "/uploads/made/").0, 403);
    });
    outcome.assert_stderr_has("mkdir");
    assert!(!nginx.scratch.path("html/uploads/made").exists());
}
