//! `syscomb merge`

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use syscomb_policy::Policy;
use syscomb_review::Diff;

use super::{files, new_findings, quoted};
use crate::console::{self, counted};
use crate::failure::{Failure, Status};
use crate::output::Output;
use crate::shipped::read_policy;

const EXAMPLES: &str = "\
Examples:
  syscomb merge monday.json tuesday.json -o app.json
  syscomb merge nginx -o nginx.json    # a copy of a shipped policy";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The policy whose states keep their ids and names
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The policies to add to it; with none, the result is a copy of A
    #[arg(value_name = "B")]
    others: Vec<PathBuf>,
    /// Where to write the result, which may be one of the inputs
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn merge(options: &Options) -> Result<Status, Failure> {
    let mut merged = read_policy(&options.first)?;
    let mut inputs = vec![merged.clone()];
    for path in &options.others {
        let other = files::respelt(read_policy(path)?, &merged);
        let union = merged.merge(&other);
        merged =
            union.with_context(|| format!("cannot merge {path:?} into {:?}", options.first))?;
        inputs.push(other);
    }
    let written = Output::prepare(&options.output).and_then(|file| file.write(&merged.to_json()));
    written.with_context(|| format!("cannot write the policy to {:?}", options.output))?;

    let paths = [&options.first].into_iter().chain(&options.others);
    for (path, input) in paths.zip(&inputs) {
        surprises(path, input, &merged)
            .iter()
            .for_each(console::say);
    }
    for finding in new_findings(&inputs, &merged) {
        console::say(format_args!("warning: {finding}"));
    }
    let states = counted(merged.states().len(), "state");
    console::say(format_args!("wrote {:?}, with {states}", options.output));
    Ok(0)
}

/// What became of `input` that its author would not expect of a union.
fn surprises(path: &Path, input: &Policy, merged: &Policy) -> Vec<String> {
    let diff = Diff::between(input, merged);
    let mut lines = Vec::new();
    for state in &diff.states {
        let (Some(before), Some(after)) = (state.before, state.after) else {
            continue;
        };
        let subject = format!("state {} of {path:?}", quoted(input, before));
        if let Some((Some(_), _)) = state.name {
            lines.push(format!("{subject} is now named {}", quoted(merged, after)));
        }
        if let Some((_, Some(point))) = &state.point {
            lines.push(format!("{subject} now has the point {point}"));
        }
        for entry in state.lifted() {
            lines.push(format!(
                "warning: in {subject}, \"{entry}\" no longer holds: another policy's entry outranks it"
            ));
        }
    }
    for (file, recorded, _) in &diff.builds {
        if recorded.is_some() {
            lines.push(format!(
                "warning: {path:?} was learned on another build of {file:?}"
            ));
        }
    }
    lines
}
