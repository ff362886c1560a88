//! Exec: the next program gets the library, the config and the thread's state,
//! whatever the caller has done to its environment, descriptors or uid.

use core::fmt::{self, Display};

use syscomb_config::Purpose;
use syscomb_config::announcement::{LEAVING, STAYING};
use syscomb_config::handover::{
    CONFIG_FILE, Descriptor, Descriptors, Handover, LIBRARY_FILE, REGION_FILE,
};
use syscomb_events::Outcome;
use syscomb_symbols::preload::{self, Preload, Reason};
use syscomb_trampoline::Context;

use super::descriptors::pass_on;
use super::exec_check::Exec;
use super::exec_environment::{self, Additions};
use crate::events::report::{self, notice};
use crate::events::{learning, stats, trace};
use crate::policy::transition::{announce, install_first};
use crate::signals::{action, mask, pending, perform};
use crate::state::file::status_at;
use crate::state::run::{self, region, run};
use crate::state::{Thread, descriptors, own_filters};
use crate::sys::{Errno, Failure, Syscall, SyscallResult, Text, call, failure, memory};

/// Why the library cannot go on in the next program.
#[derive(Clone, Copy)]
enum Cause {
    Program(Reason),
    UnreadableLibrary,
    LostDescriptors,
}

/// How `LD_PRELOAD` can name the library.
enum Library {
    Path,
    Link(Text<32>),
}

pub fn exec(thread: &Thread, call: Syscall, _: &mut Context) -> SyscallResult {
    thread.across_exec(|| {
        // Else a fast timer could cancel every attempt. The next program's library unblocks.
        if thread.exec_was_cancelled.replace(false) {
            mask::block_ordinary(thread);
        }
        let (config, mut exec) = (&run().config, Exec::of(thread, &call));
        // A run that asks for nothing gives way to a `syscomb` started inside it.
        if config.is_idle() && exec.environment.has_handover() {
            mask::unblock(thread);
            return perform(thread, call);
        }
        let check = preload::check(&mut exec);
        if check.asks_for_privilege && config.no_new_privs {
            notice!(
                thread,
                "\"{}\" is setuid or setgid or has file capabilities, but gains no privilege: \
                 the seccomp layer sets no_new_privs",
                path_of(&exec, &mut [0; 512])
            );
        }
        let descriptors = descriptors::intact(thread);
        // Without dispatch the program can mark them to be closed, and so can a task that shares them.
        let is_passed = pass_on(thread, &descriptors, true) || config.has_dispatch;
        let library = find_library(thread, descriptors[LIBRARY_FILE].filter(|_| is_passed));
        let has_lost = |file: usize| config.has_collector && descriptors[file].is_none();
        let cause = match (check.preload, library) {
            (Preload::OnlyLists, _) => return leave(thread, call),
            (Preload::Ignored(reason), _) => Cause::Program(reason),
            // Hope is good enough unless the interposer is all that enforces.
            (Preload::Doubtful(reason), _) if config.is_interposer_alone() => {
                Cause::Program(reason)
            }
            (Preload::ExecFails(_), library) => {
                let library = library.unwrap_or(Library::Path);
                return follow(thread, call, &exec, &library, descriptors, true);
            }
            (_, None) => Cause::UnreadableLibrary,
            _ if config.has_dispatch && (has_lost(CONFIG_FILE) || has_lost(REGION_FILE)) => {
                Cause::LostDescriptors
            }
            (_, Some(library)) => {
                let is_unseen = has_lost(REGION_FILE);
                return follow(thread, call, &exec, &library, descriptors, is_unseen);
            }
        };
        cannot_follow(thread, call, &exec, cause)
    })
}

fn path_of(exec: &Exec, buffer: &mut [u8]) -> impl Display {
    let path = memory::read_string(exec.path, buffer);
    path.unwrap_or_default().escape_ascii()
}

/// By its descriptor if an upgrade has replaced the file, or its folder is out of reach.
fn find_library(thread: &Thread, file: Option<Descriptor>) -> Option<Library> {
    // `access` goes by the real uid and without capabilities, as things stand after an exec.
    let can_read = |path: *const u8| {
        let access = call!(SYS_access, path, libc::R_OK);
        // SAFETY: the kernel only reads the path.
        thread
            .may_make(&access)
            .then(|| unsafe { access.make() }.is_ok())
    };
    let path = run().library.as_ptr().cast();
    let by_path = (can_read(path) != Some(false)).then_some(Library::Path);
    let Some(library) = file else {
        return by_path;
    };
    let found = status_at(thread, libc::AT_FDCWD, path as u64, 0);
    if by_path.is_some() && found.is_ok_and(|it| (it.st_dev, it.st_ino) == library.file) {
        return by_path;
    }
    let link = Text::new(format_args!("/proc/self/fd/{}", library.number));
    match can_read(link.bytes().as_ptr()) {
        Some(true) => Some(Library::Link(link)),
        _ => by_path,
    }
}

/// The collector expects to hear from the next program, unless that `is_unseen`.
fn follow(
    thread: &Thread,
    call: Syscall,
    exec: &Exec,
    library: &Library,
    descriptors: Descriptors,
    is_unseen: bool,
) -> SyscallResult {
    let task = thread.task();
    let handover = Handover {
        descriptors,
        started: run::has_started(),
        state: thread.state() as u32,
        has_left_start: thread.has_left_start.get(),
        lineage: thread.process().lineage(),
        refused_calls: own_filters::refused_calls(&thread.own_filters),
        blocked: thread.signals.mask(),
        ignored: action::ignored_reserved(thread),
        pending: pending::held_set(thread),
        pid: task.pid,
        tid: task.tid,
        stats: stats::of(thread),
    };
    let handover = handover.encode();
    let attempt = |config| {
        let path = run().library.as_bytes();
        let (library, replaces) = match library {
            Library::Path => (path, None),
            Library::Link(link) => (link.bytes(), Some(path)),
        };
        let additions = Additions {
            library,
            replaces,
            config,
            handover: &handover,
        };
        exec_environment::with_handover(thread, exec.environment, additions, |address| {
            perform(thread, call.with(exec.environment_index, address))
        })
    };

    trace::call(thread, &call, Outcome::Pending);
    let region = region().filter(|_| !is_unseen);
    region.inspect(|region| region.begin_exec(task.pid));
    let copy = &run().config_variables[..];
    let mut result = attempt(copy);
    if result == Err(failure(libc::E2BIG)) && !copy.is_empty() && descriptors[CONFIG_FILE].is_some()
    {
        result = attempt(&[]);
    }
    region.inspect(|region| region.cancel_exec(task.pid));
    (thread.exec_was_cancelled).set(result == Err(Failure::Cancelled));
    let errno = match result {
        Err(Failure::Errno(errno)) => errno,
        _ => Errno(libc::EINTR),
    };
    trace::exec_ended(thread, task, errno.result());
    result
}

fn cannot_follow(thread: &Thread, call: Syscall, exec: &Exec, cause: Cause) -> SyscallResult {
    let config = &run().config;
    let mut buffer = [0; 512];
    let path = path_of(exec, &mut buffer);
    let refusal = match cause {
        // The program could have had the library, and must not run as if it had.
        Cause::Program(Reason::AddressSpace) | Cause::LostDescriptors if config.has_collector => {
            Some("")
        }
        _ if config.is_interposer_alone() => {
            Some(", and no other layer would hold it; add the seccomp layer")
        }
        _ => None,
    };
    if let Some(advice) = refusal {
        notice!(
            thread,
            "refused to execute \"{path}\": {cause}, so the interposer cannot follow{advice}"
        );
        trace::call(thread, &call, Outcome::Denied(Errno(libc::EPERM).result()));
        return Err(failure(libc::EPERM));
    }
    let gains_privilege = matches!(cause, Cause::Program(Reason::SetId | Reason::Capabilities));
    let consequence = match config.purpose {
        _ if config.has_guard => {
            "the ebpf layer goes on, with `syscall:` points and those that name a static or setuid program"
        }
        _ if config.has_seccomp && config.states[thread.state()].precedes_read => {
            "it stays under this state's kernel filter, with no reports, and will not narrow if it serves a peer"
        }
        _ if config.has_seccomp => {
            "it stays under this state's kernel filter, with no transitions or reports"
        }
        Purpose::Apply(_) if gains_privilege => {
            "its syscalls are not seen. Enforcing with the seccomp layer will set \
             no_new_privs, and it will then gain no privilege"
        }
        Purpose::Learn => "its syscalls are not learned",
        _ => "its syscalls are not seen",
    };
    if !config.is_idle() {
        notice!(
            thread,
            "cannot follow the exec of \"{path}\": {cause}; {consequence}"
        );
    }
    learning::learned().inspect(|learned| learned.record_unfollowed_exec());
    leave(thread, call)
}

/// Makes the exec as the program asked for it.
fn leave(thread: &Thread, call: Syscall) -> SyscallResult {
    trace::call(thread, &call, Outcome::NoReturn);
    report::flush(thread);
    mask::unblock(thread);
    let descriptors = descriptors::intact(thread);
    pass_on(thread, &descriptors, false);
    announce(LEAVING);
    // Nothing would start the policy in what a constructor executes.
    let starts_policy = !run::has_started();
    if starts_policy {
        learning::record_call(thread, &call);
        install_first(thread);
    }
    let result = perform(thread, call);
    announce(STAYING);
    if !starts_policy {
        pass_on(thread, &descriptors, true);
    }
    result
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Program(reason) => write!(f, "it {reason}"),
            Cause::UnreadableLibrary => {
                f.write_str("libsyscomb.so cannot be read by this user or from this root")
            }
            Cause::LostDescriptors => f.write_str(
                "the program has closed a descriptor of syscomb's in a way that it could not prevent",
            ),
        }
    }
}
