//! A rewrite changes the contents and nothing else, and an interrupted one changes nothing.

use std::os::unix::fs::chown;

use syscomb_tests::*;

use crate::{POLICY, calls, files, listing, run, shell};

const WRITERS: [&str; 4] = [
    "update --yes p.json log",
    "merge p.json p.json -o p.json",
    "learn --append -o p.json -- true",
    "learn -o p.json -- true",
];

/// Sets the attribute `argv[2]` of `argv[1]` to an ACL in which user 4242 may write.
const SET_ACL: &str = "
import os, struct, sys
anyone = 0xffffffff
acl = struct.pack('<I' + 'HHI' * 5, 2, 1, 6, anyone, 2, 6, 4242, 4, 4, anyone, 16, 6, anyone, 32, 0, anyone)
os.setxattr(sys.argv[1], sys.argv[2], acl)";

const DESCRIBE: &str = "
import os
file = os.stat('p.json')
print(file.st_mode, file.st_uid, file.st_gid)
print(sorted((name, os.getxattr('p.json', name)) for name in os.listxattr('p.json')))";

/// Sets each attribute on its file, and holds every writer to leaving `p.json` as it then is.
fn assert_attributes_stay(attributes: &[[&str; 2]]) {
    let Some(python) = tool("python3") else {
        return;
    };
    let scratch = files();
    let python = |script: &str, arguments: &[&str]| {
        let mut command = native(&python);
        command.args(["-c", script]).args(arguments);
        command.current_dir(scratch.root()).run()
    };
    if is_root() {
        chown(scratch.path("p.json"), Some(4243), Some(4244)).unwrap();
    }
    for attribute in attributes {
        let outcome = python(SET_ACL, attribute);
        if outcome.stderr.contains("not supported") {
            return skip("the temporary directory has no extended attributes");
        }
        outcome.assert_success();
    }
    let before = python(DESCRIBE, &[]);
    before.assert_success();
    for words in WRITERS {
        scratch.write("p.json", POLICY);
        run(&scratch, &format!("\"$S\" {words}")).assert_success();
        assert_ne!(scratch.read("p.json"), POLICY, "{words}");
        python(DESCRIBE, &[]).assert_stdout(&before.stdout);
    }
}

#[test]
fn the_owner_the_acl_and_other_attributes_stay() {
    assert_attributes_stay(&[
        ["p.json", "system.posix_acl_access"],
        ["p.json", "user.reviewed"],
    ]);
}

#[test]
fn the_default_acl_of_the_directory_is_not_gained() {
    assert_attributes_stay(&[[".", "system.posix_acl_default"]]);
}

/// Runs `script` with mounts of its own.
fn with_mounts(scratch: &Scratch, script: &str) -> Outcome {
    let mut command = shell(scratch, r#"unshare --mount bash -ec "$SCRIPT""#);
    command.env("SCRIPT", script).run()
}

#[test]
fn a_bind_mounted_policy_is_written_through() {
    if !is_root() {
        return runs_elsewhere("mounting needs root");
    }
    let scratch = files();
    // Longer than what replaces it.
    let old = POLICY.to_owned() + &"\n".repeat(20_000);
    for words in WRITERS {
        scratch.write("host.json", &old);
        let script = format!("mount -n --bind host.json p.json; \"$S\" {words}");
        with_mounts(&scratch, &script).assert_success();
        assert!(scratch.read("host.json").ends_with("]\n}\n"), "{words}");
        assert!(read_json(scratch.path("host.json"))["states"].is_array());
    }
    assert_eq!(scratch.read("p.json"), POLICY);
    assert_eq!(scratch.read("p.json.replaced-1"), old);
}

#[test]
fn a_read_only_mount_is_found_before_training() {
    if !is_root() {
        return runs_elsewhere("mounting needs root");
    }
    let scratch = files();
    let script = r#"mount -n --bind -o ro p.json p.json; "$S" learn -o p.json -- touch trained"#;
    with_mounts(&scratch, script)
        .assert_code(125)
        .assert_stderr_has("Read-only");
    assert_eq!(listing(&scratch), "log p.json");
}

#[test]
fn a_policy_in_a_closed_directory_is_written_in_place_or_not_at_all() {
    if is_root() {
        return runs_elsewhere("no directory is closed to root");
    }
    let scratch = files();
    let update = r#"chmod 555 .; trap 'chmod 755 .' EXIT; "$S" update --yes p.json log"#;
    run(&scratch, &format!("prlimit --pid $$ --fsize=70; {update}")).assert_code(125);
    assert_eq!(scratch.read("p.json"), POLICY);
    run(&scratch, update).assert_success();
    assert_eq!(calls(&scratch, "p.json"), "mkdir read");
}

#[test]
fn an_interrupted_rewrite_leaves_a_whole_policy_and_no_litter() {
    let Some(strace) = tool("strace") else { return };
    for (fault, expected) in [
        ("fsync:signal=TERM", "mkdir read"),
        ("fsync:signal=KILL", "read"),
        ("fsync:error=EIO", "read"),
        ("/rename:signal=KILL", "read"),
        ("/rename:error=EIO", "read"),
    ] {
        let scratch = files();
        let update = r#""$S" update --yes p.json log"#;
        let faulty = format!("! {strace:?} -o /dev/null -e inject={fault}:when=1 {update}");
        run(&scratch, &faulty).assert_success();
        assert_eq!(calls(&scratch, "p.json"), expected, "{fault}");
        // What SIGKILL leaves, the next writer removes.
        if fault.ends_with("KILL") && listing(&scratch).contains(".syscomb-") {
            run(&scratch, update).assert_success();
        }
        let hidden = listing(&scratch);
        assert!(!hidden.contains(".syscomb-"), "{fault}: {hidden}");
    }
}
