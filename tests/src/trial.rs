//! Checks a run by its side effects: the files that it made in an empty directory.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Build, Outcome, Policy, Run, Scratch, Source, compile, enforce};

/// Every `--layers` value that needs no privilege, apart from `auto`.
pub const LAYERS: [&str; 3] = ["interposer", "seccomp", "interposer,seccomp"];

/// `programs/steps.c`, which does what its arguments say.
pub fn steps() -> PathBuf {
    compile("programs/steps.c")
}

pub fn static_steps() -> PathBuf {
    Source::new("programs/steps.c")
        .build(Build::Static)
        .compile()
}

/// `programs/foreign.c`, which the core cannot enter.
pub fn foreign() -> PathBuf {
    let flags = [
        "-m32",
        "-static",
        "-nostdlib",
        "-fno-pie",
        "-fno-stack-protector",
    ];
    Source::new("programs/foreign.c").flags(&flags).compile()
}

pub struct Trial {
    outcome: Outcome,
    /// Sorted, with spaces between.
    made: String,
}

impl Trial {
    /// Runs `command`, with the words of `script` added, in an empty directory.
    #[track_caller]
    pub fn of(command: &mut Command, script: &str) -> Self {
        Self::within(&Scratch::new(), command, script)
    }

    /// The same in `directory`, which is emptied first.
    #[track_caller]
    pub fn within(directory: &Scratch, command: &mut Command, script: &str) -> Self {
        fs::remove_dir_all(directory.root()).unwrap();
        fs::create_dir(directory.root()).unwrap();
        fs::set_permissions(directory.root(), Permissions::from_mode(0o777)).unwrap();
        command.args(script.split_whitespace());
        let outcome = command.current_dir(directory.root()).run();
        let entries = fs::read_dir(directory.root()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        let made = names.join(" ".as_ref()).into_string().unwrap();
        Self { outcome, made }
    }

    #[track_caller]
    pub fn assert_made(&self, names: &str) -> &Outcome {
        let (made, outcome) = (&self.made, &self.outcome);
        assert!(made == names, "made {made:?}, not {names:?}: {outcome}");
        outcome
    }
}

impl Deref for Trial {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl Policy {
    /// `syscomb run --policy THIS OPTIONS -- PROGRAM SCRIPT`
    #[track_caller]
    pub fn try_program(&self, options: &[&str], program: &Path, script: &str) -> Trial {
        let scratch = Scratch::new();
        Trial::of(enforce(&self.save(&scratch), options).arg(program), script)
    }

    #[track_caller]
    pub fn try_steps(&self, options: &[&str], script: &str) -> Trial {
        self.try_program(options, &steps(), script)
    }

    /// Under each of [`LAYERS`], `program` succeeds and makes exactly `names`.
    #[track_caller]
    pub fn assert_lets_make(&self, names: &str, program: &Path, script: &str) {
        for layers in LAYERS {
            let trial = self.try_program(&["--layers", layers], program, script);
            trial.assert_made(names).assert_success();
        }
    }
}
