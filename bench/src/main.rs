//! Measures what syscomb costs, as ratios to native. See `docs/benchmarks.md`.
//!
//! A machine's speed drifts by more than the differences sought. So contenders
//! take turns at short batches, and each batch is compared only with the native
//! batch of its own round.

mod contender;
mod driver;
mod empty_tracepoint;
mod filter;
mod launch;
mod processes;
mod report;
mod results;
mod sections;
mod settings;
mod statistics;
mod turns;
mod worker;
mod workload;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use crate::contender::Contender;
use crate::processes::workspace;
use crate::results::Results;
use crate::sections::Section;
use crate::settings::Settings;

/// Measures syscomb, and writes the figures, tables and charts of docs/benchmarks.md.
#[derive(Parser)]
#[command(name = "cargo xtask bench", bin_name = "cargo xtask bench")]
struct Options {
    /// What to measure; other stored figures are kept [default: everything]
    sections: Vec<Section>,
    #[command(flatten)]
    settings: Settings,
    /// Print the figures without storing them, as --quick and --only do
    #[arg(long)]
    no_store: bool,
    /// Store them, whatever the other options, beside this copy of benchmarks.md
    #[arg(long, value_name = "FILE", conflicts_with = "no_store")]
    page: Option<PathBuf>,
    /// Measure nothing: write the tables and charts again from the stored figures
    #[arg(long, conflicts_with_all = ["sections", "no_store"])]
    render: bool,
    #[command(subcommand)]
    role: Option<Role>,
}

/// What this program starts itself as.
#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    Section { section: Section, settings: String },
    #[command(hide = true)]
    Worker { job: String },
    #[command(hide = true)]
    Flat {
        policy: PathBuf,
        #[arg(required = true, last = true)]
        command: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("bench: {error:#}");
    ExitCode::FAILURE
}

fn run(options: Options) -> Result<()> {
    match &options.role {
        Some(Role::Section { section, settings }) => {
            section.serve(&serde_json::from_str(settings)?)
        }
        Some(Role::Worker { job }) => worker::run(&serde_json::from_str(job)?),
        Some(Role::Flat { policy, command }) => filter::exec_flat(policy, command),
        None => measure(options),
    }
}

fn measure(options: Options) -> Result<()> {
    let settings = options.settings;
    let is_trial = options.no_store || settings.quick || !settings.only.is_empty();
    let stores = options.page.is_some() || !is_trial;
    let page = (options.page).unwrap_or_else(|| workspace().join("docs/benchmarks.md"));
    // A damaged file is refused before any time is spent.
    let mut stored = Results::read(&report::figures_beside(&page))?;
    if options.render {
        return report::write(&page, &stored);
    }

    let sections = match &options.sections[..] {
        [] => Section::all(),
        some => some.to_vec(),
    };
    let (mut fresh, mut failed) = (Results::default(), Vec::new());
    for section in sections {
        let start = Instant::now();
        let (results, outcome) = section.run_apart(&settings);
        report::print(&results);
        if stores {
            stored.update(&results);
            report::write(&page, &stored)?;
        }
        fresh.update(&results);
        match outcome {
            Ok(()) => eprintln!("bench: {section} took {:.0?}\n", start.elapsed()),
            Err(error) => {
                eprintln!("bench: FAILED: {section}: {error:#}\n");
                failed.push(section.to_string());
            }
        }
    }
    report::print_targets(&fresh);
    if stores {
        eprintln!("bench: wrote {}", page.display());
    }
    ensure!(
        failed.is_empty(),
        "these sections failed, and what they did not measure keeps its stored figures: {}",
        failed.join(", ")
    );
    // The guard's rows are named after who is timed, not after the contender.
    let guards = [Contender::Ebpf, Contender::EbpfLog];
    for only in &settings.only {
        let is_measured = fresh.0.values().any(|own| own.row(only).is_some());
        ensure!(
            is_measured || guards.iter().any(|guard| guard.name() == only),
            "these sections have no contender {only:?}"
        );
    }
    Ok(())
}
