//! An exec after which the library cannot go on.

use core::fmt::{self, Display};

use syscomb_config::Purpose;
use syscomb_config::announcement::{LEAVING, STAYING};
use syscomb_events::Outcome;
use syscomb_symbols::exec::Reason;

use super::check::Exec;
use crate::emulation::descriptors::pass_on;
use crate::events::report::{self, notice};
use crate::events::{learning, trace};
use crate::policy::transition::{announce, install_first};
use crate::signals::{mask, perform};
use crate::state::run::{self, run};
use crate::state::{Thread, descriptors};
use crate::sys::{Errno, SyscallResult, failure};

#[derive(Clone, Copy)]
pub enum Cause {
    Program(Reason),
    /// With what is in its way.
    NoLauncher(&'static str),
    UnreadableLibrary,
    LostDescriptors,
}

pub fn cannot_follow(thread: &Thread, exec: &Exec, cause: Cause) -> SyscallResult {
    let config = &run().config;
    let mut buffer = [0; 512];
    let path = exec.path_in(&mut buffer);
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
        trace::call(
            thread,
            &exec.call,
            Outcome::Denied(Errno(libc::EPERM).result()),
        );
        return Err(failure(libc::EPERM));
    }
    let gains_privilege = matches!(cause, Cause::Program(Reason::Privileged));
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
        report::post_loss(
            thread,
            format_args!("cannot follow the exec of \"{path}\": {cause}; {consequence}"),
        );
    }
    learning::learned().inspect(|learned| learned.record_unfollowed_exec());
    leave(thread, exec)
}

/// Makes the exec as the program asked for it.
pub fn leave(thread: &Thread, exec: &Exec) -> SyscallResult {
    let call = exec.call;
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
    let result = perform(thread, exec.real_call());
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
            Cause::NoLauncher(why) => write!(f, "it needs the launcher, but {why}"),
            Cause::UnreadableLibrary => {
                f.write_str("libsyscomb.so cannot be read by this user or from this root")
            }
            Cause::LostDescriptors => f.write_str(
                "the program has closed a descriptor of syscomb's in a way that it could not prevent",
            ),
        }
    }
}
