//! A state for each program that a script runs.

use std::fs;

use syscomb_tests::*;

/// Runs a shell script in which `converter` and `fetcher` are the scripted program.
fn script(launcher: &mut std::process::Command, text: &str) -> Trial {
    let (tools, peers) = (Scratch::new(), Peers::start());
    for name in ["converter", "fetcher"] {
        tools.executable(name, fs::read(serving()).unwrap());
    }
    let path = format!("{}:/usr/bin:/bin", tools.root().display());
    let trial = peers.trial(launcher.env("PATH", path).args(["sh", "-c", text]), "");
    trial.assert_success();
    trial
}

#[test]
fn a_converter_lacks_what_its_script_needs() {
    let (learning, text) = (
        Learning::new(),
        "mkdir out; converter open /dev/null try escaped; rmdir out",
    );
    script(&mut learning.learn(&[]), text).assert_stderr_has("a state for each program");
    assert_eq!(learning.points(), "exec:mkdir exec:converter exec:rmdir");
    assert_eq!(learning.states_allowing("execve"), ["startup"]);
    script(enforce(&learning.path(), &[]).env("ENFORCED", "1"), text).assert_made("");

    let serving = report(&learning.path())["serving"].clone();
    assert_eq!(serving[2]["processes"], json!(["converter"]));
    assert_eq!(abilities(&serving[2]), "read-files~ signal-others");
    assert!(abilities(&serving[0]).contains("run-programs"));
}

#[test]
fn a_script_stays_tight_though_one_of_its_programs_connects() {
    let (learning, text) = (
        Learning::new(),
        "fetcher database read; converter try escaped; true",
    );
    script(&mut learning.learn(&[]), text);
    assert_eq!(learning.points(), "read:peer exec:fetcher exec:converter");
    script(enforce(&learning.path(), &[]).env("ENFORCED", "1"), text).assert_made("");
}

#[test]
fn each_serving_program_has_a_state_of_its_own() {
    let learning = Learning::new();
    let text = "fetcher database read symlink fetched; converter listen accept read try served";
    script(&mut learning.learn(&[]), text);
    assert_eq!(learning.points(), "read:peer read:peer in fetcher");
    assert_eq!(
        learning.states_allowing("symlink"),
        ["startup", "serve-fetcher"]
    );
    script(enforce(&learning.path(), &[]).env("ENFORCED", "1"), text).assert_made("fetched");
}
