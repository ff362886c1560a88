//! What the other commands make of a learned policy.

use syscomb_tests::*;

fn in_folder_of(served: &Served, line: &str) -> Outcome {
    syscomb()
        .args(line.split(' '))
        .current_dir(served.scratch.root())
        .run()
}

#[test]
fn the_report_says_the_same_in_each_form() {
    let served = Served::learn(&[], "share channel listen fork [ accept read symlink a ]");
    let json = report(&served.path());
    assert_eq!(
        abilities(&json["serving"][0]),
        "read-files~ signal-others write-files~"
    );
    assert_eq!(
        (
            &json["serving"][0]["processes"],
            &json["wide"][0]["processes"]
        ),
        (&json!(["serving worker"]), &json!(["serving master"]))
    );
    assert_eq!(json["indirect_ways"].as_array().unwrap().len(), 4);
    for form in ["", " --json", " --html"] {
        let outcome = in_folder_of(&served, &format!("report learned.json{form}"));
        for words in [
            "serving worker",
            "training saw symlink from run in serving",
            "serving master",
            "shared memory",
        ] {
            outcome.assert_stdout_has(words);
        }
    }
}

#[test]
fn a_note_cannot_make_the_report_say_more_than_the_filter() {
    let served = Served::learn(&[], "listen accept read");
    let mut policy = served.policy();
    policy["states"][1]["seen"]["connect"] = json!("<b>never\u{1b}[2J");
    policy["states"][1]["seen"]["listen"] = json!("always");
    policy["states"][1]["syscalls"]
        .as_array_mut()
        .unwrap()
        .push(json!("connect"));
    served.scratch.write("learned.json", policy.to_string());
    assert_eq!(
        abilities(&report(&served.path())["serving"][0]),
        "connect~ read-files~ signal-others"
    );
    for form in ["", " --html"] {
        let text = in_folder_of(&served, &format!("report learned.json{form}")).stdout;
        assert!(
            text.contains("never")
                && !text.contains('\u{1b}')
                && (form.is_empty() || !text.contains("<b>never"))
        );
    }
}

#[test]
fn one_update_mends_several_logs_and_says_first_what_it_opens() {
    let served = Served::learn(&[], "listen accept read");
    let (serve, needs) = ("listen accept read", ["fork [ ]", "database"]);
    for (log, need) in ["one", "two"].into_iter().zip(needs) {
        served.enforce_on(
            &["--action", "log", "--log", &served.scratch.arg(log)],
            &format!("{serve} {need}"),
        );
    }
    std::fs::copy(served.path(), served.scratch.path("old.json")).unwrap();
    let before = served.scratch.read("learned.json");
    in_folder_of(&served, "update learned.json one missing --yes")
        .assert_code(125)
        .assert_stderr_has("\"missing\"");
    assert_eq!(served.scratch.read("learned.json"), before);

    let update = in_folder_of(&served, "update learned.json one two --yes");
    update
        .assert_success()
        .assert_stdout_has("line 1 of \"two\"")
        .assert_stdout_has("does the job of clone");
    assert_eq!(
        update.stdout.lines().next(),
        Some("This update would let state \"serve\" start processes, connect.")
    );
    served.enforce_on(
        &["--action", "kill"],
        &format!("{serve} {}", needs.join(" ")),
    );
    // By class: no namespace comes with a fork, and no odd family with a socket.
    assert_eq!(
        abilities(&report(&served.path())["serving"][0]),
        "connect~ read-files~ signal-others start-processes"
    );
    in_folder_of(&served, "update learned.json one two")
        .assert_success()
        .assert_stderr_has("nothing to add");

    in_folder_of(&served, "diff old.json learned.json")
        .assert_code(1)
        .assert_stdout_has("+ abilities:    start processes, connect");
    in_folder_of(&served, "diff learned.json old.json")
        .assert_stdout_has("- abilities:    start processes, connect");
}

#[test]
fn merge_refuses_another_scope_and_changes_nothing() {
    let served = Served::learn(&[], "listen accept read");
    Policy::everything_but(&[]).save(&served.scratch);
    let before = served.scratch.read("learned.json");
    in_folder_of(&served, "merge learned.json policy.json -o learned.json")
        .assert_code(125)
        .assert_stderr_has("the scopes differ");
    assert_eq!(served.scratch.read("learned.json"), before);
}

#[test]
fn every_export_takes_it_and_tells_of_a_wide_start() {
    for (options, is_wide) in [(&[][..], true), (&["--strict"], false)] {
        let served = Served::learn(options, "append log listen accept read database jit");
        in_folder_of(&served, "check learned.json")
            .assert_success()
            .assert_stdout("learned.json: ok\n");
        for format in ["oci", "kubernetes", "systemd"] {
            let outcome = in_folder_of(&served, &format!("export --to {format} learned.json"));
            outcome.assert_success().assert_stdout_has("accept4");
            assert_eq!(outcome.stderr.contains("--strict"), is_wide, "{outcome}");
        }
    }
}
