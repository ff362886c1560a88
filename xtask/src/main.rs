//! `cargo xtask`: everything that needs more than cargo. See `docs/testing.md`.
#![forbid(unsafe_code)]

mod bench;
mod cache;
mod cargo;
mod command;
mod cycles;
mod demo;
mod dist;
mod fresh;
mod guest;
mod install;
mod servers;
mod test;
mod unpack;
mod user;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use crate::command::Checked;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Learn nginx's phases on loopback, enforce them and show a denial
    Demo,
    /// Write a .deb and a tarball to target/dist
    Dist,
    /// Install the tools that the build and the tests need
    Install,
    /// Install what is missing, then run the everyday tests, or all of them
    Test(test::Selection),
    /// Run the demo and the tests from a fresh clone, in a fresh Debian root with only Rust
    Fresh(fresh::Options),
    /// Run the long form of the outside suites, the runtimes and the soak
    Suites {
        /// Files of tests/tests, without `.rs`
        #[arg(default_values = ["suites", "runtimes", "soak"])]
        files: Vec<String>,
    },
    /// Build the guest's kernel with bpf_override_return, once, and print its path
    Kernel,
    /// Run a command under QEMU, on a kernel that grants root page zero and eBPF
    Guest {
        #[command(flatten)]
        boot: guest::Boot,
        /// Run it as an ordinary user instead of root
        #[arg(long)]
        user: bool,
        /// Give up, with status 124, after this long
        #[arg(long, value_name = "SECONDS", default_value_t = 900)]
        timeout: u64,
        #[arg(required = true, last = true)]
        command: Vec<OsString>,
    },
    /// Measure what syscomb costs, and write the figures of docs/benchmarks.md
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Learn, verify and measure the shipped server policies
    #[command(subcommand)]
    Servers(servers::Task),
    /// Check that no crate's modules depend on each other
    Cycles {
        /// Another checkout than this one
        directory: Option<PathBuf>,
    },
    /// Lint the shell scripts
    Shellcheck,
}

fn main() -> ExitCode {
    run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("xtask: {error:#}");
        ExitCode::from(125)
    })
}

fn run(task: Task) -> Result<ExitCode> {
    match task {
        Task::Demo => demo::run().map(|()| ExitCode::SUCCESS),
        Task::Dist => dist::run().map(|()| ExitCode::SUCCESS),
        Task::Install => install::for_tests().map(|()| ExitCode::SUCCESS),
        Task::Test(selection) => test::run(&selection),
        Task::Fresh(options) => fresh::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Suites { files } => test::run_long_form(&files),
        Task::Kernel => {
            println!("{}", guest::kernel::get()?.display());
            Ok(ExitCode::SUCCESS)
        }
        Task::Guest {
            boot,
            user,
            timeout,
            command,
        } => {
            let job = guest::Job {
                command,
                directory: std::env::current_dir()?,
                environment: user::passed_on_variables(),
                as_root: !user,
                time_limit: Duration::from_secs(timeout),
            };
            guest::run(&boot, &job, &mut io::stdout(), &mut io::stderr()).map(ExitCode::from)
        }
        Task::Bench { arguments } => bench::run(&arguments).map(|()| ExitCode::SUCCESS),
        Task::Servers(task) => servers::run(task).map(|()| ExitCode::SUCCESS),
        Task::Cycles { directory } => {
            cycles::run(directory.as_deref().unwrap_or(cargo::workspace()))
                .map(|()| ExitCode::SUCCESS)
        }
        Task::Shellcheck => shellcheck().map(|()| ExitCode::SUCCESS),
    }
}

fn shellcheck() -> Result<()> {
    install::missing(&[install::SHELLCHECK])?;
    Command::new("shellcheck")
        .current_dir(cargo::workspace())
        .args([".ci/run", "xtask/src/guest/init.sh"])
        .succeed()
}
