//! The shipped policies are found by name, and never in place of a file.
#![forbid(unsafe_code)]

use std::fs;
use std::os::unix::fs::symlink;

use syscomb_servers::RECIPES;
use syscomb_tests::*;

fn run_in(scratch: &Scratch, line: &str) -> Outcome {
    syscomb()
        .args(line.split(' '))
        .current_dir(scratch.root())
        .run()
}

#[test]
fn each_is_sound_names_its_package_and_narrows_at_a_peer() {
    let scratch = Scratch::new();
    for recipe in RECIPES {
        let name = recipe.name;
        run_in(&scratch, &format!("check {name}")).assert_success();
        run_in(&scratch, &format!("merge {name} -o copy.json")).assert_success();
        run_in(&scratch, &format!("diff {name} copy.json")).assert_success();
        let copy = read_json(scratch.path("copy.json"));
        assert!(
            copy["x-learned-on"].as_str().unwrap().contains('.'),
            "{name}"
        );
        assert_eq!(
            (
                &copy["states"][1]["name"],
                &copy["states"][1]["probe"]["read"]
            ),
            (&json!("serve"), &json!("peer"))
        );
        let left = abilities(&report(&scratch.path("copy.json"))["serving"][0]);
        assert!(
            !["run-programs", "change-user", "namespaces"]
                .iter()
                .any(|it| left.contains(it)),
            "{name}: {left}"
        );
    }
}

#[test]
fn every_command_that_only_reads_takes_a_name() {
    let scratch = Scratch::new();
    for (line, expected) in [
        ("show nginx", "ngx_event_accept"),
        ("report nginx", "serve"),
        ("graph nginx", "read:peer"),
        ("export --to oci nginx", "accept4"),
    ] {
        run_in(&scratch, line)
            .assert_success()
            .assert_stdout_has(expected);
    }
    run_in(&scratch, "diff nginx redis")
        .assert_code(1)
        .assert_stdout_has("start processes");
}

#[test]
fn a_file_wins_but_a_directory_does_not() {
    let scratch = Scratch::new();
    scratch.write(
        "nginx",
        r#"{"states": [{"id": 0, "name": "mine", "syscalls": []}]}"#,
    );
    run_in(&scratch, "show nginx").assert_stdout_has("mine");
    scratch.write("bind", "no policy");
    run_in(&scratch, "show bind").assert_code(125);
    symlink("gone", scratch.path("apache")).unwrap();
    run_in(&scratch, "show apache").assert_code(125);
    fs::create_dir(scratch.path("redis")).unwrap();
    run_in(&scratch, "show redis").assert_stdout_has("redis-server");
}

#[test]
fn a_path_is_never_a_name_and_an_unknown_name_lists_the_known() {
    let scratch = Scratch::new();
    for path in ["./nginx", "nginx.json", "nginx/"] {
        let outcome = run_in(&scratch, &format!("show {path}"));
        outcome.assert_code(125).assert_stderr_has("No such file");
        assert!(!outcome.stderr.contains("shipped"), "{outcome}");
    }
    let outcome = run_in(&scratch, "run --policy mysql -- mkdir made");
    for recipe in RECIPES {
        outcome.assert_code(125).assert_stderr_has(recipe.name);
    }
    assert!(!scratch.path("made").exists());
}

#[test]
fn update_says_how_to_get_a_copy() {
    let scratch = Scratch::new();
    scratch.write("log", "");
    let outcome = run_in(&scratch, "update nginx log --yes");
    outcome
        .assert_code(125)
        .assert_stderr_has("merge nginx -o nginx.json");
    assert!(!scratch.path("nginx").exists());
}
