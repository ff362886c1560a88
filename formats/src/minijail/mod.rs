//! Minijail policy files, in the syntax of `minijail0` and of its policy compiler.

mod dialect;
mod statement;
mod tokens;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use syscomb_policy::Policy;

use crate::files::directory_of;
use crate::names::{Names, name};
use crate::rules::Outcome;
use crate::{Converted, Inputs, Unknown, limits};
use dialect::{Dialect, Line};
use statement::{Filter, Parser, Statement, compiler_feature};
use tokens::{Text, each_statement};

/// The compiler's own limit, of files within one another.
const DEEPEST_INCLUDE: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to look first for the last component of an `@include`.
    pub include_directories: Vec<PathBuf>,
    /// Constants that come before the built-in ones.
    pub defines: Vec<(String, u64)>,
    pub unknown: Unknown,
}

pub fn import(inputs: &mut Inputs, path: &Path, options: &Options) -> Result<Converted<Policy>> {
    let mut reader = Reader {
        inputs,
        options,
        dialect: Dialect::default(),
        default: None,
        names: Names::new(options.unknown),
        lines: BTreeMap::new(),
        rule_count: 0,
        notes: Vec::new(),
    };
    reader.read(path, 0)?;
    ensure!(!reader.lines.is_empty(), "the file has no rule for x86-64");
    let (default, mut notes) = (reader.default.unwrap_or(Outcome::Kill), reader.notes);
    let rules = reader.dialect.rules(&reader.lines, default, &mut notes)?;
    notes.extend(reader.names.notes());
    rules.into_policy(notes)
}

struct Reader<'a, 'b> {
    inputs: &'a mut Inputs<'b>,
    options: &'a Options,
    dialect: Dialect,
    /// As `@default` or `@denylist` gives it.
    default: Option<Outcome>,
    names: Names,
    lines: BTreeMap<u32, Vec<Line>>,
    rule_count: usize,
    notes: Vec<String>,
}

impl Reader<'_, '_> {
    fn read(&mut self, path: &Path, depth: usize) -> Result<()> {
        ensure!(
            depth < DEEPEST_INCLUDE,
            "the includes form a cycle, or nest deeper than the limit of {DEEPEST_INCLUDE} files"
        );
        let file = if depth == 0 {
            String::new()
        } else {
            format!("{path:?}, ")
        };
        each_statement(&self.inputs.read(path)?, |text| {
            let place = format!("{file}line {}", text.number);
            let line = text.code.trim();
            let (word, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let read = match word {
                "@include" => {
                    if depth > 0 {
                        self.dialect.needs_compiler(&place, "a nested @include");
                    }
                    let found = self.find(rest.trim(), path);
                    found.and_then(|found| self.read(&found, depth + 1))
                }
                // It only orders the compiled filter.
                "@frequency" => Ok(()),
                _ if word.starts_with('@') => {
                    self.dialect.needs_compiler(&place, word);
                    self.directive(word, rest.trim())
                }
                _ => self.statement(text, &place),
            };
            read.context(place)
        })
    }

    fn directive(&mut self, word: &str, rest: &str) -> Result<()> {
        let default = match (word, rest) {
            ("@default", "kill" | "kill-process" | "kill-thread" | "trap") => Outcome::Kill,
            ("@denylist", "") => Outcome::Allow,
            _ => bail!(
                "cannot express the directive {:?}",
                [word, rest].join(" ").trim()
            ),
        };
        ensure!(
            default == Outcome::Kill || self.default.is_some() || self.lines.is_empty(),
            "@denylist must come before the first rule"
        );
        ensure!(
            *self.default.get_or_insert(default) == default,
            "@denylist allows the calls that no rule names, and @default refuses them"
        );
        Ok(())
    }

    fn find(&mut self, written: &str, includer: &Path) -> Result<PathBuf> {
        let (written, beside) = (Path::new(written), directory_of(includer));
        let file = written.file_name().context("@include names no file")?;
        let as_written = beside.join(written);
        let given = self
            .options
            .include_directories
            .iter()
            .map(|directory| directory.join(file));
        let mut candidates = given.chain([as_written.clone(), beside.join(file)]);
        let found = candidates.find(|candidate| self.inputs.files.is_file(candidate));
        let found = found.with_context(|| {
            format!("cannot find the include {written:?}; name its directory with --include-dir")
        })?;
        if found != as_written {
            self.notes
                .push(format!("read {found:?} for the include {written:?}"));
        }
        Ok(found)
    }

    fn statement(&mut self, text: &Text, place: &str) -> Result<()> {
        let Statement {
            names,
            filters,
            logs,
        } = Parser::new(&text.code, &self.options.defines)?.statement()?;
        if logs {
            self.notes
                .push("what \"log\" lets through is allowed, and no longer logged".into());
        }
        if let Some(feature) = compiler_feature(text) {
            self.dialect.needs_compiler(place, feature);
        }
        let (filters, origin) = (Rc::<[Filter]>::from(filters), Rc::<str>::from(place));
        let is_plain = |filters: &[Filter]| matches!(filters, [Filter::Always(Outcome::Allow)]);
        for written in names {
            let Some(call) = self.names.resolve(written)? else {
                continue;
            };
            self.rule_count += filters.iter().map(Filter::rule_count).sum::<usize>();
            ensure!(
                self.rule_count <= limits::RULES,
                "more rules than the limit of {}",
                limits::RULES
            );
            let lines = self.lines.entry(call).or_default();
            if !is_plain(&filters) && lines.iter().any(|line| !is_plain(&line.filters)) {
                let feature = format!("a second filter for {}", name(call));
                self.dialect.needs_compiler(place, &feature);
            }
            lines.push(Line {
                filters: filters.clone(),
                origin: origin.clone(),
            });
        }
        Ok(())
    }
}
