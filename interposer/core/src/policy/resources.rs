//! The verdict on a call's files and ports.
//!
//! Where Landlock holds exactly what the state allows, the call is made first, and looked at only if
//! it is refused. So an allowed open costs no further syscall.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use syscomb_config::resources::{Access, Allowed, ancestors, is_within};
use syscomb_config::{Action, Purpose};
use syscomb_events::{Manner, Use};
use syscomb_trampoline::Context;

use super::paths::{self, Path};
use super::uses;
use super::violation::{Denial, refuse_use};
use crate::events::learning;
use crate::events::report::notice;
use crate::state::Thread;
use crate::state::run::{self, run};
use crate::sys::{Errno, SITE_LENGTH, Syscall, call, number};

/// How many folders above a file are compared with the rules by identity.
const DEEPEST: usize = 64;

/// Whether calls with this number must come to Rust in `state`.
pub fn watches(state: usize, number: u32) -> bool {
    let limits = |state: &syscomb_config::State| state.allowed.limits(&Access::ALL);
    number == number!(SYS_socket) && run().config.refuses_multipath
        || uses::may_have_any(number) && run().config.states.get(state).is_some_and(limits)
}

/// Landlock's port rules miss such a socket, and Go falls back on TCP when it gets this answer.
pub fn refuse_multipath(call: &Syscall) -> Result<(), Denial> {
    let is_one = call.number == number!(SYS_socket) && call.args[2] as i32 == libc::IPPROTO_MPTCP;
    match is_one && run().config.refuses_multipath {
        true => Err(Denial::Errno(Errno(libc::EPROTONOSUPPORT))),
        false => Ok(()),
    }
}

/// Before a call that the state's table has let through.
pub fn check(
    thread: &Thread,
    call: &Syscall,
    action: Action,
    site: &Context,
) -> Result<(), Denial> {
    let state = &run().config.states[thread.state()];
    match !state.is_held_by_landlock && watches(thread.state(), call.number) {
        true => judge(thread, call, action, site, &mut |_| {}),
        false => Ok(()),
    }
}

/// After the kernel has failed a call with `errno`. `context` is the program's.
pub fn explain(
    thread: &Thread,
    call: &Syscall,
    errno: Errno,
    context: &Context,
) -> Result<(), Denial> {
    static HAS_EXPLAINED: AtomicBool = AtomicBool::new(false);
    let config = &run().config;
    let action = config.purpose.enforcing().filter(|_| {
        matches!(errno.0, libc::EACCES | libc::EXDEV)
            && thread.is_interposed()
            && run::has_started()
            && config.states[thread.state()].is_held_by_landlock
    });
    let Some(action) = action else { return Ok(()) };
    let site = Context {
        rip: context.rip - SITE_LENGTH,
        ..*context
    };
    let mut listed = None;
    judge(thread, call, action, &site, &mut |usage| {
        // A child's `/proc/self` is another folder than its parent's, and nothing can mend that.
        if usage.access.is_of_files() && errno.0 == libc::EACCES && !is_within(usage.path, "/proc")
        {
            listed = Some(Path::of(usage.path));
        }
    })?;
    if let Some(path) = listed.filter(|_| !HAS_EXPLAINED.swap(true, Relaxed)) {
        notice!(
            thread,
            "the kernel refused \"{}\", though the policy lists it. A rule holds for what was at its path when the \
             process entered the state, so list the folder of a file that is made or replaced later; and a program's interpreter",
            path.bytes().escape_ascii()
        );
    }
    Ok(())
}

/// `listed` hears of each use that a rule allows. Under `log`, each of the others is reported.
fn judge(
    thread: &Thread,
    call: &Syscall,
    action: Action,
    site: &Context,
    listed: &mut dyn FnMut(Use<'_>),
) -> Result<(), Denial> {
    let allowed = &run().config.states[thread.state()].allowed;
    let mut verdict = Ok(());
    uses::each(thread, call, &mut |usage| {
        if verdict.is_err()
            || usage.manner == Manner::EnsuresFolder
            || allowed.list(usage.access).is_none()
        {
        } else if allows(thread, allowed, usage) {
            listed(usage);
        } else if names_a_thread(usage) {
            verdict = if action == Action::Log {
                Ok(())
            } else {
                Err(Denial::Errno(Errno(libc::EACCES)))
            };
        } else {
            verdict = refuse_use(thread, call, usage, action, site);
        }
    });
    verdict
}

/// No rule can allow that without allowing `/proc/self/task/TID/mem`, and programs do without.
fn names_a_thread(usage: Use<'_>) -> bool {
    is_within(usage.path, "/proc/self/task") && usage.path.ends_with(b"/comm")
}

fn allows(thread: &Thread, allowed: &Allowed, usage: Use<'_>) -> bool {
    let covers = |path| covers(thread, allowed, usage.access, path);
    match usage.access.is_of_files() {
        true => {
            covers(usage.place()) || !usage.destination.is_empty() && !covers(usage.destination)
        }
        false => allowed.has(usage.access, usage.port.into()),
    }
}

/// A rule's path may have links in it, so where the spellings differ, identities decide, as in the kernel.
fn covers(thread: &Thread, allowed: &Allowed, access: Access, path: &[u8]) -> bool {
    let all = &run().config.paths;
    if allowed.has_path(access, path, all) {
        return true;
    }
    let mut identities = [None; DEEPEST];
    let depth = ancestors(path).count();
    for (identity, folder) in identities
        .iter_mut()
        .zip(ancestors(path).skip(depth.saturating_sub(DEEPEST)))
    {
        *identity = paths::identity(thread, Path::of(folder).address());
    }
    let mut rules = allowed
        .list(access)
        .unwrap_or_default()
        .iter()
        .map(|&index| &all[index as usize]);
    rules.any(|rule| {
        paths::identity(thread, rule.as_ptr() as u64)
            .is_some_and(|it| identities.contains(&Some(it)))
    })
}

/// Whether the file's own permissions and the policy's rulesets let `exec` run it. `place` is its
/// directory, path and flags.
pub fn kernel_would_execute(thread: &Thread, exec: &Syscall, place: (i32, u64, i32)) -> bool {
    let (config, (directory, path, _)) = (&run().config, place);
    // `faccessat2` is on the runtime list only where files are limited.
    let may_ask = thread.may_make(&call!(
        SYS_faccessat2,
        directory,
        path,
        libc::X_OK,
        libc::AT_EACCESS
    ));
    let mut is_allowed = !(may_ask && paths::is_forbidden(thread, directory, path, libc::X_OK));
    if config.landlock.is_some() && run::has_started() {
        let allowed = &config.filter_of(thread.state()).allowed;
        uses::each(thread, exec, &mut |usage| {
            is_allowed &= allowed.list(usage.access).is_none() || allows(thread, allowed, usage)
        });
    }
    is_allowed
}

/// What an exec has opened where no call showed it: an interpreter, the dynamic loader, a library.
/// An enforcing run would not have got this far without them.
pub fn note_loaded(thread: &Thread, access: Access, path: &[u8]) {
    let config = &run().config;
    if config.learns_tolerantly {
        uses::of_loaded(thread, access, path, &mut |usage| {
            learning::record_use(thread, usage)
        });
    } else if config.purpose == Purpose::Apply(Action::Log)
        && config.states[thread.state()].allowed.list(access).is_some()
    {
        let allowed = &config.states[thread.state()].allowed;
        uses::of_loaded(thread, access, path, &mut |usage| {
            if !allows(thread, allowed, usage) {
                let _ = refuse_use(
                    thread,
                    &call!(SYS_execve),
                    usage,
                    Action::Log,
                    &Context::default(),
                );
            }
        });
    }
}
