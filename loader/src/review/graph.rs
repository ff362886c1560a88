//! `syscomb graph`, of a policy or of an audit record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};
use syscomb_policy::{Policy, decode_stream, refuse_compressed};
use syscomb_review::diagram;
use syscomb_review::provenance::{Provenance, begins_record};

use crate::console;
use crate::failure::{Failure, Status};
use crate::shipped::read_policy;

/// No policy is longer.
const MAX_POLICY: u64 = 64 << 20;
/// Enough to get past a partial first line.
const HEAD: u64 = 256 << 10;
/// Records that follow each other in a file have their warnings each.
const MAX_WARNINGS: usize = 32;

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
    draw(options)?;
    Ok(0)
}

fn draw(
    Options {
        file,
        format,
        mermaid,
    }: &Options,
) -> anyhow::Result<()> {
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
        for warning in graph.warnings().take(MAX_WARNINGS) {
            console::say(format_args!("warning: the graph is incomplete; {warning}"));
        }
    }
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match (subject, if *mermaid { Format::Mermaid } else { *format }) {
        (Subject::Policy(policy), Format::Dot) => out.write_all(diagram::dot(&policy).as_bytes()),
        (Subject::Policy(policy), Format::Mermaid) => {
            out.write_all(diagram::mermaid(&policy).as_bytes())
        }
        (Subject::Policy(_), Format::Prov) => {
            bail!("{file:?} is a policy; PROV-JSON is for audit records")
        }
        (Subject::Record(graph), Format::Dot) => graph.dot(&mut out),
        (Subject::Record(graph), Format::Prov) => graph.prov_json(&mut out),
        (Subject::Record(_), Format::Mermaid) => {
            bail!("{file:?} is an audit record; Mermaid is for policies")
        }
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// `None` for a policy that can be read again, in the usual way.
fn read(file: File) -> anyhow::Result<Option<Subject>> {
    let is_regular = file.metadata()?.is_file();
    let mut raw = BufReader::new(file);
    refuse_compressed(raw.fill_buf()?)?;
    // Truncating a file under its writer can leave a hole. A device's zeros would never end.
    while is_regular
        && let hole @ 1.. = raw
            .fill_buf()?
            .iter()
            .take_while(|&&byte| byte == 0)
            .count()
    {
        raw.consume(hole);
    }
    let mut input = BufReader::new(decode_stream(raw));
    let mut head = Vec::new();
    (&mut input).take(HEAD).read_to_end(&mut head)?;
    if begins_record(&head) {
        return Ok(Some(Subject::Record(Provenance::read(head.chain(input))?)));
    }
    if is_regular {
        return Ok(None);
    }
    input.take(MAX_POLICY).read_to_end(&mut head)?;
    Ok(Some(Subject::Policy(Policy::from_json(&head)?)))
}
