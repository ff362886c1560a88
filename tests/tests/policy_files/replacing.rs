//! `learn` keeps the policy that it replaces, and finds out beforehand whether it can.

use std::fs;
use std::os::unix::fs::MetadataExt;

use syscomb_tests::*;

use crate::{POLICY, files, listing, run};

#[test]
fn every_replaced_policy_is_kept_however_the_command_ends() {
    let scratch = files();
    let ends = [
        ("exit 0", 0),
        ("exit 1", 1),
        ("exit 255", 255),
        ("kill -SEGV $$", 139),
        ("kill -TERM $$", 143),
        ("kill -KILL $$", 137),
    ];
    let version = |number: usize| POLICY.replace("old", &format!("version {number}"));
    for (number, (end, status)) in (1..).zip(ends) {
        scratch.write("p.json", version(number));
        let learn = format!("ulimit -c 0; \"$S\" learn -o p.json -- sh -c '{end}' || exit $?");
        run(&scratch, &learn)
            .assert_code(status)
            .assert_stderr_has(&format!("p.json.replaced-{number}"));
        assert!(scratch.read("p.json").contains("startup"));
    }
    for number in 1..=ends.len() {
        let copy = scratch.read(&format!("p.json.replaced-{number}"));
        assert_eq!(copy, version(number));
    }
}

#[test]
fn a_copy_is_as_private_as_the_policy_and_has_the_highest_number() {
    let scratch = files();
    scratch.write("p.json.replaced-9", "earlier");
    run(
        &scratch,
        r#"chmod 640 p.json; "$S" learn -o p.json -- true"#,
    )
    .assert_success();
    let copy = fs::metadata(scratch.path("p.json.replaced-10")).unwrap();
    assert_eq!(copy.mode() & 0o777, 0o640);
    assert_eq!(scratch.read("p.json.replaced-9"), "earlier");
}

#[test]
fn nothing_is_copied_where_nothing_would_be_lost() {
    let scratch = files();
    let script = r#": > empty; for file in empty new; do "$S" learn -o $file -- true; done
        "$S" learn --append -o p.json -- true"#;
    run(&scratch, script).assert_success();
    assert_eq!(listing(&scratch), "empty log new p.json");
}

#[test]
fn what_was_saved_during_training_is_kept() {
    let scratch = files();
    let script = r#""$S" learn -o new -- sh -c 'cp p.json new'"#;
    run(&scratch, script).assert_success();
    assert_eq!(scratch.read("new.replaced-1"), POLICY);
}

#[test]
fn a_copy_that_cannot_lie_beside_the_policy_goes_aside_or_nothing_starts() {
    let scratch = Scratch::new();
    // No number fits after this name.
    let name = "n".repeat(255);
    scratch.write(&name, POLICY);
    let learn = format!("\"$S\" learn -o {name} -- touch trained");
    run(&scratch, &format!("TMPDIR=absent {learn}"))
        .assert_code(125)
        .assert_stderr_has("no copy of it can be kept");
    assert_eq!(listing(&scratch), name);

    run(&scratch, &format!("{learn}; cat syscomb-policy-*"))
        .assert_success()
        .assert_stdout(POLICY);
}

#[test]
fn lack_of_room_is_found_before_training() {
    for output in ["p.json", "new.json", "p.json --append"] {
        let scratch = files();
        let script = format!("ulimit -f 1; \"$S\" learn -o {output} -- touch trained");
        run(&scratch, &script)
            .assert_code(125)
            .assert_stderr_has("cannot write the policy");
        assert_eq!(listing(&scratch), "log p.json");
        assert_eq!(scratch.read("p.json"), POLICY);
    }
}
