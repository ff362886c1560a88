//! Logs, traces and records: whose they are, what they may not replace, and their rotation.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};

use syscomb_tests::*;

use crate::{COMMANDS, under, words};

const REPORTERS: [&str; 3] = ["run", "trace", "audit"];

#[test]
fn a_new_report_is_its_owners_alone_however_it_is_reached() {
    let scratch = Scratch::new();
    let without_umask = || {
        let mut shell = native("sh");
        shell.args(["-c", "umask 0; exec \"$@\"", "-"]);
        shell.current_dir(scratch.root());
        shell
    };
    let mut files = Vec::new();
    for command in REPORTERS {
        let (link, target) = (format!("{command}-link"), format!("{command}-target"));
        symlink(&target, scratch.path(&link)).unwrap();
        for output in [command, &link] {
            let mut launcher = without_umask();
            launcher
                .arg(syscomb_path())
                .args(words(&scratch, command, output));
            launcher.arg("true").run().assert_success();
        }
        files.extend([command.into(), target]);
    }
    let mut bare = without_umask();
    bare.args(["env", "SYSCOMB_TRACE=bare", "SYSCOMB_STATS=stats"]);
    bare.arg(format!("LD_PRELOAD={}", library().display()));
    bare.arg("true").run().assert_success();
    files.extend(["bare".into(), "stats".into()]);
    for file in files {
        assert_eq!(
            scratch.path(&file).metadata().unwrap().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
}

#[test]
fn no_output_replaces_the_program_or_its_script() {
    let text = "#!/bin/sh\necho ran\n";
    for command in COMMANDS {
        for (output, program) in [
            ("job", &["./job"][..]),
            ("job", &["sh", "job"]),
            ("symbolic", &["./job"]),
            ("hard", &["./job"]),
            ("job", &["sh", "-c", "./job"]),
        ] {
            let scratch = Scratch::new();
            let job = scratch.executable("job", text);
            symlink(&job, scratch.path("symbolic")).unwrap();
            fs::hard_link(&job, scratch.path("hard")).unwrap();
            let outcome = under(&scratch, command, output).args(program).run();
            outcome.assert_code(125).assert_stderr_has("would destroy");
            outcome.assert_stdout("");
            assert_eq!(scratch.read("job"), text);
        }
    }
}

#[test]
fn no_output_replaces_a_library() {
    let bytes = fs::read(Source::new("hazards/plugin.c").shared().compile()).unwrap();
    for command in COMMANDS {
        let scratch = Scratch::new();
        let library = scratch.write("library", &bytes);
        let outcome = under(&scratch, command, "library").arg("true").run();
        outcome
            .assert_code(125)
            .assert_stderr_has("would destroy a program or a library");
        assert!(fs::read(library).unwrap() == bytes);
    }
}

#[test]
fn a_report_goes_on_after_each_kind_of_rotation() {
    let rotations: [fn(&Scratch); 3] = [
        |scratch| fs::rename(scratch.path("out"), scratch.path("old")).unwrap(),
        |scratch| fs::remove_file(scratch.path("out")).unwrap(),
        |scratch| _ = scratch.write("out", ""),
    ];
    for (command, rotate) in REPORTERS
        .into_iter()
        .flat_map(|it| rotations.map(|how| (it, how)))
    {
        let scratch = Scratch::new();
        let mut launcher = under(&scratch, command, "out");
        launcher.args(["sh", "-c", "echo ready; read line; \"$0\" mkdir later"]);
        let mut running = launcher.arg(steps()).start();
        running.await_stdout("ready");
        rotate(&scratch);
        running.stdin().write_all(b"\n").unwrap();
        running.finish().assert_success();

        let reader = match command {
            "run" => &["update", "--yes", "policy.json", "out"][..],
            "audit" => &["graph", "out"],
            _ => {
                assert!(scratch.read("out").contains("mkdir(\"later\""));
                continue;
            }
        };
        let outcome = syscomb().args(reader).current_dir(scratch.root()).run();
        let sign = if command == "run" { "+ mkdir" } else { "later" };
        outcome.assert_success().assert_stdout_has(sign);
    }
}
