//! `syscomb merge`

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use syscomb_policy::Policy;
use syscomb_review::Diff;
use syscomb_session::refuse_overwrite;

use super::files;
use super::printing::{new_findings, quoted};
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
    let paths = Vec::from_iter([&options.first].into_iter().chain(&options.others));
    let cannot_write = || format!("cannot write the policy to {:?}", options.output);
    let output = Output::prepare(&options.output).with_context(cannot_write)?;
    // An input may be replaced, but not written into.
    if let Output::Stream(_) = output {
        let inputs = Vec::from_iter(paths.iter().map(|path| ("input", path.as_path())));
        refuse_overwrite(&[("output", &options.output)], &inputs)?;
    }
    // A pipe can be read only once, and may keep us waiting. A file may be the output, and so
    // is read when no other writer can change it.
    let read_early = |path: &&PathBuf| (!path.is_file()).then(|| read_policy(path)).transpose();
    let early: Vec<_> = paths.iter().map(read_early).collect::<Result<_, _>>()?;
    let unite = || {
        let (merged, inputs) = union(&paths, &early)?;
        anyhow::Ok((merged.to_json(), (merged, inputs)))
    };
    let (merged, inputs) = output.modify(unite).with_context(cannot_write)??;

    for (path, input) in paths.iter().zip(&inputs) {
        merge_warnings(path, input, &merged)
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

/// Also returns the inputs, each with its points spelt as in the union.
fn union(paths: &[&PathBuf], early: &[Option<Policy>]) -> anyhow::Result<(Policy, Vec<Policy>)> {
    let read = |index: usize| (early[index].clone()).map_or_else(|| read_policy(paths[index]), Ok);
    let mut merged = read(0)?;
    let mut inputs = vec![merged.clone()];
    for (index, path) in paths.iter().enumerate().skip(1) {
        let other = files::respelt(read(index)?, &merged);
        let union = merged.merge(&other);
        merged = union.with_context(|| format!("cannot merge {path:?} into {:?}", paths[0]))?;
        inputs.push(other);
    }
    Ok((merged, inputs))
}

/// What became of `input` that its author would not expect of a union.
fn merge_warnings(path: &Path, input: &Policy, merged: &Policy) -> Vec<String> {
    let diff = Diff::state_by_state(input, merged);
    let mut lines = Vec::new();
    for state in diff.states {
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
        for (access, _) in state
            .resources
            .gained
            .iter()
            .filter(|(_, target)| target.is_none())
        {
            lines.push(format!("warning: in {subject}, \"{access}\" is no longer limited: another policy has no such list"));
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
