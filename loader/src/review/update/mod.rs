//! `syscomb update`

mod preview;

use std::fs::File;
use std::io::{self, BufReader, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use clap::Args;
use syscomb_policy::Policy;
use syscomb_review::{Logs, Update};
use syscomb_session::read_policy;

use super::printing::refuse_printing_to;
use crate::console::{self, counted};
use crate::failure::{FINDINGS, Failure, Status};
use crate::output::{self, Output};

#[derive(Args)]
pub struct Options {
    /// The policy, which is rewritten in place
    file: PathBuf,
    /// What `run --log` wrote
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// Do not ask. The program can forge its log, so trust only one that ran on good input
    #[arg(short, long)]
    yes: bool,
}

pub fn update(options: &Options) -> Result<Status, Failure> {
    let Options { file, logs, yes } = options;
    let log = &logs[0];
    crate::shipped::refuse_to_change(file)?;
    let inputs = logs.iter().map(|log| ("log", &**log));
    refuse_printing_to(&Vec::from_iter(inputs.chain([("policy", &**file)])))?;
    let policy = output::between_writes(file, || read_policy(file)).map_err(|error| {
        if log.is_file() && read_policy(log).is_ok() {
            anyhow!("{error}; {log:?} is a policy, and the policy comes first, then the log")
        } else {
            error.into()
        }
    })?;
    if !file.is_file() {
        return Err(anyhow!("{file:?} is no regular file, so it cannot be updated").into());
    }
    let mut reading = Logs::of(&policy);
    for log in logs {
        let reader = File::open(log).with_context(|| format!("cannot read the log {log:?}"))?;
        reading
            .read(BufReader::new(reader))
            .with_context(|| format!("{log:?}"))?;
    }
    let update = reading
        .update()
        .with_context(|| format!("cannot update {file:?}"))?;
    for (log, warnings) in logs.iter().zip(&update.warnings) {
        warnings
            .iter()
            .for_each(|warning| console::say(format_args!("warning: {log:?}: {warning}")));
    }
    console::print(preview::preview(&policy, &update, logs))?;
    if update.additions.is_empty() {
        console::say(format_args!(
            "nothing to add to {file:?}: {}",
            why_nothing(&update)
        ));
        return Ok(0);
    }

    if !yes && !io::stdin().is_terminal() {
        console::say(format_args!(
            "{file:?} is unchanged: there is no terminal to ask on; --yes adds all this without asking"
        ));
        return Ok(FINDINGS);
    }
    let cannot_write = || format!("cannot write the policy to {file:?}");
    let output = Output::prepare(file).with_context(cannot_write)?;
    if !yes && !console::confirm("The program can forge its log. Allow all this?")? {
        console::say(format_args!("{file:?} is unchanged"));
        return Ok(FINDINGS);
    }
    let widen = || anyhow::Ok((widened(options, &policy, &update)?.to_json(), ()));
    output.modify(widen).with_context(cannot_write)??;
    console::say(format_args!(
        "wrote {file:?}; it applies from the program's next start"
    ));
    Ok(0)
}

fn why_nothing(update: &Update) -> String {
    match (update.violations, update.withheld.len()) {
        (0, _) => "the log holds no violation".to_owned(),
        (_, 0) => "it already allows all that is in the log".to_owned(),
        (_, withheld) => format!("{} of the log cannot be added", counted(withheld, "item")),
    }
}

/// Another writer may have had its turn since `original` was read. A person's yes holds only
/// for what was shown.
fn widened(options: &Options, original: &Policy, update: &Update) -> anyhow::Result<Policy> {
    let Options { file, yes, .. } = options;
    let current = read_policy(file)?;
    if current == *original {
        return Ok(update.policy.clone());
    }
    let rebased = yes.then(|| update.rebased(original, &current)).flatten();
    rebased.with_context(|| {
        format!("{file:?} was changed meanwhile, and is left as it is; run update again")
    })
}
