//! What the kernel under test can do, and the guard's ways of being driven.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard};

use nix::unistd::Pid;
use syscomb_tests::*;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stopper {
    Nothing,
    SecurityHooks,
    Kprobes,
}

/// Guards cost every process on the machine something, so the tests take turns.
pub struct Machine {
    pub stopper: Stopper,
    pub scratch: Scratch,
    _turn: MutexGuard<'static, ()>,
}

pub static DOCTOR: LazyLock<String> = LazyLock::new(|| syscomb().arg("doctor").run().stdout);

impl Machine {
    pub fn get() -> Option<Machine> {
        static TURN: Mutex<()> = Mutex::new(());
        if !is_root() {
            runs_elsewhere("the guard needs root");
            return None;
        }
        let turn = TURN.lock().unwrap_or_else(|poison| poison.into_inner());
        let has = |facility| {
            DOCTOR
                .lines()
                .any(|line| line.contains(facility) && line.ends_with(" yes"))
        };
        // In the guest it is known what the product ought to find.
        let stopper = match std::env::var("SYSCOMB_TEST_KERNEL").as_deref() {
            Ok("override") => Stopper::Kprobes,
            Ok(_) => Stopper::SecurityHooks,
            _ if !has("eBPF programs") => {
                skip(&format!("the guard cannot be loaded:\n{}", *DOCTOR));
                return None;
            }
            _ if has("kprobes with override") => Stopper::Kprobes,
            _ if has("BPF security hooks") => Stopper::SecurityHooks,
            _ => Stopper::Nothing,
        };
        let scratch = Scratch::new();
        fs::set_permissions(scratch.root(), fs::Permissions::from_mode(0o777)).unwrap();
        Some(Machine {
            stopper,
            scratch,
            _turn: turn,
        })
    }

    pub fn with(stopper: Stopper) -> Option<Machine> {
        let machine = Machine::get()?;
        if machine.stopper < stopper {
            runs_elsewhere(&format!("this kernel has no {stopper:?}; the guest's has"));
            return None;
        }
        Some(machine)
    }

    /// For real servers, which emulation would make too slow.
    pub fn outside_guest() -> Option<Machine> {
        if in_guest() {
            runs_elsewhere("this runs outside the guest");
            return None;
        }
        Machine::get()
    }

    pub fn is_fully_preemptible(&self) -> bool {
        fs::read_to_string("/proc/cmdline")
            .unwrap()
            .contains("preempt=full")
    }

    /// The enforcing actions that the guard can carry out here.
    pub fn actions(&self) -> &'static [&'static str] {
        if self.stopper == Stopper::Nothing {
            &["kill"]
        } else {
            &["errno", "kill"]
        }
    }

    /// A uprobe reaches every process that maps its file, so each test has its own copy.
    pub fn own(&self, program: &Path) -> PathBuf {
        let copy = self.scratch.root().join(program.file_name().unwrap());
        // A descriptor open for writing here could leak into another test's fork.
        native("cp")
            .arg("--remove-destination")
            .arg(program)
            .arg(&copy)
            .run()
            .assert_success();
        copy
    }

    pub fn dynamic(&self, source: &str) -> PathBuf {
        self.own(&compile(&format!("programs/{source}.c")))
    }

    pub fn statically(&self, source: &str) -> PathBuf {
        self.own(
            &Source::new(&format!("programs/{source}.c"))
                .flags(&["-static"])
                .compile(),
        )
    }

    /// `syscomb run` in the scratch directory with a fresh log; the caller adds the target.
    pub fn run(&self, policy: &Policy, options: &str) -> Command {
        let _ = fs::remove_file(self.scratch.path("log"));
        let mut command = self.syscomb("run --log log --policy");
        command
            .arg(policy.save(&self.scratch))
            .args(options.split_whitespace());
        command
    }

    pub fn launch(&self, policy: &Policy, options: &str, program: &Path, script: &str) -> Outcome {
        let mut command = self.run(policy, options);
        command
            .arg("--")
            .arg(program)
            .args(script.split_whitespace())
            .run()
    }

    pub fn syscomb(&self, arguments: &str) -> Command {
        let mut command = syscomb();
        command
            .current_dir(self.scratch.root())
            .args(arguments.split_whitespace());
        command
    }

    pub fn has(&self, name: &str) -> bool {
        self.scratch.path(name).exists()
    }

    pub fn log(&self) -> Vec<Value> {
        json_lines(self.scratch.path("log"))
    }

    /// How many violations the guard's lines stand for, of those that `matches`.
    pub fn count(&self, matches: impl Fn(&Value) -> bool) -> u64 {
        let lines = self
            .log()
            .into_iter()
            .filter(|line| line["layer"] == "ebpf" && matches(line));
        lines.map(|line| line["count"].as_u64().unwrap()).sum()
    }

    /// The id of this test's guard, and its holder.
    pub fn identify(&self) -> (String, Pid) {
        eventually("the guard has a holder", || self.guards()[0][6] != "0");
        let row = &self.guards()[0];
        (row[0].clone(), Pid::from_raw(row[6].parse().unwrap()))
    }

    /// What the kernel says of each.
    pub fn holders_descriptors(&self) -> Vec<String> {
        let entries = fs::read_dir(format!("/proc/{}/fdinfo", self.identify().1))
            .unwrap()
            .flatten();
        entries
            .filter_map(|entry| fs::read_to_string(entry.path()).ok())
            .collect()
    }

    /// The rows of `syscomb status` for this test's policy, split into words.
    pub fn guards(&self) -> Vec<Vec<String>> {
        let status = self.syscomb("status").run();
        let rows = status.assert_success().stdout.lines();
        let own = rows.filter(|row| row.contains(self.scratch.root().to_str().unwrap()));
        own.map(|row| row.split_whitespace().map(String::from).collect())
            .collect()
    }
}

pub fn is_late(line: &Value) -> bool {
    line["late"] == true
}

/// Starts a command that attaches, and returns once it has.
pub fn attached(command: &mut Command) -> Running {
    let running = command.start();
    eventually("the guard is attached", || {
        running.stderr().contains(" is attached to ") || running.has_exited()
    });
    assert!(!running.has_exited(), "{}", running.stderr());
    running
}
