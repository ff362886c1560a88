//! `syscomb doctor`

mod facility;
mod guard;
mod probes;

use nix::sys::utsname::uname;
use syscomb_collector::{Collector, Outputs};
use syscomb_config::landlock::{WITH_PORTS, WITH_TRUNCATION};
use syscomb_guard::Strength;
use syscomb_policy::Action;

use self::facility::{Facility, Rating};
use crate::child::in_child;
use crate::failure::{Failure, Status};
use crate::{console, landlock, library};

const EVADABLE: Rating = Rating(
    Some(Strength::BestEffort),
    "stops the program's own calls, but hijacked code can evade it; add seccomp or ebpf",
);
const INTERPOSER: [Rating; 3] = [
    EVADABLE,
    EVADABLE,
    Rating(
        Some(Strength::Detects),
        "sees the program's own calls, with their callers",
    ),
];
const FILTERED: Rating = Rating(
    Some(Strength::Prevents),
    "all but the calls of the states that a thread can still reach, and the runtime list",
);
const SECCOMP: [Rating; 3] = [
    FILTERED,
    FILTERED,
    Rating(None, "it sees no calls; add interposer or ebpf"),
];

pub fn doctor() -> Result<Status, Failure> {
    let library = Facility {
        name: "library",
        found: library::locate()
            .map(|path| path.display().to_string())
            .map_err(|error| format!("{error:#}")),
        remedy: "install syscomb again, or name a safe place for the library in SYSCOMB_LIBRARY_DIR",
    };
    let dispatch = Facility::new(
        "Syscall User Dispatch",
        in_child(probes::syscall_user_dispatch),
        "use Linux 5.11 or later, outside any sandbox that refuses this prctl",
    );
    let fsgsbase = Facility::new(
        "FSGSBASE",
        probes::fsgsbase(),
        "use Linux 5.9 or later without `nofsgsbase`; give a virtual machine the host's CPU model",
    );
    let shared_memory = Facility::new(
        "shared memory",
        open_region(),
        "allow memfd_create, and a file size (ulimit -f) of 1 MiB",
    );
    let filters = Facility::new(
        "seccomp filters",
        in_child(probes::seccomp_filter),
        "use a kernel with CONFIG_SECCOMP_FILTER, outside any sandbox that refuses seccomp()",
    );
    let abi = landlock::abi();
    let rulesets = Facility {
        name: "Landlock",
        found: abi.clone().map(|abi| format!("ABI {abi}")),
        remedy: "use Linux 5.13 or later with `landlock` in its lsm= list, outside any sandbox that refuses its calls",
    };
    let writable_code = Facility::new(
        "writable code",
        in_child(probes::writable_code),
        "turn off MemoryDenyWriteExecute (MDWE), or allow execmem and execmod in SELinux",
    );
    let page_zero = Facility::new(
        "page zero",
        in_child(probes::page_zero),
        "nothing to do, as detours take its place; it needs CAP_SYS_RAWIO and a kernel that agrees",
    );
    let keys = Facility::new(
        "protection keys",
        in_child(probes::protection_keys),
        "nothing to do; they only serve to keep page zero unreadable",
    );

    let mut rows = vec![[
        "  kernel".to_owned(),
        uname()?.release().display().to_string(),
    ]];
    let common = [&library, &fsgsbase, &shared_memory];
    let others = [
        &dispatch,
        &filters,
        &rulesets,
        &writable_code,
        &page_zero,
        &keys,
    ];
    let guard = guard::examine()?;
    let facilities = common.into_iter().chain(others).chain(&guard.facilities);
    rows.extend(facilities.flat_map(Facility::rows));
    let with_common = |own| [&common[..], &[own]].concat();
    console::print(format!(
        "This machine\n{}\n{}  {}\n\n{}\n{}\n{}\n{}",
        console::table(&rows),
        layer("interposer", &with_common(&dispatch), Some(INTERPOSER)),
        fast_path(&writable_code, &page_zero, &keys),
        layer("seccomp", &with_common(&filters), Some(SECCOMP)),
        layer(
            "landlock",
            &with_common(&rulesets),
            abi.ok().map(landlock_ratings)
        ),
        layer(
            "ebpf",
            &[&shared_memory, &guard.facilities[0]],
            guard.ratings
        ),
        capture(&guard.audit, &with_common(&dispatch)),
    ))?;
    Ok(0)
}

fn landlock_ratings(abi: u32) -> [Rating; 3] {
    let what = match abi {
        WITH_PORTS.. => {
            "all but the files and TCP ports of the states that a thread can still reach"
        }
        WITH_TRUNCATION.. => {
            "all but the files of the states that a thread can still reach; ports need ABI 4"
        }
        _ => {
            "all but the files of the states that a thread can still reach; truncation needs ABI 3, and ports 4"
        }
    };
    let prevents = |why| Rating(Some(Strength::Prevents), why);
    [
        prevents(what),
        prevents("the same, but only the interposer can kill"),
        Rating(None, "it has no such mode; the interposer logs"),
    ]
}

fn layer(name: &str, needs: &[&Facility], ratings: Option<[Rating; 3]>) -> String {
    let missing = Vec::from_iter(
        needs
            .iter()
            .filter(|need| !need.is_there())
            .map(|need| need.name),
    );
    let Some(ratings) = ratings.filter(|_| missing.is_empty()) else {
        return format!("{name}: does not work; missing: {}\n", missing.join(", "));
    };
    let row = |(action, Rating(strength, why)): (Action, Rating)| {
        let strength = strength.map_or("refused".to_owned(), |strength| strength.to_string());
        [format!("  {action}"), strength, why.to_owned()]
    };
    let actions = [Action::Errno, Action::Kill, Action::Log].into_iter();
    format!(
        "{name}: works\n{}",
        console::table(&Vec::from_iter(actions.zip(ratings).map(row)))
    )
}

fn capture(in_kernel: &Result<(), String>, interposer_needs: &[&Facility]) -> String {
    let Err(why) = in_kernel else {
        return "audit: captures in the kernel, with paths as it resolved them\n".to_owned();
    };
    let verdict = match interposer_needs.iter().all(|need| need.is_there()) {
        true => "captures in the interposer, with paths as the program named them",
        false => "does not work",
    };
    let why = console::printable(why);
    format!("audit: {verdict}\n  Not in the kernel: {why}\n")
}

fn fast_path(writable_code: &Facility, page_zero: &Facility, keys: &Facility) -> &'static str {
    match (
        writable_code.is_there(),
        page_zero.is_there(),
        keys.is_there(),
    ) {
        (false, ..) => {
            "Code cannot be rewritten: every call takes the slow path, and under either layer\n  \
             no point can be set in a function."
        }
        (true, true, true) => "Syscall sites become `call *%rax` into page zero.",
        (true, true, false) => {
            "Syscall sites become detours. SYSCOMB_PAGE_ZERO=force would use `call *%rax`,\n  \
             but then reading through a null pointer would not fault."
        }
        (true, false, _) => "Syscall sites become detours.",
    }
}

/// Creates an event region just as a run does.
fn open_region() -> Result<(), String> {
    let outputs = Outputs {
        is_learning: false,
        policy: None,
        action: Action::Log,
        layer: "interposer",
        log: None,
        trace: None,
        stats: None,
        audit: None,
    };
    Collector::open(outputs)
        .map_err(|error| error.to_string())?
        .finish();
    Ok(())
}
