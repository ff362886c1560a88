//! Learns, verifies and measures the shipped policies. `cargo xtask servers` runs it.
#![forbid(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use syscomb_policy::Policy;
use syscomb_servers::{RECIPES, Recipe, STRATEGIES, Trainer, abilities, figures};

#[derive(Parser)]
enum Task {
    /// Learn policies until they stop growing
    Learn {
        /// Add to the shipped policy, and do not start afresh
        #[arg(long)]
        append: bool,
        /// Learn the policy for the paper's measures, and not the shipped one
        #[arg(long)]
        exact: bool,
        #[command(flatten)]
        choice: Choice,
    },
    /// Run the loads and operations under `kill`, under each strategy
    Verify {
        /// How many times in a row
        #[arg(long, default_value_t = 5)]
        runs: usize,
        #[command(flatten)]
        choice: Choice,
    },
    /// Print what the shipped policies leave, and the SysComb paper's measures
    Figures,
}

#[derive(Args)]
struct Choice {
    /// The command, with its library beside it, where an ordinary user can read them
    #[arg(long, value_name = "PATH")]
    syscomb: PathBuf,
    /// The servers; all nine if there are none
    #[arg(value_parser = Recipe::named)]
    names: Vec<&'static Recipe>,
}

impl Choice {
    /// One server's failure does not hold up the others.
    fn each(&self, task: impl Fn(&str, Trainer) -> Result<()>) -> Result<()> {
        let syscomb = std::path::absolute(&self.syscomb)?;
        let mut failed = Vec::new();
        for recipe in if self.names.is_empty() {
            RECIPES
        } else {
            &self.names
        } {
            let done =
                Trainer::new(recipe, &syscomb).and_then(|trainer| task(recipe.name, trainer));
            if let Err(error) = done {
                eprintln!("{error:#}");
                failed.push(recipe.name);
            }
        }
        ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
        Ok(())
    }
}

fn main() -> ExitCode {
    let done = match Task::parse() {
        Task::Learn {
            append,
            exact,
            choice,
        } => choice.each(|name, trainer| learn(&file_of(name, exact), trainer, append, exact)),
        Task::Verify { runs, choice } => choice.each(|name, trainer| verify(name, trainer, runs)),
        Task::Figures => tables().map(|tables| print!("{}", tables.join("\n"))),
    };
    if let Err(error) = done {
        eprintln!("syscomb-servers: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn file_of(name: &str, is_exact: bool) -> PathBuf {
    let folder = if is_exact {
        "exact"
    } else {
        "../../policies/servers"
    };
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("{folder}/{name}.json"))
}

fn read(file: &Path) -> Result<Policy> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {file:?}"))?;
    Ok(Policy::from_json(&bytes)?)
}

fn learn(file: &Path, mut trainer: Trainer, append: bool, is_exact: bool) -> Result<()> {
    let policy = trainer.learn(append.then(|| read(file)).transpose()?, is_exact)?;
    let draft = file.with_extension("draft");
    fs::write(&draft, policy.to_json())?;
    fs::rename(draft, file)?;
    println!("learned {file:?}");
    Ok(())
}

fn verify(name: &str, mut trainer: Trainer, runs: usize) -> Result<()> {
    let policy = read(&file_of(name, false))?;
    for mode in STRATEGIES {
        for run in 1..=runs {
            let violations = trainer.enforce(&policy, mode)?;
            ensure!(
                violations.is_empty(),
                "{name}, {mode}, run {run}:\n{violations}"
            );
        }
        println!("{name}, {mode}: no violation in {runs} runs");
    }
    Ok(())
}

/// What the shipped policies leave, and the paper's measures of the exact ones.
fn tables() -> Result<[String; 2]> {
    let all = |is_exact| {
        RECIPES
            .iter()
            .map(|it| Ok((it.name, read(&file_of(it.name, is_exact))?)))
            .collect::<Result<Vec<_>>>()
    };
    Ok([abilities(&all(false)?), figures(&all(true)?)?])
}

#[test]
fn the_manual_has_the_policies_figures() -> Result<()> {
    for table in tables()? {
        ensure!(
            include_str!("../../../docs/servers.md").contains(&table),
            "docs/servers.md should say:\n{table}"
        );
    }
    Ok(())
}
