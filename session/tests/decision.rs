//! Which layers run, as a table.

use syscomb_collector::{Capture, TraceOutput};
use syscomb_policy::Policy;
use syscomb_session::{
    Decision, KernelFacts, Method, NoDecision, Purpose, Request, TargetFacts, decide,
};

/// Layers and other facts; what is decided; a part of each notice, or of the refusal.
/// A row that names no kernel must not need one.
const TABLE: &str = "
auto errno                              | needs kernel
auto errno no-guard                     | Library(Both) nnp
auto kill detect                        | Library(Both) nnp
auto errno lsm                          | Library(Both) nnp
auto errno kprobe                       | Library(Both) nnp
auto errno kprobe sparing               | LibraryAndGuard(Both) nnp
auto errno least-privilege lsm          | LibraryAndGuard(Both) nnp
auto errno least-privilege detect       | Library(Both) nnp
auto errno kprobe sparing load-failed   | Library(Both) nnp | no load; going on with interposer,seccomp
auto log                                | Library(Interposer)
auto log setuid                         | Library(Interposer) nnp
auto learn                              | Library(Interposer) nnp
auto trace hook                         | Library(Interposer)
interposer errno                        | Library(Interposer)
interposer,seccomp kill                 | Library(Both) nnp
seccomp                                 | None
seccomp errno                           | Library(Seccomp) nnp
seccomp errno least-privilege log-file  | Library(Seccomp) nnp | reachable | no report
seccomp log                             | refused | cannot carry out the action
seccomp learn                           | refused | cannot learn
seccomp trace                           | refused | cannot trace
seccomp errno syscall-point             | refused | see the point syscall:listen
seccomp errno hook                      | refused | a hook runs in the interposer

ebpf errno syscall-point detect         | Guard
ebpf errno no-guard                     | refused | not root
ebpf errno lsm load-failed              | refused | no load
ebpf errno hook                         | refused | a hook runs in the interposer
seccomp,ebpf errno log-file lsm         | LibraryAndGuard(Seccomp) nnp
seccomp,ebpf errno syscall-point        | refused | see the point
seccomp,ebpf log lsm                    | Guard
interposer,ebpf log detect              | LibraryAndGuard(Interposer)
interposer,ebpf learn detect            | Guard
interposer,ebpf learn hook              | refused | a hook runs in the interposer
interposer,seccomp,ebpf kill detect     | LibraryAndGuard(Both) nnp
interposer,ebpf kill lsm load-failed    | refused | no load

auto errno static kprobe sparing        | LibraryAndGuard(Both) nnp
auto kill static no-guard               | Library(Both) nnp
auto log static                         | Library(Interposer)
auto learn static                       | Library(Interposer) nnp
auto trace static                       | Library(Interposer)
auto errno static hook                  | refused | a hook needs glibc's dynamic loader
interposer errno static                 | Library(Interposer)
seccomp errno static                    | Library(Seccomp) nnp | /proc/self/exe may lead to
ebpf errno static lsm                   | Guard
seccomp,ebpf errno static no-guard      | refused | not root
auto errno closed                       | refused | it is closed; only `--layers ebpf`
auto learn closed                       | refused | it is closed; only `--layers ebpf`
auto trace closed                       | refused | it is closed
ebpf errno closed lsm                   | Guard

auto errno files no-guard abi-6         | Library(Both) nnp landlock
auto errno files no-guard abi-2         | Library(Both) nnp landlock | only the interposer limits ports and the truncation
auto errno files no-guard abi-1         | Library(Both) nnp landlock | has ABI 1 | EXDEV
auto kill files no-guard                | Library(Both) nnp | only the interposer limits files and ports
auto log files                          | Library(Interposer)
interposer errno files                  | Library(Interposer)
interposer,seccomp errno files          | Library(Both) nnp | leaves the landlock layer out
seccomp errno files                     | Library(Seccomp) nnp | nothing limits files and ports
interposer,landlock errno files lsm abi-4 | Library(Interposer) nnp landlock
interposer,landlock errno files lsm abi-3 | refused | cannot limit ports, as the policy asks
seccomp,landlock errno files lsm        | refused | cannot limit files and ports
landlock errno files lsm abi-6          | Library(Neither) nnp landlock | no syscall is filtered
landlock errno                          | refused | would enforce nothing
landlock log files                      | refused | the landlock layer alone cannot
auto errno files static no-guard abi-6  | Library(Both) nnp landlock
auto errno files running lsm            | Guard | cannot attach to running tasks

auto errno running lsm                  | Guard
auto learn running no-guard             | refused | not root
interposer log running                  | refused | only the ebpf layer can attach

auto audit lsm                          | Guard in-kernel
auto audit log setuid lsm               | Guard in-kernel
auto audit errno lsm                    | LibraryAndGuard(Both) nnp in-kernel
auto audit errno static kprobe          | LibraryAndGuard(Both) nnp in-library
auto audit static lsm                   | Guard in-kernel
auto audit detect no-capture            | Library(Interposer) in-library
auto audit errno kprobe no-capture      | LibraryAndGuard(Both) nnp in-library
auto audit lsm audit-failed             | Library(Interposer) in-library | capturing in the interposer
auto audit kill lsm audit-failed        | LibraryAndGuard(Both) nnp in-library | capturing in the
auto audit kill lsm audit-failed load-failed | Library(Both) nnp in-library | capturing in | going on
auto audit static no-guard              | Library(Interposer) in-library
auto audit closed lsm audit-failed      | refused | no audit load
auto audit closed no-guard              | refused | cannot audit: it is closed
auto audit running detect no-capture    | refused | only the ebpf layer can capture this
ebpf audit lsm audit-failed             | refused | no audit load
interposer audit                        | Library(Interposer) in-library
seccomp audit                           | refused | the seccomp layer captures nothing
";

fn decision(facts: &str) -> Result<Decision, NoDecision> {
    let mut words = facts.split_whitespace();
    let mut request = Request::from_tuning_variables(|_| None).unwrap();
    request.layers = words.next().unwrap().parse().unwrap();
    let (mut target, mut kernel) = (TargetFacts::default(), None::<KernelFacts>);
    let (mut mode, mut point) = ("seccomp", r#""symbol": "serve""#);
    let mut version = 1;
    for word in words {
        match (word, &mut kernel) {
            ("errno" | "kill" | "log", _) => {
                request.purpose = Purpose::Apply(word.parse().unwrap())
            }
            ("learn", _) => request.purpose = Purpose::Learn,
            ("audit", _) => request.audit = Some(word.into()),
            ("hook", _) => request.hook = Some(word.into()),
            ("log-file", _) => request.log = Some(word.into()),
            ("trace", _) => {
                request.trace = Some(TraceOutput {
                    file: None,
                    json: false,
                    summary: false,
                })
            }
            ("least-privilege", _) => mode = word,
            ("syscall-point", _) => point = r#""syscall": "listen""#,
            ("static", _) => target.needs_launcher = true,
            ("closed", _) => target.obstacle = Some("it is closed".into()),
            ("files", _) => version = 2,
            (_, Some(kernel)) if word.starts_with("abi-") => {
                kernel.landlock = Ok(word[4..].parse().unwrap())
            }
            ("setuid", _) => target.needs_no_new_privs = true,
            ("running", _) => target.running = Some(word.into()),
            ("no-guard", _) => kernel = Some(KernelFacts::new(Err("not root".into()))),
            (_, None) => kernel = Some(KernelFacts::new(Ok(word.parse::<Method>().unwrap()))),
            ("sparing", Some(kernel)) => kernel.spares_others = true,
            ("no-capture", Some(kernel)) => kernel.capture = Err("no hooks".into()),
            ("load-failed", Some(kernel)) => kernel.load_failure = Some("no load".into()),
            ("audit-failed", Some(kernel)) => {
                kernel.audit_load_failure = Some("no audit load".into())
            }
            _ => panic!("unknown fact {word:?}"),
        }
    }
    if request.purpose != Purpose::Observe {
        let files = r#", "files": {"write": []}, "ports": {"connect": []}"#;
        let files = if version == 2 { files } else { "" };
        let json = format!(
            r#"{{"version": {version}, "mode": "{mode}", "states": [{{"id": 0, "syscalls": [], "next": [1]}},
                {{"id": 1, "probe": {{{point}}}, "syscalls": ["connect", "truncate"]{files}}}]}}"#
        );
        request.policy = Some((Policy::from_json(json.as_bytes()).unwrap(), "p.json".into()));
    }
    decide(&request, &target, kernel.as_ref())
}

#[test]
fn each_row_of_the_table() {
    for row in TABLE.lines().filter(|row| !row.is_empty()) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let (decided, messages) = match decision(cells[0]) {
            Err(NoDecision::NeedsKernel) => ("needs kernel".to_owned(), Vec::new()),
            Err(NoDecision::Refused(why)) => ("refused".to_owned(), vec![why]),
            Ok(it) => {
                let privilege = if it.no_new_privs { " nnp" } else { "" };
                let landlock = if it.landlock.is_some() {
                    " landlock"
                } else {
                    ""
                };
                let capture = match it.capture {
                    Some(Capture::Kernel) => " in-kernel",
                    Some(Capture::Interposer) => " in-library",
                    None => "",
                };
                (
                    format!("{:?}{privilege}{landlock}{capture}", it.layers),
                    it.notices,
                )
            }
        };
        assert_eq!(decided, cells[1], "{row}: {messages:?}");
        assert_eq!(messages.len(), cells[2..].len(), "{row}: {messages:?}");
        for (message, part) in messages.iter().zip(&cells[2..]) {
            assert!(message.contains(part), "{row}: {message}");
        }
    }
}

/// The command asks until a guard loads or none is chosen, so this is what ends its loop.
#[test]
fn no_guard_is_chosen_again_once_it_has_failed_and_no_policy_goes_without_a_layer() {
    let choices: [&[&str]; 5] = [
        &[
            "auto",
            "interposer",
            "seccomp",
            "ebpf",
            "interposer,seccomp",
            "interposer,ebpf",
            "seccomp,ebpf",
            "interposer,seccomp,ebpf",
        ],
        &["learn", "log", "errno", "audit", "audit log", "audit kill"],
        &["", "static", "closed", "setuid", "running"],
        &["no-guard", "detect no-capture", "lsm", "kprobe"],
        &[
            "",
            "load-failed",
            "audit-failed",
            "load-failed audit-failed",
        ],
    ];
    let rows = choices.iter().fold(vec![String::new()], |rows, words| {
        let extend = |row: String| words.iter().map(move |word| format!("{row} {word}"));
        rows.into_iter().flat_map(extend).collect()
    });
    for row in rows {
        let (layers, capture) = match decision(&row) {
            Ok(decision) => (decision.layers, decision.capture),
            Err(NoDecision::Refused(_)) => continue,
            Err(NoDecision::NeedsKernel) => panic!("{row}"),
        };
        let failure = match capture {
            Some(Capture::Kernel) => "audit-failed",
            _ => "load-failed",
        };
        let is_ruled_out = row.contains(failure) || row.contains("no-guard");
        assert!(!(layers.has_guard() && is_ruled_out), "{row}");
        assert!(layers.has_library() || layers.has_guard(), "{row}");
        match capture {
            Some(Capture::Kernel) => assert!(layers.has_guard(), "{row}"),
            Some(Capture::Interposer) => assert!(layers.arms_dispatch(), "{row}"),
            None => {}
        }
    }
}
