//! `syscomb graph`, of a policy or of an audit record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};
use encoding_rs_io::DecodeReaderBytesBuilder;
use syscomb_policy::Policy;
use syscomb_review::diagram;
use syscomb_review::provenance::{Provenance, begins_record};

use crate::console;
use crate::failure::{Failure, Status};
use crate::shipped::read_policy;

/// No policy is longer, and no first line of a record.
const MAX_HEAD: u64 = 64 << 20;

#[derive(Args)]
pub struct Options {
    /// A policy, or a record that `audit` wrote
    file: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Dot)]
    format: Format,
    /// The same as --format mermaid
    #[arg(long, conflicts_with = "format")]
    mermaid: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For Graphviz
    Dot,
    /// For a policy only
    Mermaid,
    /// W3C PROV-JSON, for a record only
    #[value(alias = "prov-json")]
    Prov,
}

enum Subject {
    Policy(Policy),
    Record(Provenance),
}

pub fn graph(options: &Options) -> Result<Status, Failure> {
    console::print(draw(options)?)?;
    Ok(0)
}

fn draw(
    Options {
        file,
        format,
        mermaid,
    }: &Options,
) -> anyhow::Result<String> {
    let opened = File::open(file).ok().filter(|_| !file.is_dir());
    let subject = opened.map(read).transpose();
    let subject = match subject
        .with_context(|| format!("cannot read {file:?}"))?
        .flatten()
    {
        Some(subject) => subject,
        None => Subject::Policy(read_policy(file)?),
    };
    if let Subject::Record(graph) = &subject {
        for warning in graph.warnings() {
            console::say(format_args!("warning: the graph is incomplete; {warning}"));
        }
    }
    Ok(
        match (subject, if *mermaid { Format::Mermaid } else { *format }) {
            (Subject::Policy(policy), Format::Dot) => diagram::dot(&policy),
            (Subject::Policy(policy), Format::Mermaid) => diagram::mermaid(&policy),
            (Subject::Policy(_), Format::Prov) => {
                bail!("{file:?} is a policy; PROV-JSON is for audit records")
            }
            (Subject::Record(graph), Format::Dot) => graph.dot(),
            (Subject::Record(graph), Format::Prov) => graph.prov_json(),
            (Subject::Record(_), Format::Mermaid) => {
                bail!("{file:?} is an audit record; Mermaid is for policies")
            }
        },
    )
}

/// `None` for a policy that can be read again, in the usual way.
fn read(file: File) -> anyhow::Result<Option<Subject>> {
    let is_regular = file.metadata()?.is_file();
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let mut input = BufReader::new(decoded).take(MAX_HEAD);
    let mut head = Vec::new();
    while input.read_until(b'\n', &mut head)? > 0 && head.trim_ascii_end().is_empty() {}
    if begins_record(head.trim_ascii()) {
        let whole = io::Cursor::new(head).chain(input.into_inner());
        return Ok(Some(Subject::Record(Provenance::read(whole)?)));
    }
    if is_regular {
        return Ok(None);
    }
    input.read_to_end(&mut head)?;
    Ok(Some(Subject::Policy(Policy::from_json(&head)?)))
}
