//! One run of one test binary, and what its output says of each test.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::command;

/// Long enough that only a hang reaches it.
pub const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);

/// How the harness's `runs_elsewhere` starts its line, which goes on with `TEST: REASON`.
const NOT_RUN: &str = "NOT RUN HERE ";

pub struct Step {
    pub succeeded: bool,
    pub time: Duration,
    pub stdout: String,
    pub stderr: String,
}

/// Of a test's verdicts in several passes, the greatest holds.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Verdict {
    NotRun(String),
    Passed,
    Failed,
}

/// The outputs go to files: a pipe would stay open for as long as a daemon that a test left.
pub fn run(command: &mut Command, limit: Duration) -> Result<Step> {
    let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let start = std::time::Instant::now();
    let mut child = (command.stdin(Stdio::null()))
        .stdout(stdout.reopen()?)
        .stderr(stderr.reopen()?)
        .spawn()
        .with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let status = command::wait_within(&mut child, limit, || Ok(()))?;
    let text = |file| fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Step {
        succeeded: status.is_some_and(|status| status.success()),
        time: start.elapsed(),
        stdout: text(&stdout)?,
        stderr: text(&stderr)?,
    })
}

impl Step {
    /// A test that left even a part of itself to another pass has not run.
    pub fn verdicts(&self) -> BTreeMap<String, Verdict> {
        let mut verdicts = BTreeMap::from_iter(self.stdout.lines().filter_map(verdict_in));
        let notes = self.stderr.lines().filter_map(|line| {
            let (_, note) = line.split_once(NOT_RUN)?;
            note.split_once(": ")
        });
        for (name, reason) in notes {
            if verdicts.get(name) != Some(&Verdict::Failed) {
                verdicts.insert(name.into(), Verdict::NotRun(reason.into()));
            }
        }
        if !self.succeeded && !verdicts.values().any(|each| *each == Verdict::Failed) {
            verdicts.insert("(ended badly)".into(), Verdict::Failed);
        }
        verdicts
    }
}

fn verdict_in(line: &str) -> Option<(String, Verdict)> {
    let (name, ending) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let verdict = match ending {
        "ok" => Verdict::Passed,
        "FAILED" => Verdict::Failed,
        "ignored" => Verdict::NotRun("it is ignored".into()),
        _ => Verdict::NotRun(ending.strip_prefix("ignored, ")?.into()),
    };
    let name = name.trim_end().trim_end_matches(" - should panic");
    Some((name.into(), verdict))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts_of(script: &str, limit: Duration) -> Vec<(String, Verdict)> {
        let step = run(Command::new("sh").args(["-c", script]), limit).unwrap();
        Vec::from_iter(step.verdicts())
    }

    #[test]
    fn a_test_that_points_elsewhere_has_not_passed() {
        let script = "printf 'test %s\n' 'a ... ok' 'b::c   ... ok' 'd ... ignored, no: root' \
                      'e ... FAILED'; printf 'NOT RUN HERE %s\n' 'b::c: why' 'e: why' >&2; exit 1";
        let expected = [
            ("a".into(), Verdict::Passed),
            ("b::c".into(), Verdict::NotRun("why".into())),
            ("d".into(), Verdict::NotRun("no: root".into())),
            ("e".into(), Verdict::Failed),
        ];
        assert_eq!(verdicts_of(script, TIME_LIMIT), expected);
    }

    #[test]
    fn a_crash_or_a_hang_is_a_failure() {
        let failure = [("(ended badly)".into(), Verdict::Failed)];
        assert_eq!(verdicts_of("kill -KILL $$", TIME_LIMIT), failure);
        assert_eq!(verdicts_of("exec sleep 600", Duration::ZERO), failure);
    }
}
