//! A policy as a profile for a container runtime.

use std::collections::BTreeMap;
use std::mem;

use ::syscalls::Sysno::{self, *};
use anyhow::{Result, ensure};
use syscomb_policy::Policy;
use syscomb_policy::seccomp::MAX_INSTRUCTIONS;

use super::comparisons::{conditional_rules, least_instructions, too_long};
use super::profile::{Action, Profile, ProfileRule, Target};
use crate::flat::Flat;
use crate::names::sorted;
use crate::rules::{Outcome, Solver};
use crate::{Converted, Export, Startup};

/// What runc, its Go runtime and crun call between loading the filter and the program.
#[rustfmt::skip]
const RUNTIME: &[Sysno] = &[
    close, close_range, epoll_ctl, epoll_pwait, execve, faccessat, faccessat2, fcntl, fstat,
    fstatfs, futex, getdents64, getpid, gettid, madvise, nanosleep, newfstatat, openat, openat2,
    prctl, read, sched_getaffinity, sched_yield, sigaltstack, statx, tgkill, write,
];

/// What they also call when they load the filter while they still have the privilege to.
#[rustfmt::skip]
const PRIVILEGED_RUNTIME: &[Sysno] = &[
    capget, capset, chdir, fchown, getcwd, getegid, geteuid, getgid, getppid, getuid,
    pselect6, recvfrom, setgid, setgroups, setresgid, setresuid, setsid, setuid, stat,
];

/// With these runc tries to mount a `/proc` of its own. It does without, if it survives the try.
const MOUNT_PROBES: &[Sysno] = &[fsconfig, fsmount, fsopen, open_tree];

pub fn export(policy: &Policy, options: Export) -> Result<Converted<String>> {
    let Converted { result, notes } = profile(policy, options, Target::Runtime)?;
    let result = serde_json::to_string_pretty(&result)? + "\n";
    Ok(Converted { result, notes })
}

pub(super) fn profile(
    policy: &Policy,
    options: Export,
    target: Target,
) -> Result<Converted<Profile>> {
    let mut flat = Flat::new(policy, options.action);
    flat.drop_limits(&[]);
    add_startup(&mut flat, options);
    let (default_action, default) = match options.action {
        syscomb_policy::Action::Errno => (Action::Errno, Outcome::EPERM),
        syscomb_policy::Action::Kill => (Action::Kill, Outcome::Kill),
        syscomb_policy::Action::Log => (Action::Log, Outcome::Allow),
    };

    let mut rules = vec![ProfileRule::new(
        sorted(flat.always_allowed()),
        None,
        Vec::new(),
    )];
    let mut notes = mem::take(&mut flat.notes);
    let (solver, mut conditional) = (Solver::default(), Vec::new());
    let mut by_errno = BTreeMap::<u16, Vec<u32>>::new();
    for (&number, call) in flat
        .calls
        .iter()
        .filter(|(_, call)| !call.is_always_allowed())
    {
        // libseccomp rejects a rule that repeats the default.
        let errno = call.errno.filter(|&errno| Outcome::Errno(errno) != default);
        match errno {
            Some(errno) if call.allowed.is_empty() => {
                by_errno.entry(errno).or_default().push(number)
            }
            _ => {
                rules.extend(conditional_rules(
                    &solver, number, call, errno, target, &mut notes,
                )?);
                conditional.extend((!call.allowed.is_empty()).then_some(number));
                ensure!(
                    least_instructions(&rules) <= MAX_INSTRUCTIONS,
                    too_long(conditional)
                );
            }
        }
    }
    let refusals = by_errno.into_iter();
    rules.extend(
        refusals.map(|(errno, calls)| ProfileRule::new(sorted(calls), Some(errno), Vec::new())),
    );

    if default != Outcome::Allow {
        notes.push(format!(
            "the profile is for x86-64 alone; a call that the runtime's libseccomp does not know \
             is refused, and may get {default} in place of ENOSYS; runc gives ENOSYS to the calls \
             above the profile's highest"
        ));
    }
    let has_errno = default_action == Action::Errno && target == Target::Runtime;
    let result = Profile {
        default_action,
        default_errno_ret: has_errno.then_some(libc::EPERM as u64),
        architectures: Some(vec!["SCMP_ARCH_X86_64".into()]),
        syscalls: Some(rules),
        ..Profile::default()
    };
    Ok(Converted { result, notes })
}

fn add_startup(flat: &mut Flat, Export { action, startup }: Export) {
    let privileged = match startup {
        Startup::Nothing => return,
        Startup::NoNewPrivileges => &[],
        Startup::Full => PRIVILEGED_RUNTIME,
    };
    let calls = RUNTIME.iter().chain(privileged).map(|&call| call as u32);
    flat.allow_startup("the container runtime", calls);
    if action == syscomb_policy::Action::Kill {
        flat.fail_instead("runc", MOUNT_PROBES.iter().map(|&call| call as u32));
    }
    if startup == Startup::Full {
        let hint = "for containers with no-new-privileges, --startup no-new-privs adds less";
        flat.notes.push(hint.into());
    }
}
