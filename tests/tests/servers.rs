//! The shipped policies, held against real servers' loads and operations.
#![forbid(unsafe_code)]

use syscomb_policy::Policy;
use syscomb_servers::{Recipe, STRATEGIES, Trainer};
use syscomb_tests::{Nginx, Run, Scratch, enforce, is_root, library, native};
use syscomb_tests::{runs_elsewhere, skip, syscomb, syscomb_path, whole_matrix};

fn survives_kill(name: &str) {
    let recipe = Recipe::named(name).unwrap();
    if let Err(missing) = recipe.find_programs() {
        return skip(&missing.to_string());
    }
    // The server runs as an ordinary user, who may not be able to read the build.
    let scratch = Scratch::new();
    let mut copy = native("install");
    copy.args([syscomb_path(), library()]).arg(scratch.root());
    copy.run().assert_success();
    let mut merge = syscomb();
    merge.args(["merge", name, "-o", "policy.json"]);
    merge.current_dir(scratch.root()).run().assert_success();
    let policy = Policy::from_json(scratch.read("policy.json").as_bytes()).unwrap();

    // Four runs meet each way to start the server.
    let runs = if whole_matrix() { 4 } else { 1 };
    let mut trainer = Trainer::new(recipe, &scratch.path("syscomb")).unwrap();
    for mode in STRATEGIES {
        for _ in 0..runs {
            let violations = trainer.enforce(&policy, mode).unwrap();
            assert!(violations.is_empty(), "{name}, {mode}:\n{violations}");
        }
    }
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
