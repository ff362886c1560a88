//! What became of each test over all passes, and the summary that ends a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::stage;
use super::step::{Step, TestResult};

#[derive(Default)]
pub struct Results(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// By file, and then by test.
    results: BTreeMap<String, BTreeMap<String, TestResult>>,
    failures: Vec<String>,
}

/// The only tests that `--all` lets run nowhere, since no pass can supply what they need and
/// nothing can fetch it. The lack is established here, so no test can skip itself.
fn is_beyond_this_machine(file: &str, test: &str) -> bool {
    let is = |wanted, prefix| file == wanted && test.starts_with(prefix);
    // QEMU does not emulate it.
    is("hazards", "registers::avx512") && !is_x86_feature_detected!("avx512bw")
        || is("exchange", "profiles::") && !stage::outside_profiles().is_dir()
}

/// Each pass has its own ways to run a hazard's program, which is what must run somewhere.
fn subject<'a>(file: &str, test: &'a str) -> &'a str {
    match test.match_indices("::").nth(1) {
        Some((end, _)) if file == "hazards" => &test[..end],
        _ => test,
    }
}

fn has_run(result: &TestResult) -> bool {
    !matches!(result, TestResult::NotRun(_))
}

impl Results {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().expect("nothing panics under it")
    }

    /// Prints the step's line, and its whole output if it failed.
    pub fn add(&self, file: &str, place: &str, step: &Step) {
        let (mut table, results) = (self.table(), step.test_results());
        if !step.succeeded {
            println!("\n==== {file}, {place}\n{}{}", step.stdout, step.stderr);
        }
        let ran = results.values().filter(|result| has_run(result)).count();
        if ran > 0 {
            let ending = if step.succeeded { "ok" } else { "FAILED" };
            let (seconds, listed) = (step.time.as_secs_f64(), results.len());
            println!("{seconds:6.1} s  {file}, {place}: {ending}, ran {ran} of {listed}");
        }
        for (test, result) in results {
            if result == TestResult::Failed {
                table.failures.push(format!("{file} {test}, {place}"));
            }
            let tests = table.results.entry(file.into()).or_default();
            let known = tests.entry(test).or_insert(result.clone());
            if !has_run(known) || result > *known {
                *known = result;
            }
        }
    }

    /// Makes the file's binary leave out the tests that have run.
    pub fn arguments_for_the_rest(&self, file: &str) -> Vec<String> {
        let table = self.table();
        let tests = table.results.get(file).into_iter().flatten();
        let done = tests.filter(|(_, result)| has_run(result));
        let skips = done.map(|(test, _)| format!("--skip={test}"));
        skips.chain(["--exact".into()]).collect()
    }

    /// Whether a test of this file is waiting for a pass that can run it.
    pub fn has_waiting(&self, file: &str) -> bool {
        let waiting = self.table().ran_nowhere();
        (waiting.iter()).any(|[of, test, _]| of == file && !is_beyond_this_machine(of, test))
    }

    /// In a run that `is_complete`, no other pass is left for a test to run in.
    pub fn conclude(&self, is_complete: bool, time: Duration) -> Result<ExitCode> {
        let table = self.table();
        ensure!(!table.results.is_empty(), "that selection holds no test");
        let (summary, succeeded) = table.summary(is_complete, time)?;
        print!("{summary}");
        Ok(ExitCode::from(u8::from(!succeeded)))
    }
}

impl Table {
    /// Each with its file, its name and the last reason that it gave.
    fn ran_nowhere(&self) -> Vec<[String; 3]> {
        let mut list = Vec::new();
        for (file, tests) in &self.results {
            let ran = tests.iter().filter(|(_, result)| has_run(result));
            let mut settled = BTreeSet::from_iter(ran.map(|(test, _)| subject(file, test)));
            for (test, result) in tests {
                if let TestResult::NotRun(reason) = result
                    && settled.insert(subject(file, test))
                {
                    list.push([file, subject(file, test), reason].map(String::from));
                }
            }
        }
        list
    }

    fn summary(&self, is_complete: bool, time: Duration) -> Result<(String, bool)> {
        let (beyond, waiting): (Vec<_>, Vec<_>) = (self.ran_nowhere().into_iter())
            .partition(|[file, test, _]| is_beyond_this_machine(file, test));
        let lines = |tests: &[[String; 3]]| {
            let line = |[file, test, reason]: &[String; 3]| format!("{file} {test}: {reason}");
            Vec::from_iter(tests.iter().map(line))
        };
        let waiting_title = match is_complete {
            true => "ran nowhere, which is a failure",
            false => "ran nowhere; `cargo xtask test --all`, as root, has every pass",
        };
        let mut text = String::new();
        for (title, lines) in [
            ("ran nowhere, and cannot on this machine", &lines(&beyond)),
            (waiting_title, &lines(&waiting)),
            ("failed", &self.failures),
        ] {
            if !lines.is_empty() {
                writeln!(text, "\nThese {title}:\n  {}", lines.join("\n  "))?;
            }
        }
        let results = || self.results.values().flat_map(BTreeMap::values);
        let count = |wanted| results().filter(|&result| *result == wanted).count();
        let missed = if is_complete { waiting.len() } else { 0 };
        let (passed, failed) = (
            count(TestResult::Passed),
            count(TestResult::Failed) + missed,
        );
        let skipped = beyond.len() + waiting.len() - missed;
        writeln!(text, "\n{:6.1} s  in all", time.as_secs_f64())?;
        writeln!(text, "{passed} passed, {failed} failed, {skipped} skipped")?;
        Ok((text, failed == 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a list of `TEST ... ENDING`.
    fn results_of(file: &str, steps: &[&[&str]]) -> Results {
        let results = Results::default();
        for lines in steps {
            let step = Step {
                succeeded: !lines.concat().contains("FAILED"),
                time: Duration::ZERO,
                stdout: String::from_iter(lines.iter().map(|line| format!("test {line}\n"))),
                stderr: String::new(),
            };
            results.add(file, "here", &step);
        }
        results
    }

    #[track_caller]
    fn assert_summary(results: &Results, is_complete: bool, end: &str, success: bool) -> String {
        let summary = results.table().summary(is_complete, Duration::ZERO);
        let (text, succeeded) = summary.unwrap();
        assert_eq!((text.lines().last(), succeeded), (Some(end), success));
        text
    }

    #[test]
    fn a_test_that_no_pass_ran_is_listed_and_fails_a_complete_run() {
        let user = ["a ... ok", "b ... ignored, root", "c ... ignored, never"];
        let root = ["a ... ignored, user", "b ... ok", "c ... ignored, nor here"];
        let results = results_of("file", &[&user, &root]);
        for text in [
            assert_summary(&results, false, "2 passed, 0 failed, 1 skipped", true),
            assert_summary(&results, true, "2 passed, 1 failed, 0 skipped", false),
        ] {
            assert!(text.contains(":\n  file c: nor here\n\n"), "{text}");
        }
        assert!(results.has_waiting("file"));
        let rest = results.arguments_for_the_rest("file");
        assert_eq!(rest, ["--skip=a", "--skip=b", "--exact"]);
    }

    #[test]
    fn a_later_success_does_not_hide_a_failure() {
        let results = results_of("file", &[&["a ... FAILED"], &["a ... ok"]]);
        assert_summary(&results, false, "0 passed, 1 failed, 0 skipped", false);
    }

    #[test]
    fn a_hazard_has_run_if_any_pass_ran_its_program() {
        let host = [
            "sites::x::slow::bare ... ignored, old",
            "sites::y::native ... ignored, old",
            "sites::y::slow::bare ... ignored, old",
        ];
        let results = results_of("hazards", &[&host, &["sites::x::call_rax::bare ... ok"]]);
        let text = assert_summary(&results, true, "1 passed, 1 failed, 0 skipped", false);
        assert!(text.contains("hazards sites::y: old"), "{text}");
    }
}
