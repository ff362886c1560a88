//! Exec: the next program gets the library, the config and the thread's state,
//! whatever the caller has done to its environment, descriptors or uid.

mod check;
mod environment;
mod first;
mod launcher;
mod preload;
mod unfollowed;

use core::sync::atomic::Ordering::SeqCst;

use syscomb_config::handover::{
    CONFIG_FILE, Descriptors, Handover, LAUNCHER_FILE, LIBRARY_FILE, PROGRAM_FILE, REGION_FILE,
};
use syscomb_events::Outcome;
use syscomb_symbols::exec::{self as exec_check, NoWay, Reason, Way};
use syscomb_trampoline::Context;

use self::check::Exec;
pub use self::first::{NotStarted, first};
use self::launcher::Launcher;
use self::preload::Library;
use self::unfollowed::{Cause, cannot_follow, leave};
use super::descriptors::pass_on;
use crate::events::calls::is_audit_on;
use crate::events::report::notice;
use crate::events::{stats, trace};
use crate::policy::landlock::HAS_OWN_RULESET;
use crate::signals::{action, mask, pending, perform};
use crate::state::run::{self, region, run};
use crate::state::{Thread, descriptors, own_filters};
use crate::sys::{Errno, Failure, Syscall, SyscallResult, failure};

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
        let check = exec_check::check(&mut exec);
        if check.privileges.are_asked_for && config.no_new_privs {
            notice!(
                thread,
                "\"{}\" is setuid or setgid or has file capabilities, but gains no privilege: \
                 the seccomp layer sets no_new_privs",
                exec.path_in(&mut [0; 512])
            );
        }
        let mut descriptors = descriptors::intact(thread);
        descriptors[PROGRAM_FILE] = None;
        // Without dispatch the program can mark them to be closed, and so can a task that shares them.
        let is_passed = pass_on(thread, &descriptors, true) || config.has_dispatch;
        let library = Library::find(thread, descriptors[LIBRARY_FILE].filter(|_| is_passed));
        let has_lost = |file: usize| config.has_collector && descriptors[file].is_none();
        let preload = |exec: &Exec, library: &Library, is_unseen| {
            follow(thread, exec, descriptors, is_unseen, |handover| {
                library.exec(thread, exec, handover)
            })
        };
        // Hope is good enough unless the interposer is all that enforces.
        let may_hope = !config.is_interposer_alone() && !check.privileges.is_secure_exec;
        let may_preload = match check.way {
            Ok(Way::OnlyLists) => return leave(thread, &exec),
            Err(NoWay::ExecFails(_)) => {
                return preload(&exec, &library.unwrap_or(Library::Path), true);
            }
            Ok(Way::Launcher) => false,
            Ok(Way::Preload) | Err(NoWay::UnknownFormat) => true,
            Err(NoWay::Closed(Reason::Unreadable)) if may_hope => true,
            Err(obstacle) => return stop(thread, &exec, obstacle),
        };
        if config.has_dispatch && (has_lost(CONFIG_FILE) || has_lost(REGION_FILE)) {
            return cannot_follow(thread, &exec, Cause::LostDescriptors);
        }
        match library.filter(|_| may_preload) {
            Some(library @ (Library::Path | Library::Link(_))) => {
                preload(&exec, &library, has_lost(REGION_FILE))
            }
            other => match (find_launcher(thread, &exec, &descriptors), other) {
                (Ok(launcher), _) if check.way.is_ok() => {
                    launch(thread, &mut exec, &launcher, descriptors)
                }
                (_, Some(library)) => preload(&exec, &library, has_lost(REGION_FILE)),
                (Err(cause), _) => cannot_follow(thread, &exec, cause),
                (Ok(_), _) => cannot_follow(thread, &exec, Cause::UnreadableLibrary),
            },
        }
    })
}

fn find_launcher(
    thread: &Thread,
    exec: &Exec,
    descriptors: &Descriptors,
) -> Result<Launcher, Cause> {
    let config = &run().config;
    let obstacle = match descriptors[LAUNCHER_FILE].zip(descriptors[LIBRARY_FILE]) {
        // Nothing would stand in for the link to its own file.
        _ if !config.has_dispatch => "that takes the interposer layer",
        _ if is_audit_on() && !config.audit => "the kernel's audit would name that in its place",
        _ if thread.process().is_traced.load(SeqCst) => "its tracer would find that in its place",
        _ if HAS_OWN_RULESET.load(SeqCst) && !exec.is_checked_by_kernel() => {
            "before Linux 6.8 that could pass over the program's own Landlock rules"
        }
        None if !config.has_collector => "a run without a policy or an output has none",
        None => "vm.memfd_noexec forbids that, or its descriptor was closed",
        Some((file, library)) => match Launcher::find(thread, file, library) {
            Some(launcher) => return Ok(launcher),
            None => "for that the state needs `@exec`, and `execveat` where there is no /proc",
        },
    };
    Err(Cause::NoLauncher(obstacle))
}

fn launch(
    thread: &Thread,
    exec: &mut Exec,
    launcher: &Launcher,
    descriptors: Descriptors,
) -> SyscallResult {
    exec.is_launch = true;
    match exec_check::prepare_launch(exec) {
        Ok(launch) => follow(thread, exec, descriptors, false, |handover| {
            launcher.exec(thread, exec, &launch, handover)
        }),
        Err(obstacle) => stop(thread, exec, obstacle),
    }
}

fn stop(thread: &Thread, exec: &Exec, obstacle: NoWay) -> SyscallResult {
    let errno = match obstacle {
        NoWay::Closed(reason) => return cannot_follow(thread, exec, Cause::Program(reason)),
        NoWay::ExecFails(errno) => errno,
        NoWay::UnknownFormat => libc::ENOEXEC,
        NoWay::Damaged(damage) => {
            notice!(
                thread,
                "refused to execute \"{}\": the program {damage}",
                exec.path_in(&mut [0; 512])
            );
            libc::ENOEXEC
        }
    };
    trace::call(thread, &exec.call, Outcome::Returned(Errno(errno).result()));
    Err(failure(errno))
}

/// The collector expects to hear from the next program, unless that `is_unseen`.
fn follow(
    thread: &Thread,
    exec: &Exec,
    descriptors: Descriptors,
    is_unseen: bool,
    attempt: impl FnOnce(Handover) -> SyscallResult,
) -> SyscallResult {
    let task = thread.task();
    let handover = Handover {
        descriptors,
        files: [None; 2],
        started: run::has_started(),
        state: thread.state() as u32,
        has_left_start: thread.has_left_start.get(),
        lineage: thread.process().lineage(),
        refused_calls: own_filters::refused_calls(&thread.own_filters),
        has_own_ruleset: HAS_OWN_RULESET.load(SeqCst),
        blocked: thread.signals.mask(),
        ignored: action::ignored_reserved(thread),
        pending: pending::held_set(thread),
        pid: task.pid,
        tid: task.tid,
        stats: stats::of(thread),
    };
    trace::call(thread, &exec.call, Outcome::Pending);
    let region = region().filter(|_| !is_unseen);
    region.inspect(|region| region.begin_exec(task.pid));
    let result = attempt(handover);
    region.inspect(|region| region.cancel_exec(task.pid));
    (thread.exec_was_cancelled).set(result == Err(Failure::Cancelled));
    let errno = match result {
        Err(Failure::Errno(errno)) => errno,
        _ => Errno(libc::EINTR),
    };
    trace::exec_ended(thread, task, errno.result());
    result
}
