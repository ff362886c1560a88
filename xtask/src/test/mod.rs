//! `cargo xtask test` and `cargo xtask suites`: which tests run in which pass.

mod boots;
mod results;
mod stage;
mod step;

use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use self::results::Results;
use self::stage::{Length, Stage};
use crate::cargo::{self, TestBinary};
use crate::guest::Kernel;
use crate::{dist, install, user};

/// These start first, so that no long file is left to run alone at the end.
const LONGEST: [&str; 6] = ["guard", "hazards", "servers", "suites", "runtimes", "soak"];

#[derive(Args)]
pub struct Selection {
    /// Add the guests, the real installs and the whole matrices; fail if a test runs nowhere
    #[arg(long)]
    all: bool,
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
        if !self.passes.is_empty() {
            return self.passes.contains(&pass);
        }
        match pass {
            Pass::Crates => self.files.is_empty(),
            Pass::User => true,
            Pass::Root => user::is_root(),
            Pass::Guest | Pass::Override => self.all,
        }
    }
}

/// A piece of work, which may run beside any other of its batch.
type Job<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// Every step runs, whatever came before, and the failures are listed at the end.
pub fn run(selection: &Selection) -> Result<ExitCode> {
    ensure!(
        user::is_root() || !selection.has(Pass::Root),
        "the pass as root needs root"
    );
    let start = Instant::now();
    let length = match selection.all {
        true => Length::WholeMatrix,
        false => Length::Everyday,
    };
    let (stage, files, crates) = prepare(&selection.files, length)?;
    let runs_here = selection.has(Pass::User) || selection.has(Pass::Root);
    if selection.all && runs_here && files.iter().any(|file| file == "installed") {
        dist::rehearsal::install_into(&stage.installations())?;
    }
    println!("{:6.1} s  built and staged", start.elapsed().as_secs_f64());

    let (stage, results) = (&stage, &Results::default());
    let mut jobs = Vec::<Job>::new();
    for file in &files {
        jobs.push(Box::new(|| on_host(selection, stage, file, results)));
    }
    if selection.has(Pass::Crates) {
        jobs.extend(crate_jobs(&crates, &selection.arguments, results));
    }
    side_by_side(jobs)?;

    let mut guests = boots::plan(&files, &selection.arguments, results);
    guests.retain(|guest| match guest.boot.kernel {
        Kernel::Stock => selection.has(Pass::Guest),
        Kernel::Override => selection.has(Pass::Override),
    });
    let jobs = guests.iter();
    side_by_side(jobs.map(|guest| Box::new(move || guest.run(stage, results)) as Job))?;

    let is_complete = selection.all && selection.passes.is_empty();
    results.conclude(is_complete, start.elapsed())
}

pub fn run_long_form(files: &[String]) -> Result<ExitCode> {
    let start = Instant::now();
    let (stage, files, _) = prepare(files, Length::Long)?;
    let results = Results::default();
    for file in files {
        let step = step::run(&mut stage.command(&file, false)?, Duration::MAX)?;
        results.add(&file, "in full", &step);
    }
    results.conclude(false, start.elapsed())
}

/// Installs and builds. Returns the stage, its end-to-end files (the `wanted` ones, or all), and
/// the crates' own tests.
fn prepare(wanted: &[String], length: Length) -> Result<(Stage, Vec<String>, Vec<TestBinary>)> {
    install::for_tests()?;
    let release = cargo::build_release()?;
    cargo::build_test_programs()?;
    let is_end_to_end = |test: &TestBinary| test.package == "tests" && test.name != "lib";
    let (mut tests, crates): (Vec<_>, _) =
        cargo::build_tests()?.into_iter().partition(is_end_to_end);
    let known = Vec::from_iter(tests.iter().map(|test| test.name.clone()));
    if let Some(unknown) = wanted.iter().find(|name| !known.contains(name)) {
        let known = known.join(", ");
        bail!("there is no test file {unknown}; there are {known}");
    }
    tests.retain(|test| wanted.is_empty() || wanted.contains(&test.name));
    tests.sort_by_key(|test| {
        LONGEST
            .iter()
            .take_while(|&&name| name != test.name)
            .count()
    });
    let stage = Stage::new(&release, &tests, length)?;
    let files = tests.into_iter().map(|test| test.name).collect();
    Ok((stage, files, crates))
}

/// In the everyday suite, root runs only what the ordinary user could not.
fn on_host(selection: &Selection, stage: &Stage, file: &str, results: &Results) -> Result<()> {
    for (pass, title) in [(Pass::User, "as a user"), (Pass::Root, "as root")] {
        if !selection.has(pass) {
            continue;
        }
        let mut command = stage.command(file, pass == Pass::Root)?;
        if selection.all || !selection.arguments.is_empty() {
            command.args(&selection.arguments);
        } else {
            command.args(results.arguments_for_the_rest(file));
        }
        results.add(file, title, &step::run(&mut command, step::TIME_LIMIT)?);
    }
    Ok(())
}

fn crate_jobs<'a>(
    crates: &[TestBinary],
    arguments: &'a [String],
    results: &'a Results,
) -> impl Iterator<Item = Job<'a>> {
    let mut documentation = cargo::command();
    documentation.args(["test", "--workspace", "--doc", "--no-fail-fast", "--"]);
    let commands = crates.iter().map(|test| {
        let mut command = test.command();
        // The ignored ones need root.
        command.args(user::is_root().then_some("--include-ignored"));
        (format!("{}/{}", test.package, test.name), command)
    });
    let commands = commands.chain([("doc comments".into(), documentation)]);
    commands.map(move |(name, mut command)| {
        Box::new(move || {
            let step = step::run(command.args(arguments), step::TIME_LIMIT)?;
            results.add(&name, "in its crate", &step);
            Ok(())
        }) as Job
    })
}

/// Runs the jobs in their order, one for each processor at a time.
fn side_by_side<'a>(jobs: impl IntoIterator<Item = Job<'a>>) -> Result<()> {
    let queue = Mutex::new(Vec::from_iter(jobs).into_iter());
    let next = || queue.lock().expect("nothing panics under it").next();
    let work = || std::iter::from_fn(next).try_for_each(|job| job());
    let count = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..count).map(|_| scope.spawn(work)));
        let mut ends = workers.into_iter().map(|worker| worker.join());
        ends.try_for_each(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
