//! `cargo xtask test` and `cargo xtask suites`.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use crate::guest::{Boot, Kernel, Preemption};
use crate::stage::Stage;
use crate::{cargo, dist, guest, install, user};

/// The files of `tests/tests` whose results depend on how sites are rewritten, or that boot systemd.
const IN_GUEST: [&str; 5] = ["actions", "bypass", "deploy", "hazards", "tcc"];

/// The files whose names start with this test the eBPF guard, on every kernel.
const GUARD: &str = "guard";

/// The guard's tests to which it matters whether kprobes work alone.
const PREEMPTED_TESTS: [&str; 4] = [
    "enforce::",
    "escapes::",
    "steps_around",
    "keeps_being_refused",
];

const GUEST_TIME_LIMIT: Duration = Duration::from_secs(40 * 60);

#[derive(Args)]
pub struct Selection {
    /// Run only these passes
    #[arg(long = "pass", value_name = "PASS", value_delimiter = ',')]
    passes: Vec<Pass>,
    /// Run only these files of tests/tests, without `.rs`
    files: Vec<String>,
    /// Arguments for each test binary, such as a test's name
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Pass {
    /// Each crate's own tests
    Crates,
    /// The end-to-end tests as an ordinary user
    User,
    /// The end-to-end tests as root
    Root,
    /// Those that depend on page zero, and the guard's, on the guest's stock kernel
    Guest,
    /// The guard's, on the guest's kernel with bpf_override_return
    Override,
}

impl Selection {
    fn has(&self, pass: Pass) -> bool {
        if self.passes.is_empty() {
            pass != Pass::Crates || self.files.is_empty()
        } else {
            self.passes.contains(&pass)
        }
    }
}

/// Every step runs, whatever came before, and the failures are listed at the end.
#[derive(Default)]
struct Steps {
    count: usize,
    failed: Vec<String>,
}

impl Steps {
    fn run(&mut self, title: String, step: impl FnOnce() -> Result<bool>) -> Result<()> {
        eprintln!("\n==== {title}");
        self.count += 1;
        if !step()? {
            self.failed.push(title);
        }
        Ok(())
    }

    fn conclude(self) -> Result<ExitCode> {
        ensure!(self.count > 0, "that selection holds no test");
        if self.failed.is_empty() {
            eprintln!("\nxtask: all {} steps passed", self.count);
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!("\nxtask: these failed:\n  {}", self.failed.join("\n  "));
        Ok(ExitCode::FAILURE)
    }
}

pub fn run(selection: &Selection) -> Result<ExitCode> {
    let (stage, files) = prepare(&selection.files)?;
    let arguments = &selection.arguments;
    let mut steps = Steps::default();
    if selection.has(Pass::Crates) {
        steps.run("each crate's own tests".into(), || crate_tests(arguments))?;
    }
    let runs_here = selection.has(Pass::User) || selection.has(Pass::Root);
    if runs_here && files.iter().any(|file| file == "installed") {
        dist::rehearsal::install_into(&stage.installations())?;
    }
    for (pass, who) in [(Pass::User, "an ordinary user"), (Pass::Root, "root")] {
        if !selection.has(pass) {
            continue;
        }
        if pass == Pass::Root && !user::is_root() {
            eprintln!("\nxtask: NOT RUN: the pass as root, because this is not root");
            continue;
        }
        for file in &files {
            let mut test = on_host(&stage, file, pass == Pass::Root)?;
            let step = || Ok(test.args(arguments).status()?.success());
            steps.run(format!("{file}, as {who}"), step)?;
        }
    }
    for (pass, kernel) in [
        (Pass::Guest, Kernel::Stock),
        (Pass::Override, Kernel::Override),
    ] {
        for file in files.iter().filter(|_| selection.has(pass)) {
            for boot in boots_for(file, kernel) {
                let title = format!("{file}, on {}", boot.title());
                let is_second_run =
                    kernel == Kernel::Override && boot.preemption == Some(Preemption::Full);
                let selected = PREEMPTED_TESTS.map(String::from);
                let arguments = if is_second_run && arguments.is_empty() {
                    &selected[..]
                } else {
                    arguments
                };
                steps.run(title, || in_guest(&boot, &stage, file, arguments))?;
            }
        }
    }
    steps.conclude()
}

/// None if the file has no business on that kernel.
fn boots_for(file: &str, kernel: Kernel) -> Vec<Boot> {
    let guarding = |mode| Boot {
        kernel,
        preemption: Some(mode),
        parallel: false,
        no_bpf_lsm: false,
        icount: false,
    };
    match (file.starts_with(GUARD), kernel) {
        (true, Kernel::Stock) => vec![guarding(Preemption::Full)],
        // Only a preemptible kernel skips kprobes, and only another lets them work alone.
        (true, Kernel::Override) => vec![guarding(Preemption::Full), guarding(Preemption::None)],
        // `auto` would add a guard to each run, which is slow here and unsafe in parallel.
        (false, Kernel::Stock) if IN_GUEST.contains(&file) => {
            vec![Boot {
                kernel,
                preemption: None,
                parallel: true,
                no_bpf_lsm: true,
                icount: false,
            }]
        }
        (false, _) => Vec::new(),
    }
}

pub fn run_long_form(files: &[String]) -> Result<ExitCode> {
    let (stage, files) = prepare(files)?;
    let mut steps = Steps::default();
    for file in files {
        let mut test = on_host(&stage, &file, false)?;
        test.env("SYSCOMB_TEST_FULL", "1");
        steps.run(format!("{file}, in full"), || Ok(test.status()?.success()))?;
    }
    steps.conclude()
}

/// Installs, builds and stages the `wanted` test files, or all of them.
fn prepare(wanted: &[String]) -> Result<(Stage, Vec<String>)> {
    install::for_tests()?;
    let release = cargo::build_release()?;
    cargo::build_example_hooks()?;
    let mut tests = cargo::build_end_to_end_tests()?;
    if let Some(unknown) = wanted.iter().find(|name| !tests.contains_key(*name)) {
        let known = Vec::from_iter(tests.into_keys()).join(", ");
        bail!("there is no test file {unknown}; there are {known}");
    }
    tests.retain(|name, _| wanted.is_empty() || wanted.contains(name));
    Ok((Stage::new(&release, &tests)?, tests.into_keys().collect()))
}

fn crate_tests(arguments: &[String]) -> Result<bool> {
    let mut cargo = cargo::command();
    cargo.args(["test", "--workspace", "--exclude", "syscomb-tests"]);
    cargo.args(["--no-fail-fast", "--"]).args(arguments);
    // The ignored ones need root.
    cargo.args(user::is_root().then_some("--include-ignored"));
    Ok(cargo.status()?.success())
}

fn on_host(stage: &Stage, file: &str, as_root: bool) -> Result<Command> {
    let mut test = Command::new(stage.test_binary(file));
    test.env_clear().envs(stage.environment(as_root)?);
    test.env("HOME", stage.home(as_root));
    test.current_dir(stage.home(as_root));
    if user::is_root() && !as_root {
        let (uid, gid) = user::ordinary_ids();
        test.uid(uid).gid(gid);
    }
    Ok(test)
}

fn in_guest(boot: &Boot, stage: &Stage, file: &str, arguments: &[String]) -> Result<bool> {
    let mut environment = stage.environment(true)?;
    environment.insert("SYSCOMB_TEST_GUEST".into(), "1".into());
    environment.insert("SYSCOMB_TEST_KERNEL".into(), boot.kernel_name().into());
    let mut command = vec![stage.test_binary(file).into()];
    command.extend(arguments.iter().map(Into::into));
    let job = guest::Job {
        command,
        directory: "/tmp".into(),
        environment,
        as_root: true,
        time_limit: GUEST_TIME_LIMIT,
    };
    Ok(guest::run(boot, &job)? == 0)
}
