//! The guest's passes: one boot for each configuration of a kernel, with several files in it.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::results::Results;
use super::stage::Stage;
use super::step::Step;
use crate::guest::{self, Boot, Kernel, Preemption};

/// The files whose results depend on how sites are rewritten or on Landlock's ABI, or that boot systemd.
const REPEATED: [&str; 6] = ["actions", "bypass", "deploy", "files", "hazards", "tcc"];

/// The file that tests the eBPF guard, on every kernel.
const GUARD: &str = "guard";

/// The guard's tests to which it matters whether kprobes work alone.
const PREEMPTED_TESTS: [&str; 4] = [
    "enforce::",
    "escapes::",
    "steps_around",
    "keeps_being_refused",
];

const TIME_LIMIT: Duration = Duration::from_secs(90 * 60);

/// Follows each binary's output on both streams, with its status and its seconds.
const END_MARK: &str = "\n==== ended: ";

pub struct Guest {
    pub boot: Boot,
    /// Each file with its arguments.
    files: Vec<(String, Vec<String>)>,
}

/// The longest come first. A file joins in if it has a test that no pass could run so far.
pub fn plan(files: &[String], arguments: &[String], results: &Results) -> Vec<Guest> {
    let guarding = |kernel, mode, usual: &[&str]| Guest {
        boot: Boot {
            kernel,
            preemption: Some(mode),
            parallel: false,
            no_bpf_lsm: false,
            icount: false,
        },
        files: Vec::from_iter(files.iter().find(|&file| file == GUARD).map(|file| {
            let usual = usual.iter().filter(|_| arguments.is_empty());
            let usual = usual.map(ToString::to_string);
            (file.clone(), usual.chain(arguments.to_vec()).collect())
        })),
    };
    let others = files.iter().filter(|&file| file != GUARD);
    let others = others.filter_map(|file| {
        let is_repeated = REPEATED.contains(&file.as_str());
        let arguments = match is_repeated || !arguments.is_empty() {
            true => arguments.to_vec(),
            false => results.arguments_for_the_rest(file),
        };
        (is_repeated || results.has_waiting(file)).then(|| (file.clone(), arguments))
    });
    let unguarded = Guest {
        // `auto` would add a guard to each run, which is slow here and unsafe in parallel.
        boot: Boot {
            kernel: Kernel::Stock,
            preemption: None,
            parallel: true,
            no_bpf_lsm: true,
            icount: false,
        },
        files: others.collect(),
    };
    let mut guests = vec![
        unguarded,
        guarding(Kernel::Stock, Preemption::Full, &[]),
        // Only a preemptible kernel skips kprobes, and only another lets them work alone.
        guarding(Kernel::Override, Preemption::None, &[]),
        guarding(Kernel::Override, Preemption::Full, &PREEMPTED_TESTS),
    ];
    guests.retain(|guest| !guest.files.is_empty());
    guests
}

impl Guest {
    /// A guest that fails or runs out of time fails the files that had not ended.
    pub fn run(&self, stage: &Stage, results: &Results) -> Result<()> {
        let place = format!("on {}", self.boot.title());
        println!("          booting {}", self.boot.title());
        let mut environment = stage.environment(true)?;
        environment.insert("SYSCOMB_TEST_GUEST".into(), "1".into());
        environment.insert("SYSCOMB_TEST_KERNEL".into(), self.boot.kernel_name().into());
        let job = guest::Job {
            command: vec!["bash".into(), "-c".into(), self.script(stage).into()],
            directory: "/tmp".into(),
            environment,
            as_root: true,
            time_limit: TIME_LIMIT,
        };
        let (mut stdout, mut stderr, start) = (Vec::new(), Vec::new(), Instant::now());
        if let Err(error) = guest::run(&self.boot, &job, &mut stdout, &mut stderr) {
            stderr.extend(format!("{error:#}\n").bytes());
        }
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let (mut stdout, mut stderr) = (&*stdout, &*stderr);
        for (file, _) in &self.files {
            let ((output, end), (messages, _)) = (next_part(&mut stdout), next_part(&mut stderr));
            let step = Step {
                succeeded: matches!(end, Some((0, _))),
                time: end.map_or(start.elapsed(), |(_, time)| time),
                stdout: output.into(),
                stderr: messages.into(),
            };
            results.add(file, &place, &step);
        }
        Ok(())
    }

    fn script(&self, stage: &Stage) -> String {
        let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
        let lines = self.files.iter().map(|(file, arguments)| {
            let binary = quoted(&stage.test_binary(file).to_string_lossy());
            let arguments = Vec::from_iter(arguments.iter().map(|word| quoted(word))).join(" ");
            format!(
                "SECONDS=0; {binary} {arguments}; end=\"{END_MARK}$? $SECONDS\"; \
                 echo \"$end\"; echo \"$end\" >&2\n"
            )
        });
        lines.collect()
    }
}

/// Takes one binary's output off `stream`, with its status and time if it came to an end.
fn next_part<'a>(stream: &mut &'a str) -> (&'a str, Option<(u8, Duration)>) {
    let (part, rest) = stream.split_once(END_MARK).unwrap_or((stream, ""));
    let (mark, rest) = rest.split_once('\n').unwrap_or_default();
    *stream = rest;
    let end = mark.split_once(' ').and_then(|(status, seconds)| {
        let time = Duration::from_secs(seconds.parse().ok()?);
        Some((status.parse().ok()?, time))
    });
    (part, end)
}

#[test]
fn a_binary_that_never_ended_has_no_status() {
    let text = format!("first\n{END_MARK}101 7\nsecond");
    let mut stream = text.as_str();
    let ended = Some((101, Duration::from_secs(7)));
    assert_eq!(next_part(&mut stream), ("first\n", ended));
    assert_eq!(next_part(&mut stream), ("second", None));
    assert_eq!(next_part(&mut stream), ("", None));
}
