//! The commands that work on policies and run nothing.

mod check;
mod diff;
pub mod files;
mod graph;
mod merge;
mod printing;
mod report;
pub mod show;
mod update;

use std::path::PathBuf;

use clap::Subcommand;

use crate::failure::{Failure, Status};

const UPDATE_EXAMPLES: &str = "\
Examples:
  syscomb run --policy app.json --action log --log app.log -- app
  syscomb update app.json app.log

Exit status: 0 if the policy was written or needs nothing, 1 if the additions
were not confirmed, 125 on failure.";

const GRAPH_EXAMPLES: &str = "\
Examples:
  syscomb graph app.json | dot -Tsvg > app.svg
  syscomb graph nginx --mermaid
  syscomb graph record.jsonl --format prov";

#[derive(Subcommand)]
pub enum Command {
    /// Look for mistakes in a policy; exit 1 if there are any
    #[command(after_help = check::EXAMPLES)]
    Check {
        /// The policy: a file, or the name of a shipped one
        file: PathBuf,
    },
    /// Print what a policy allows in each state
    #[command(after_help = show::EXAMPLES)]
    Show {
        /// The policy: a file, or the name of a shipped one
        file: PathBuf,
    },
    /// Add to a policy what violation logs say that it lacks
    #[command(after_help = UPDATE_EXAMPLES)]
    Update(update::Options),
    /// Write the union of policies, matching states by their points
    Merge(merge::Options),
    /// Print what each state gained and lost from A to B; exit 1 if they differ
    #[command(after_help = diff::EXAMPLES)]
    Diff {
        /// The earlier policy
        a: PathBuf,
        /// The later one
        b: PathBuf,
    },
    /// Say what each kind of process can still do, and why
    Report(report::Options),
    /// Draw a policy's states, or the provenance in an audit record
    #[command(after_help = GRAPH_EXAMPLES)]
    Graph(graph::Options),
}

impl Command {
    pub fn run(self) -> Result<Status, Failure> {
        match self {
            Command::Check { file } => check::check(&file),
            Command::Show { file } => show::show(&file),
            Command::Update(options) => update::update(&options),
            Command::Merge(options) => merge::merge(&options),
            Command::Diff { a, b } => diff::diff(&a, &b),
            Command::Report(options) => report::report(&options),
            Command::Graph(options) => graph::graph(&options),
        }
    }
}
