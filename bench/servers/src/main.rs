//! Learns, verifies and measures the shipped policies. `cargo xtask servers` runs it.
#![forbid(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use syscomb_policy::Policy;
use syscomb_servers::{RECIPES, Recipe, STRATEGIES, Trainer, figures};

#[derive(Parser)]
enum Task {
    /// Learn policies until they stop growing
    Learn {
        /// Add to the shipped policy, and do not start afresh
        #[arg(long)]
        append: bool,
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
    /// Print the SysComb paper's measures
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
        Task::Learn { append, choice } => choice.each(|name, trainer| learn(name, trainer, append)),
        Task::Verify { runs, choice } => choice.each(|name, trainer| verify(name, trainer, runs)),
        Task::Figures => shipped_figures().map(|tables| print!("{tables}")),
    };
    if let Err(error) = done {
        eprintln!("syscomb-servers: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn file_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../policies/servers/{name}.json"))
}

fn shipped(name: &str) -> Result<Policy> {
    let bytes = fs::read(file_of(name)).with_context(|| format!("cannot read {name}'s policy"))?;
    Ok(Policy::from_json(&bytes)?)
}

fn learn(name: &str, mut trainer: Trainer, append: bool) -> Result<()> {
    let policy = trainer.learn(append.then(|| shipped(name)).transpose()?)?;
    let draft = file_of(name).with_extension("draft");
    fs::write(&draft, policy.to_json())?;
    fs::rename(draft, file_of(name))?;
    println!("{name}: learned");
    Ok(())
}

fn verify(name: &str, mut trainer: Trainer, runs: usize) -> Result<()> {
    let policy = shipped(name)?;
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

fn shipped_figures() -> Result<String> {
    let policies = RECIPES
        .iter()
        .map(|recipe| Ok((recipe.name, shipped(recipe.name)?)));
    figures(&policies.collect::<Result<Vec<_>>>()?)
}

#[test]
fn the_manual_has_the_shipped_policies_figures() -> Result<()> {
    let (manual, tables) = (include_str!("../../../docs/servers.md"), shipped_figures()?);
    ensure!(
        manual.contains(&tables),
        "docs/servers.md should say:\n{tables}"
    );
    Ok(())
}
