//! From variables to a plan, or to a refusal.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use syscomb_policy::Action;
use syscomb_session::{
    KernelFacts, Layers, LayersError, PageZero, Plan, Purpose, Request, Session, SessionError,
    TargetFacts, decide,
};
use tempfile::TempDir;

/// `settings` holds `NAME=VALUE` words without the `SYSCOMB_`.
fn request(settings: &str) -> Result<Request, SessionError> {
    let get = |name: &str| {
        let prefix = format!("{}=", name.strip_prefix("SYSCOMB_")?);
        let mut words = settings.split(' ');
        words
            .find_map(|word| word.strip_prefix(&prefix))
            .map(OsString::from)
    };
    Request::from_variables(get)
}

/// Starts no collector.
fn planned(settings: &str) -> (Plan, Vec<String>) {
    let (request, target) = (request(settings).unwrap(), TargetFacts::default());
    let kernel = KernelFacts::new(Err("no guard".into()));
    let decision = decide(&request, &target, Some(&kernel)).unwrap();
    let session = Session::new(request, &target, &decision, "/lib.so".into()).unwrap();
    let plan = Plan {
        library: session.plan().library.clone(),
        points: session.plan().points.clone(),
        config: session.plan().config.clone(),
        region: None,
        ..*session.plan()
    };
    (plan, decision.notices)
}

fn start(settings: &str) -> Result<Plan, SessionError> {
    request(settings)?.start("/lib.so".into(), || Ok(6))
}

fn refusal(settings: &str) -> String {
    start(settings).unwrap_err().to_string()
}

/// Writes a policy with a state for each probe, and returns its setting.
fn policy(directory: &TempDir, mode: &str, probes: &[&str]) -> String {
    let mut states = vec![r#"{"id": 0, "syscalls": [], "next": []}"#.to_owned()];
    for (id, probe) in (1..).zip(probes) {
        states.push(format!(
            r#"{{"id": {id}, "probe": {{{probe}}}, "syscalls": [], "next": []}}"#
        ));
    }
    let path = directory.path().join("policy.json");
    fs::write(
        &path,
        format!(r#"{{"mode": "{mode}", "states": [{}]}}"#, states.join(",")),
    )
    .unwrap();
    format!("POLICY={}", path.display())
}

#[test]
fn lists_of_layers() {
    assert_eq!("Auto".parse(), Ok(Layers::AUTO));
    for list in ["Seccomp, interposer", "seccomp,interposer,seccomp"] {
        assert_eq!(
            list.parse(),
            Ok(Layers {
                is_auto: false,
                landlock: false,
                ..Layers::AUTO
            })
        );
    }
    assert_eq!(" EBPF ".parse::<Layers>(), Ok(Layers::EBPF));
    assert_eq!(
        "auto,seccomp".parse::<Layers>(),
        Err(LayersError::AutoInList)
    );
    assert_eq!(
        "".parse::<Layers>(),
        Err(LayersError::Unknown(String::new()))
    );
}

#[test]
fn nothing_asked_starts_no_collector() {
    let plan = start("POLICY= ACTION= HOOK= PAGE_ZERO=off").unwrap();
    let config = plan.config.unwrap();
    assert!(config.is_idle() && plan.region.is_none() && config.has_dispatch && config.rewrite);
    assert!(!plan.layers.installs_filters() && !plan.no_new_privs);
    assert_eq!(config.page_zero, PageZero::Off);
}

#[test]
fn filters_go_with_enforcing_and_no_new_privs_with_the_seccomp_layer() {
    let directory = TempDir::new().unwrap();
    let policy = policy(&directory, "seccomp", &[]);
    for (settings, action, expected) in [
        ("", Action::Errno, (true, true, true)),
        ("ACTION=log", Action::Log, (true, false, false)),
        (
            "ACTION=kill LAYERS=seccomp",
            Action::Kill,
            (false, true, true),
        ),
        ("LAYERS=interposer", Action::Errno, (true, false, false)),
    ] {
        let (plan, notices) = planned(&format!("{policy} {settings}"));
        assert_eq!(plan.purpose, Purpose::Apply(action));
        assert_eq!(
            (
                plan.layers.arms_dispatch(),
                plan.layers.installs_filters(),
                plan.no_new_privs
            ),
            expected,
            "{settings}"
        );
        assert!(notices.is_empty());
    }
}

#[test]
fn what_cannot_be_done_is_refused() {
    let directory = TempDir::new().unwrap();
    let policy = policy(&directory, "seccomp", &[r#""syscall": "listen""#]);
    for (settings, reason) in [
        ("ACTION=kill", "SYSCOMB_ACTION is set without"),
        ("LOG=log", "SYSCOMB_LOG is set without"),
        ("HOOK=hook.so", "cannot load the hook \"hook.so\""),
        ("HOOK=hook.so LAYERS=seccomp", "runs in the interposer"),
        ("LAYERS=ebpf", "use `syscomb run`"),
        ("REWRITE=no", "not on or off"),
        ("PAGE_ZERO=on", "not auto, force or off"),
        ("POLICY=/dev/zero", "larger than the limit"),
        ("POLICY=/no/such", "cannot read the policy \"/no/such\""),
        ("LAYERS=seccomp TRACE=trace", "cannot trace"),
        (
            &format!("{policy} LAYERS=seccomp ACTION=log"),
            "the action \"log\"",
        ),
        (
            &format!("{policy} LAYERS=seccomp"),
            "see the point syscall:listen",
        ),
        (
            &format!("{policy} {}", policy.replace("POLICY", "LOG")),
            "both the log and the policy",
        ),
    ] {
        let refusal = refusal(settings);
        assert!(refusal.contains(reason), "{settings}: {refusal}");
    }
}

#[test]
fn seccomp_alone_says_what_it_does_not_give() {
    let directory = TempDir::new().unwrap();
    let policy = policy(&directory, "least-privilege", &[]);
    let (_, notices) = planned(&format!("{policy} LAYERS=seccomp LOG=log"));
    assert!(notices[0].contains("reachable") && notices[1].contains("no report"));
}

#[test]
fn points_with_a_path_are_pinned_or_refused() {
    let directory = TempDir::new().unwrap();
    let program = env::current_exe().unwrap();
    let symbols = Command::new("nm").arg(&program).output().unwrap().stdout;
    let symbols = String::from_utf8(symbols).unwrap();
    let main = symbols
        .lines()
        .find_map(|line| line.strip_suffix(" T main"));
    let main = u64::from_str_radix(main.unwrap(), 16).unwrap();
    let inside = |place: &str| format!(r#""path": {program:?}, {place}"#);

    let after_main = inside(r#""symbol": "main", "offset": 1"#);
    let settings = policy(
        &directory,
        "seccomp",
        &[&after_main, r#""symbol": "anywhere""#],
    );
    let (plan, _) = planned(&settings);
    let [None, Some(named), Some(pathless)] = &plan.points[..] else {
        panic!("{:?}", plan.points);
    };
    assert_eq!(named.resolved.as_ref().unwrap().addresses, [main + 1]);
    assert!(pathless.resolved.is_none());

    for (probe, reason) in [
        (
            r#""path": "/no/such", "symbol": "main""#.into(),
            "No such file",
        ),
        (
            r#""path": "/etc/passwd", "symbol": "main""#.into(),
            "not an x86-64 ELF",
        ),
        (
            inside(r#""symbol": "no_such_function""#),
            "no such function",
        ),
        (
            inside(r#""symbol": "main", "offset": 18446744073709551615"#),
            "not in the code",
        ),
        (inside(r#""address": 8"#), "not in the code"),
        (
            inside(&format!(r#""address": {}"#, main + 1)),
            "same address",
        ),
    ] {
        let refusal = refusal(&policy(&directory, "seccomp", &[&after_main, &probe]));
        assert!(refusal.contains("policy.json\": state \"2\""), "{refusal}");
        assert!(refusal.contains(reason), "{refusal}");
    }
}
