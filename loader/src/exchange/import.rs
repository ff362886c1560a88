//! `syscomb import`

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use nix::sys::utsname::uname;
use syscomb_formats::oci::{self, Capability, Host, Kernel};
use syscomb_formats::{Converted, Disk, Inputs, Unknown, minijail, parse_integer, systemd};
use syscomb_policy::Policy;
use syscomb_session::refuse_overwrite;

use super::messages::{only_with, say_notes, shown};
use crate::console::{self, counted};
use crate::output::Output;

const EXAMPLES: &str = "\
Examples:
  syscomb import --from oci default.json --cap NET_BIND_SERVICE -o app.json
  syscomb import --from systemd /lib/systemd/system/redis-server.service -o redis.json
  syscomb import --from minijail block.policy --include-dir seccomp -o block.json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// What FILE is
    #[arg(long, value_name = "FORMAT")]
    from: Format,
    /// The file to read
    file: PathBuf,
    /// Where to write the policy
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Leave out names that are no syscall and misspelt keys of a unit, in place of failing
    #[arg(long)]
    skip_unknown: bool,
    /// oci: the capabilities held, for "includes" and "excludes" [default: none]
    #[arg(long = "cap", value_name = "CAP", value_delimiter = ',')]
    capabilities: Vec<Capability>,
    /// oci: the version of Linux, for "minKernel" [default: this machine's]
    #[arg(long, value_name = "VERSION")]
    kernel: Option<Kernel>,
    /// oci: which of the file's SeccompProfiles to take [default: the first]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// oci: the file that holds the "baseProfileName" [default: FILE, or one beside it]
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    /// minijail: look here first for the files of @include
    #[arg(long = "include-dir", value_name = "DIRECTORY")]
    include_directories: Vec<PathBuf>,
    /// minijail: give a constant its value
    #[arg(long = "define", value_name = "NAME=NUMBER", value_parser = definition)]
    defines: Vec<(String, u64)>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// An OCI, Docker or Podman profile, a runtime's config.json or a Kubernetes SeccompProfile
    #[value(alias = "kubernetes")]
    Oci,
    /// A unit, with its drop-ins
    Systemd,
    /// A .policy file, with its includes
    Minijail,
}

pub fn import(options: Options) -> Result<()> {
    options.check()?;
    let (file, output) = (&options.file, &options.output);
    let mut inputs = Inputs::new(&Disk);
    refuse_overwrite(&[("output", output)], &[("source", file)])?;
    let Converted { result, notes } = options
        .convert(&mut inputs)
        .map_err(|error| anyhow!(shown(&format!("cannot import {file:?}: {error:#}"))))?;
    let sources = inputs.paths().iter().chain(&options.base);
    let sources = Vec::from_iter(sources.map(|path| ("source", path.as_path())));
    refuse_overwrite(&[("output", output)], &sources)?;
    Output::prepare(output)
        .and_then(|output| output.write(&result.to_json()))
        .with_context(|| format!("cannot write {output:?}"))?;
    say_notes(&notes);
    let allowed = counted(
        result.compile().states[0].table.numbers().count(),
        "syscall",
    );
    console::say(format_args!("wrote {output:?}, which allows {allowed}"));
    Ok(())
}

impl Options {
    fn check(&self) -> Result<()> {
        let of_oci = [
            ("--cap", !self.capabilities.is_empty()),
            ("--kernel", self.kernel.is_some()),
            ("--profile", self.profile.is_some()),
            ("--base", self.base.is_some()),
        ];
        let of_minijail = [
            ("--include-dir", !self.include_directories.is_empty()),
            ("--define", !self.defines.is_empty()),
        ];
        only_with("--from oci", self.from == Format::Oci, &of_oci)?;
        only_with(
            "--from minijail",
            self.from == Format::Minijail,
            &of_minijail,
        )
    }

    fn convert(&self, inputs: &mut Inputs) -> Result<Converted<Policy>> {
        let unknown = if self.skip_unknown {
            Unknown::Skip
        } else {
            Unknown::Fail
        };
        match self.from {
            Format::Oci => {
                let running = || uname()?.release().to_string_lossy().parse();
                let options = oci::Options {
                    host: Host {
                        capabilities: self.capabilities.clone(),
                        kernel: self.kernel.map_or_else(running, Ok)?,
                    },
                    profile: self.profile.clone(),
                    base: self.base.clone(),
                    unknown,
                };
                oci::import(inputs, &self.file, &options)
            }
            Format::Systemd => systemd::import(inputs, &self.file, unknown),
            Format::Minijail => {
                let options = minijail::Options {
                    include_directories: self.include_directories.clone(),
                    defines: self.defines.clone(),
                    unknown,
                };
                minijail::import(inputs, &self.file, &options)
            }
        }
    }
}

fn definition(text: &str) -> Result<(String, u64)> {
    let (name, value) = text.split_once('=').context("\"=\" is missing")?;
    let value = parse_integer(value).context("the value is not a 64-bit number")?;
    Ok((name.to_owned(), value))
}
