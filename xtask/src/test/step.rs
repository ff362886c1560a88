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
pub enum TestResult {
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
    pub fn test_results(&self) -> BTreeMap<String, TestResult> {
        let mut test_results = BTreeMap::from_iter(self.stdout.lines().filter_map(result_in));
        let notes = self.stderr.lines().filter_map(|line| {
            let (_, note) = line.split_once(NOT_RUN)?;
            note.split_once(": ")
        });
        for (name, reason) in notes {
            if test_results.get(name) != Some(&TestResult::Failed) {
                test_results.insert(name.into(), TestResult::NotRun(reason.into()));
            }
        }
        if !self.succeeded
            && !test_results
                .values()
                .any(|each| *each == TestResult::Failed)
        {
            test_results.insert("(ended badly)".into(), TestResult::Failed);
        }
        test_results
    }
}

fn result_in(line: &str) -> Option<(String, TestResult)> {
    let (name, ending) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let result = match ending {
        "ok" => TestResult::Passed,
        "FAILED" => TestResult::Failed,
        "ignored" => TestResult::NotRun("it is ignored".into()),
        _ => TestResult::NotRun(ending.strip_prefix("ignored, ")?.into()),
    };
    let name = name.trim_end().trim_end_matches(" - should panic");
    Some((name.into(), result))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results_of(script: &str, limit: Duration) -> Vec<(String, TestResult)> {
        let step = run(Command::new("sh").args(["-c", script]), limit).unwrap();
        Vec::from_iter(step.test_results())
    }

    #[test]
    fn a_test_that_points_elsewhere_has_not_passed() {
        let script = "printf 'test %s\n' 'a ... ok' 'b::c   ... ok' 'd ... ignored, no: root' \
                      'e ... FAILED'; printf 'NOT RUN HERE %s\n' 'b::c: why' 'e: why' >&2; exit 1";
        let expected = [
            ("a".into(), TestResult::Passed),
            ("b::c".into(), TestResult::NotRun("why".into())),
            ("d".into(), TestResult::NotRun("no: root".into())),
            ("e".into(), TestResult::Failed),
        ];
        assert_eq!(results_of(script, TIME_LIMIT), expected);
    }

    #[test]
    fn a_crash_or_a_hang_is_a_failure() {
        let failure = [("(ended badly)".into(), TestResult::Failed)];
        assert_eq!(results_of("kill -KILL $$", TIME_LIMIT), failure);
        assert_eq!(results_of("exec sleep 600", Duration::ZERO), failure);
    }
}
