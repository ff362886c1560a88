//! Minijail policy files, in the syntax of `minijail0` and of its policy compiler.
//!
//! A call's lines are tried in order, across includes, as the compiler has it.

mod statement;
mod tokens;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use syscomb_policy::Policy;

use crate::files::{directory_of, read_text};
use crate::names::{Names, name};
use crate::rules::{Outcome, Rule, Rules};
use crate::{Converted, Files, Unknown};
use statement::{Parser, Statement};

const DEEPEST_INCLUDE: usize = 10;
const MOST_FILES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to look first for the last component of an `@include`.
    pub include_directories: Vec<PathBuf>,
    /// Constants that come before the built-in ones.
    pub defines: Vec<(String, u64)>,
    pub unknown: Unknown,
}

pub fn import(files: &dyn Files, path: &Path, options: &Options) -> Result<Converted<Policy>> {
    let mut reader = Reader {
        files,
        options,
        files_read: 0,
        kills_by_default: false,
        names: Names::new(options.unknown),
        rules: Rules::new(Outcome::Kill),
        notes: Vec::new(),
    };
    reader.read(path, 0)?;
    ensure!(
        !reader.rules.by_call.is_empty(),
        "the file has no rule for x86-64"
    );
    reader.notes.extend(reader.names.notes());
    reader.rules.into_policy(reader.notes)
}

struct Reader<'a> {
    files: &'a dyn Files,
    options: &'a Options,
    files_read: usize,
    /// Whether an `@default` says so.
    kills_by_default: bool,
    names: Names,
    rules: Rules,
    notes: Vec<String>,
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, depth: usize) -> Result<()> {
        self.files_read += 1;
        ensure!(
            depth < DEEPEST_INCLUDE,
            "the includes form a cycle, or nest too deeply"
        );
        ensure!(
            self.files_read <= MOST_FILES,
            "more than {MOST_FILES} includes"
        );
        for (number, line) in tokens::statements(&read_text(self.files, path)?)? {
            let place = match depth {
                0 => format!("line {number}"),
                _ => format!("{path:?}, line {number}"),
            };
            let (word, rest) = line.split_once([' ', '\t']).unwrap_or((&line, ""));
            let read = match word {
                "@include" => {
                    let found = self.find(rest.trim(), path);
                    found.and_then(|found| self.read(&found, depth + 1))
                }
                _ if word.starts_with('@') => self.directive(word, rest.trim()),
                _ => self.statement(&line, place.as_str().into()),
            };
            read.context(place)?;
        }
        Ok(())
    }

    fn directive(&mut self, word: &str, rest: &str) -> Result<()> {
        match (word, rest) {
            // It only orders the compiled filter.
            ("@frequency", _) => {}
            ("@default", "kill" | "kill-process" | "kill-thread" | "trap") => {
                self.kills_by_default = true
            }
            ("@denylist", "") if self.rules.by_call.is_empty() => {
                self.rules.default = Outcome::Allow
            }
            ("@denylist", "") => bail!("@denylist must come before the first rule"),
            _ => bail!(
                "cannot express the directive {:?}",
                [word, rest].join(" ").trim()
            ),
        }
        ensure!(
            !self.kills_by_default || self.rules.default == Outcome::Kill,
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
        let found = candidates.find(|candidate| self.files.is_file(candidate));
        let found = found.with_context(|| {
            format!("cannot find the include {written:?}; name its directory with --include-dir")
        })?;
        if found != as_written {
            self.notes
                .push(format!("read {found:?} for the include {written:?}"));
        }
        Ok(found)
    }

    fn statement(&mut self, line: &str, origin: Rc<str>) -> Result<()> {
        let is_deny_list = self.rules.default == Outcome::Allow;
        let parser = Parser::new(line, &self.options.defines, is_deny_list, &mut self.notes)?;
        let Statement { names, filters } = parser.statement()?;
        for written in names {
            let Some(call) = self.names.resolve(written)? else {
                continue;
            };
            for (when, outcome) in filters.iter().cloned() {
                let mut earlier = self.rules.by_call.get(&call).into_iter().flatten();
                match earlier.find(|rule| rule.when.is_empty()) {
                    Some(decided) if decided.outcome != outcome => self.notes.push(format!(
                        "{}: {origin} never applies, as {} decides first ({})",
                        name(call),
                        decided.origin,
                        decided.outcome
                    )),
                    Some(_) => {}
                    None => self
                        .rules
                        .push(call, Rule::new(when, outcome, origin.clone()))?,
                }
            }
        }
        Ok(())
    }
}
