//! `exec`, which health checks use too.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use serde_json::Value;
use syscomb_collector::{Process, sealed_file};

use super::annotations::{Exec, Settings};
use super::command_line::CommandLine;
use super::job::Job;
use super::monitor::{self, Descriptors};
use super::real::Runtime;
use super::{bundle, log};

pub fn exec(runtime: &Runtime, line: &CommandLine) -> anyhow::Result<Infallible> {
    let Some((at, id, state)) = find(runtime, line)? else {
        return runtime.exec(line.words());
    };
    let Some(settings) = Settings::of(&state["annotations"])? else {
        return runtime.exec(line.words());
    };
    let read = |path| anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(path)?)?);
    let process = line
        .option("p process")
        .map(|path| read(path).with_context(|| format!("cannot read {path:?}")));
    let mut process = process.transpose()?;
    let command = &line.words()[at + 1..];
    let command = command.strip_prefix(&["--".into()]).unwrap_or(command);
    let arguments = match &process {
        Some(process) => process["args"].clone(),
        None => Value::from_iter(command.iter().map(|word| word.to_string_lossy())),
    };
    let record = |action| log::record_exec(&settings.policy, id, action, arguments);
    let name = match &settings.exec {
        Exec::Allow => return record("allow").and_then(|()| runtime.exec(line.words())),
        Exec::Deny => {
            record("deny")?;
            bail!("this container allows no exec, since its annotation syscomb.exec is \"deny\"");
        }
        Exec::Policy(name) => record(name).map(|()| name)?,
    };

    let job = Job::new(name, settings.purpose, id)?;
    let pid = state["pid"].as_u64().and_then(|pid| pid.try_into().ok());
    let first = pid
        .and_then(|pid| Process::open(pid).ok())
        .context("the container is not running")?;
    let copy = Path::new(
        state["bundle"]
            .as_str()
            .context("the container has no bundle")?,
    );
    let descriptors = Descriptors::new(line, 0)?;
    let (mut added, mut command) = (vec![descriptors.option()], command.to_vec());
    match &mut process {
        Some(process) => descriptors.begin_with_launcher(Some(process))?,
        None => command.insert(0, descriptors.launcher().into()),
    }
    let mut files = monitor::start(job, &descriptors, copy, Some(first))?;
    if let Some(process) = process {
        added.push((
            "--process",
            format!("/proc/self/fd/{}", descriptors.first + files.len() as i32).into(),
        ));
        files.push(sealed_file(c"syscomb-process", process.to_string().as_bytes())?.into());
    }
    let words = [
        line.changed("p process preserve-fds", added, at + 1),
        command,
    ]
    .concat();
    runtime.exec_with(&words, descriptors.first, files)
}

/// The container's id with its place, and its state, unless it is known to have no policy. Asking the
/// real runtime takes as long as the exec itself.
fn find<'a>(
    runtime: &Runtime,
    line: &'a CommandLine,
) -> anyhow::Result<Option<(usize, &'a OsStr, Value)>> {
    let ask = |(at, id)| anyhow::Ok((at, id, runtime.state(line.globals(), id)?));
    match line.ids().find(|(_, id)| bundle::folder_for(id).exists()) {
        Some(known) => ask(known).map(Some),
        // There the copy's place depends on a variable, which its creator may have had otherwise.
        None if bundle::is_rootless() => Ok(line.ids().find_map(|id| ask(id).ok())),
        None => Ok(None),
    }
}
