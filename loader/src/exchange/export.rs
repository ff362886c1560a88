//! `syscomb export`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use syscomb_formats::{Converted, Export, oci, systemd};
use syscomb_policy::{Action, Version};
use syscomb_session::refuse_overwrite;

use super::messages::{only_with, say_notes};
use crate::console;
use crate::shipped::read_policy;

const EXAMPLES: &str = "\
Examples:
  syscomb export --to oci app.json > seccomp.json
  syscomb export --to systemd --action kill nginx > syscomb.conf
  syscomb export --to kubernetes --startup no-new-privs app.json | kubectl apply -f -";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// What to write
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    /// The policy: a file, or the name of a shipped one
    file: PathBuf,
    /// What a call outside the policy gets: errno, kill or log
    #[arg(long, default_value_t)]
    action: Action,
    /// Which calls to add for the time before the program's entry point
    #[arg(long, value_name = "CALLS", default_value = "full")]
    startup: Startup,
    /// systemd: what to do with a call that has argument conditions [default: fail in version 1, else allow]
    #[arg(long, value_name = "CHOICE")]
    conditions: Option<Conditions>,
    /// kubernetes: the resource's name [default: from the file's]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// JSON for Docker, Podman, runc, crun and a Pod's localhostProfile
    Oci,
    /// A drop-in for a service
    Systemd,
    /// A SeccompProfile for the Security Profiles Operator
    Kubernetes,
}

#[derive(Clone, Copy, ValueEnum)]
enum Startup {
    /// Those of the runtime and the dynamic loader
    Full,
    /// Fewer, for a container that runs with no-new-privileges
    NoNewPrivs,
    /// Add nothing
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Conditions {
    /// Allow it with any arguments
    Allow,
    /// Never allow it
    Refuse,
}

pub fn export(options: Options) -> Result<()> {
    let Options {
        to, file, action, ..
    } = &options;
    let conditions = [("--conditions", options.conditions.is_some())];
    only_with("--to systemd", *to == Format::Systemd, &conditions)?;
    let name = [("--name", options.name.is_some())];
    only_with("--to kubernetes", *to == Format::Kubernetes, &name)?;

    refuse_overwrite(&[("output", "/dev/stdout".as_ref())], &[("policy", file)])?;
    let policy = read_policy(file)?;
    let how = Export {
        action: *action,
        startup: match options.startup {
            Startup::Full => syscomb_formats::Startup::Full,
            Startup::NoNewPrivs => syscomb_formats::Startup::NoNewPrivileges,
            Startup::None => syscomb_formats::Startup::Nothing,
        },
    };
    let converted = match to {
        Format::Oci => oci::export(&policy, how),
        Format::Kubernetes => {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let name = options
                .name
                .clone()
                .unwrap_or_else(|| oci::resource_name(&stem));
            oci::export_resource(&policy, how, &name)
        }
        Format::Systemd => {
            let conditions = match options.conditions {
                // Every policy that `learn` writes has some.
                None if policy.version() == Version::Two => systemd::Conditions::Allow,
                None => systemd::Conditions::Fail,
                Some(Conditions::Allow) => systemd::Conditions::Allow,
                Some(Conditions::Refuse) => systemd::Conditions::Refuse,
            };
            systemd::export(&policy, how, conditions)
        }
    };
    let Converted { result, notes } =
        converted.with_context(|| format!("cannot export {file:?}"))?;
    say_notes(&notes);
    console::print(result)
}
