//! `create` and `run`.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};
use std::{env, fs};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::annotations::{Exec, Settings};
use super::command_line::{CommandLine, Verb};
use super::job::{self, Job};
use super::monitor::{self, Descriptors};
use super::real::Runtime;
use super::{bundle, log};

pub fn create(runtime: &Runtime, line: &CommandLine) -> anyhow::Result<Infallible> {
    let folder = Path::new(line.option("b bundle").unwrap_or_default());
    let file = folder.join(line.option("f config").unwrap_or(bundle::CONFIG.as_ref()));
    // What cannot be read is the real runtime's to report, unless it may be meant for us.
    let text = fs::read(&file).unwrap_or_default();
    let mut config = match serde_json::from_slice::<Value>(&text) {
        Err(_) if memchr::memmem::find(&text, b"\"syscomb.").is_none() => Value::Null,
        config => config.with_context(|| format!("cannot read {file:?}"))?,
    };
    let Some(settings) = Settings::of(&config["annotations"])? else {
        return runtime.exec(line.words());
    };
    ensure!(
        line.verb != Some(Verb::Restore),
        "a container with a policy cannot be restored from a checkpoint"
    );
    let id = line
        .ids()
        .next_back()
        .map(|(_, id)| id)
        .filter(|id| is_plain(id));
    let id = id.context(
        "the container has no id, or one with other characters than letters, digits and _+-.",
    )?;
    let job = Job::new(&settings.policy, settings.purpose, id)?;
    if let Exec::Policy(name) = &settings.exec {
        Job::new(name, settings.purpose, id).context("syscomb.exec")?;
    }

    let descriptors = Descriptors::new(line, activated_sockets())?;
    descriptors.begin_with_launcher(config.get_mut("process"))?;
    let folder = path::absolute(Path::new(".").join(folder))?;
    let copy = bundle::copy(
        config,
        &folder,
        id,
        &[job::policy_folder()?, log::folder()?],
    )?;
    let files =
        monitor::start(job, &descriptors, &copy, None).inspect_err(|_| bundle::remove(&copy))?;
    let mut added = vec![("--bundle", copy.into()), descriptors.option()];
    // runc looks for it from the bundle.
    added.extend(
        line.option("console-socket")
            .map(|it| ("--console-socket", folder.join(it).into())),
    );
    let words = line.changed(
        "b bundle f config console-socket preserve-fds",
        added,
        line.words().len(),
    );
    runtime.exec_with(&words, descriptors.first, files)
}

/// As the runtimes ask of an id.
fn is_plain(id: &OsStr) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"_+-.".contains(byte);
    id.as_bytes().iter().all(is_allowed) && Path::new(id).file_name().is_some()
}

/// The real runtime passes them on before the preserved descriptors.
fn activated_sockets() -> u16 {
    let count = || env::var("LISTEN_FDS").ok()?.parse().ok();
    let is_ours = env::var("LISTEN_PID").is_ok_and(|pid| pid == std::process::id().to_string());
    count().filter(|_| is_ours).unwrap_or(0)
}
