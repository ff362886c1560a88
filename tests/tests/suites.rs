//! Other people's test suites give the same result under syscomb as natively,
//! test by test, skips included.
#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use syscomb_tests::*;

const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);

/// One line for each test, with how it ended.
type Results = BTreeSet<String>;

/// Runs a suite natively and under both layers, side by side since suites mostly
/// sleep. At full length it runs on the slow path too.
fn compare(program: &Path, arguments: &[String], results: fn(&Outcome, &Scratch) -> Results) {
    compare_under("kill", |command| command, program, arguments, results);
}

/// `wrap` has the last word on each command.
fn compare_under(
    action: &str,
    wrap: impl Fn(Command) -> Command,
    program: &Path,
    arguments: &[String],
    results: fn(&Outcome, &Scratch) -> Results,
) {
    if is_root() {
        return runs_elsewhere("outside suites run as an ordinary user");
    }
    let start = |mut command: Command, scratch: Scratch| {
        command.args(arguments).current_dir(scratch.root());
        command.env("HOME", scratch.root());
        command.env("TMPDIR", scratch.root());
        (wrap(command).start(), scratch)
    };
    let interposed = |rewrite: &&str| {
        let scratch = Scratch::new();
        let policy = Policy::everything_but(&["swapoff"]).save(&scratch);
        let options = ["--layers", "interposer,seccomp", "--action", action];
        let mut command = enforce(&policy, &options);
        command.arg(program).env("SYSCOMB_REWRITE", rewrite);
        command.env("SYSCOMB_STATS", scratch.path("stats"));
        start(command, scratch)
    };
    let rewriting: &[_] = if full_length() {
        &["on", "off"]
    } else {
        &["on"]
    };
    let (running, scratch) = start(native(program), Scratch::new());
    let others: Vec<_> = rewriting.iter().map(interposed).collect();

    let expected = results(&running.finish_within(TIME_LIMIT), &scratch);
    for (running, scratch) in others {
        let outcome = running.finish_within(TIME_LIMIT);
        let actual = results(&outcome, &scratch);
        assert!(
            actual == expected,
            "only natively: {:#?}\nonly under syscomb: {:#?}\n{outcome}",
            &expected - &actual,
            &actual - &expected,
        );
        assert!(read_stats(scratch.path("stats")).slow_path_calls > 0);
    }
}

mod cpython {
    use super::*;

    fn results(outcome: &Outcome, scratch: &Scratch) -> Results {
        assert!(scratch.path("results.xml").exists(), "{outcome}");
        let xml = scratch.read("results.xml");
        let document = roxmltree::Document::parse(&xml).unwrap();
        let mut results = Results::new();
        for case in document.descendants() {
            if let ("testcase", Some(name)) = (case.tag_name().name(), case.attribute("name")) {
                let mut tags = case.children().map(|child| child.tag_name().name());
                let ending = tags.find(|tag| ["skipped", "failure", "error"].contains(tag));
                results.insert(format!("{name}: {}", ending.unwrap_or("passed")));
            }
        }
        let ran = results.iter().any(|line| line.ends_with(": passed"));
        assert!(ran, "nothing passed: {outcome}");
        results.insert(outcome.status.to_string());
        results
    }

    /// `quick` selects the tests of the short form; if empty, all of them.
    fn module(name: &str, quick: &[&str]) {
        let Some(python) = tool("python3") else {
            return;
        };
        let mut find = native(&python);
        if !find
            .args(["-c", "import test.test_signal"])
            .run()
            .status
            .success()
        {
            return skip("CPython's regression tests are not installed");
        }
        // No resource is enabled, so nothing reaches beyond loopback.
        let options = ["-m", "test", "--verbose3", "--junit-xml=results.xml", name];
        let mut arguments = Vec::from(options.map(String::from));
        if !full_length() {
            arguments.extend(quick.iter().map(|pattern| format!("--match={pattern}")));
        }
        compare(&python, &arguments, results);
    }

    #[test]
    fn signal() {
        module(
            "test_signal",
            &[
                "PosixTests",
                "RaiseSignalTest",
                "test_sig[pw]*",
                "test_pthread*",
            ],
        );
    }

    #[test]
    fn subprocess() {
        module(
            "test_subprocess",
            &["*env*", "*signal*", "*close_fds*", "*exception*", "*fork*"],
        );
    }

    #[test]
    fn faulthandler() {
        module(
            "test_faulthandler",
            &["test_sig*", "test_read_null", "*overflow", "*register*"],
        );
    }

    #[test]
    fn threading() {
        module(
            "test_threading",
            &["*fork*", "test_various_ops*", "InterruptMainTests"],
        );
    }

    #[test]
    fn os() {
        module("test_os", &[]);
    }

    #[test]
    fn posix() {
        module("test_posix", &[]);
    }

    #[test]
    fn mmap() {
        module("test_mmap", &[]);
    }

    #[test]
    fn ctypes() {
        module("test_ctypes", &[]);
    }
}

mod go {
    use super::*;

    fn results(outcome: &Outcome, _: &Scratch) -> Results {
        let endings = outcome
            .stdout
            .lines()
            .filter_map(|line| line.trim().strip_prefix("--- "));
        let mut results = Results::from_iter(
            endings.map(|it| it.rsplit_once(" (").map_or(it, |it| it.0).to_owned()),
        );
        assert!(
            results.iter().any(|line| line.starts_with("PASS")),
            "nothing passed: {outcome}"
        );
        results.insert(outcome.status.to_string());
        results
    }

    /// The tests read files beside their sources, and some would ask the machine's resolver.
    fn with_only_loopback(command: Command, sources: &Path) -> Command {
        let setup = r#"ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all "$@""#;
        let mut wrapped = native("unshare");
        wrapped.args([
            "--map-current-user",
            "--keep-caps",
            "--net",
            "sh",
            "-c",
            setup,
            "sh",
        ]);
        wrapped
            .arg(command.get_program())
            .args(command.get_args())
            .current_dir(sources);
        wrapped.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        wrapped
    }

    fn package(name: &str) {
        let Some(go) = tool("go") else { return };
        if is_root() {
            return runs_elsewhere("outside suites run as an ordinary user");
        }
        let scratch = Scratch::new();
        let (program, mut build) = (scratch.path("package.test"), go_command(&go, false));
        build
            .args(["test", "-c", "-vet=off", "-o"])
            .arg(&program)
            .arg(name);
        build.run_within(TIME_LIMIT).assert_success();
        let listed = go_command(&go, false)
            .args(["list", "-f", "{{.Dir}}", name])
            .run();
        let sources = Path::new(listed.assert_success().stdout.trim_end());
        let arguments = ["-test.v", "-test.short"].map(String::from);
        compare_under(
            "log",
            |it| with_only_loopback(it, sources),
            &program,
            &arguments,
            results,
        );
    }

    #[test]
    fn net() {
        package("net");
    }

    #[test]
    fn os() {
        package("os");
    }

    #[test]
    fn os_exec() {
        package("os/exec");
    }

    #[test]
    fn os_signal() {
        package("os/signal");
    }

    #[test]
    fn syscall() {
        package("syscall");
    }
}

mod stress_ng {
    use super::*;

    /// How many operations each stressor does.
    fn operations() -> u64 {
        if full_length() { 4000 } else { 100 }
    }

    fn results(outcome: &Outcome, scratch: &Scratch) -> Results {
        outcome.assert_success();
        let metrics = scratch.read("metrics.yaml");
        let mut lines = metrics.lines();
        let done = lines.find_map(|line| line.trim().strip_prefix("bogo-ops: ")?.parse().ok());
        assert!(done >= Some(operations()), "it stopped early: {outcome}");

        // The rest of a line starts after its "[pid] ".
        let messages = outcome.stderr.lines().chain(outcome.stdout.lines());
        messages
            .filter_map(|line| Some(line.split_once("] ")?.1.to_owned()))
            .filter(|message| message.contains("skip") || message.contains("fail"))
            .collect()
    }

    fn stressor(name: &str, bounds: &str) {
        let Some(stress_ng) = tool("stress-ng") else {
            return;
        };
        let options = format!(
            "--{name} 1 --{name}-ops {} {bounds} --verify --timeout 900 --metrics --yaml metrics.yaml",
            operations(),
        );
        let arguments: Vec<_> = options.split_whitespace().map(String::from).collect();
        compare(&stress_ng, &arguments, results);
    }

    #[test]
    fn fork() {
        stressor("fork", "");
    }

    #[test]
    fn vfork() {
        stressor("vfork", "");
    }

    #[test]
    fn clone() {
        stressor("clone", "--clone-max 16");
    }

    #[test]
    fn pthread() {
        stressor("pthread", "--pthread-max 16");
    }

    #[test]
    fn futex() {
        stressor("futex", "");
    }

    #[test]
    fn signal() {
        stressor("signal", "");
    }

    #[test]
    fn mprotect() {
        stressor("mprotect", "");
    }
}
