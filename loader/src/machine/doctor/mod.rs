//! `syscomb doctor`

mod probes;

use nix::sys::utsname::uname;
use syscomb_collector::{Collector, Outputs};
use syscomb_policy::Action;

use self::probes::in_child;
use crate::failure::{Failure, Status};
use crate::{console, library};

struct Facility {
    name: &'static str,
    /// What was found, or why it is missing.
    found: Result<String, String>,
    remedy: &'static str,
}

impl Facility {
    fn new(name: &'static str, found: Result<(), String>, remedy: &'static str) -> Facility {
        let found = found.map(|()| "yes".to_owned());
        Facility {
            name,
            found,
            remedy,
        }
    }

    fn is_there(&self) -> bool {
        self.found.is_ok()
    }

    fn rows(&self) -> Vec<[String; 2]> {
        let name = format!("  {}", self.name);
        match &self.found {
            Ok(found) => vec![[name, console::printable(found)]],
            Err(why) => vec![
                [name, format!("no: {}", console::printable(why))],
                [String::new(), self.remedy.to_owned()],
            ],
        }
    }
}

pub fn doctor() -> Result<Status, Failure> {
    let library = Facility {
        name: "library",
        found: library::locate()
            .map(|path| path.display().to_string())
            .map_err(|error| format!("{error:#}")),
        remedy: "`cargo build --release` builds it beside the command",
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
        "make /dev/shm or /tmp writable",
    );
    let filters = Facility::new(
        "seccomp filters",
        in_child(probes::seccomp_filter),
        "use a kernel with CONFIG_SECCOMP_FILTER, outside any sandbox that refuses seccomp()",
    );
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
    let others = [&dispatch, &filters, &writable_code, &page_zero, &keys];
    rows.extend(
        common
            .iter()
            .chain(&others)
            .flat_map(|facility| facility.rows()),
    );
    console::print(format!(
        "This machine\n{}\n\
         interposer: {}\n  \
         Gives exact verdicts for each state, call sites, learning and tracing.\n  \
         Does not hold against hijacked code, which shares its address space.\n  \
         {}\n\n\
         seccomp: {}\n  \
         Holds against hijacked code: the kernel refuses all but the calls of the states that\n  \
         a thread can still reach, and the runtime list that `syscomb show` prints.\n\n\
         ebpf: not in this release\n",
        console::table(&rows),
        verdict(&common, &dispatch),
        fast_path(&writable_code, &page_zero, &keys),
        verdict(&common, &filters),
    ))?;
    Ok(0)
}

fn verdict(common: &[&Facility], own: &Facility) -> String {
    let needs = common.iter().copied().chain([own]);
    let missing: Vec<_> = needs
        .filter(|need| !need.is_there())
        .map(|need| need.name)
        .collect();
    if missing.is_empty() {
        "works".to_owned()
    } else {
        format!("does not work; missing: {}", missing.join(", "))
    }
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

/// Creates an event region just as a run does, and removes it.
fn open_region() -> Result<(), String> {
    let outputs = Outputs {
        policy: None,
        action: Action::Log,
        layer: "interposer",
        log: None,
        trace: None,
        stats: None,
    };
    Collector::open(outputs)
        .map_err(|error| error.to_string())?
        .finish();
    Ok(())
}
