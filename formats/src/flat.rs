//! A policy as one list, with what it takes to get a program as far as its entry point.

use std::collections::BTreeMap;

use ::syscalls::Sysno::{self, *};
use syscomb_policy::{Access, Action, Entries, Entry, Group, Policy, Resources};

use crate::names::listed;
use crate::rules::arg_set::ArgSet;

#[derive(Clone, Copy, Debug, Default)]
pub struct Export {
    /// The answer to a call that the policy does not allow.
    pub action: Action,
    pub startup: Startup,
}

/// syscomb filters from the program's entry point, and other sandboxes from before the exec.
/// This chooses what is added for the calls in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Startup {
    /// The runtime may load the filter before it changes user and drops capabilities.
    #[default]
    Full,
    /// The runtime sets `no_new_privs`, and so loads the filter last.
    NoNewPrivileges,
    Nothing,
}

/// What the dynamic loaders of glibc and musl call, and the constructors of common libraries.
#[rustfmt::skip]
const DYNAMIC_LOADER: &[Sysno] = &[
    access, arch_prctl, brk, close, fcntl, fstat, futex, getcwd, getrandom, mmap, mprotect, munmap,
    newfstatat, open, openat, pread64, prlimit64, read, readlink, readlinkat, rseq, rt_sigaction,
    rt_sigprocmask, set_robust_list, set_tid_address, statfs, uname,
];

/// What a policy says of one call.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct FlatCall {
    /// Any one allows the call, and an empty one always does.
    pub allowed: Vec<ArgSet>,
    pub errno: Option<u16>,
}

impl FlatCall {
    pub fn is_always_allowed(&self) -> bool {
        self.allowed.iter().any(Vec::is_empty)
    }
}

pub(crate) struct Flat {
    pub calls: BTreeMap<u32, FlatCall>,
    /// Of all that the start reaches.
    pub resources: Resources,
    /// What any state limits.
    limited: Vec<Access>,
    pub notes: Vec<String>,
}

impl Flat {
    pub fn new(policy: &Policy, action: Action) -> Self {
        let compiled = policy.compile();
        let mut calls = BTreeMap::<u32, FlatCall>::new();
        for entry in compiled.states[0].reachable.entries() {
            let Some(number) = entry.number().filter(|_| !serves_library(policy, &entry)) else {
                continue;
            };
            let call = calls.entry(number).or_default();
            match entry {
                Entry::Conditional { conditions, .. } => call.allowed.push(conditions),
                Entry::Errno { errno, .. } => call.errno = Some(errno),
                _ => call.allowed.push(ArgSet::new()),
            }
        }
        let fallback = calls.entry(clone3 as u32).or_default();
        if !fallback.is_always_allowed() {
            fallback.errno.get_or_insert(libc::ENOSYS as u16);
        }

        let mut notes = Vec::new();
        if policy.states().len() > 1 {
            notes.push(format!(
                "flattened {} states into one list: every thread may always make the calls of \
                 all that the start reaches",
                policy.states().len()
            ));
        }
        if policy.is_wide(0) {
            notes.push("the start state is wide, and so this list is: it allows all of @system-service; `syscomb learn --strict` makes a policy that is tight as one list".into());
        }
        let (resources, limited) = (
            compiled.states[0].reachable_resources.clone(),
            Vec::from_iter(Access::ALL.into_iter().filter(|&it| {
                it != Access::List
                    && policy
                        .states()
                        .iter()
                        .any(|state| state.resources.limits(&[it]))
            })),
        );
        if action == Action::Log {
            calls.values_mut().for_each(|call| call.errno = None);
            notes.push("under the action log, the policy refuses nothing".into());
        }
        Self {
            calls,
            resources,
            limited,
            notes,
        }
    }

    /// Says which of the policy's lists of files and ports are not among those that are `kept`.
    pub fn drop_limits(&mut self, kept: &[Access]) {
        let dropped = Vec::from_iter(
            self.limited
                .iter()
                .filter(|it| !kept.contains(it))
                .map(|it| format!("\"{it}\"")),
        );
        if !dropped.is_empty() {
            self.notes.push(format!("dropped the limits on files and ports, which this format cannot hold for each state: {}", dropped.join(", ")));
        }
    }

    /// Allows what `runtime` calls under the filter, and what the dynamic loader does.
    pub fn allow_startup(&mut self, runtime: &str, calls: impl IntoIterator<Item = u32>) {
        self.allow(runtime, calls);
        self.allow(
            "the dynamic loader",
            DYNAMIC_LOADER.iter().map(|&call| call as u32),
        );
    }

    fn allow(&mut self, who: &str, calls: impl IntoIterator<Item = u32>) {
        let mut added = Vec::new();
        for number in calls {
            let call = self.calls.entry(number).or_default();
            if call.is_always_allowed() {
                continue;
            }
            let errno = call
                .errno
                .take()
                .map(|errno| Entry::Errno { number, errno });
            let conditional = |conditions| Entry::Conditional { number, conditions };
            for rule in call.allowed.drain(..).map(conditional).chain(errno) {
                self.notes.push(format!(
                    "wider than the rule \"{rule}\": {who} needs that call, so it is always \
                     allowed (--startup none adds nothing)"
                ));
            }
            call.allowed.push(ArgSet::new());
            added.push(number);
        }
        if !added.is_empty() {
            self.notes.push(format!(
                "added what {who} needs to start the program: {}",
                listed(added)
            ));
        }
    }

    /// Gives ENOSYS to the `calls` that `who` tries, where they would get the action.
    pub fn fail_instead(&mut self, who: &str, calls: impl IntoIterator<Item = u32>) {
        let mut added = Vec::new();
        for number in calls {
            let call = self.calls.entry(number).or_default();
            if !call.is_always_allowed() && call.errno.is_none() {
                call.errno = Some(libc::ENOSYS as u16);
                added.push(number);
            }
        }
        if !added.is_empty() {
            self.notes.push(format!(
                "these get ENOSYS and do not kill, since {who} tries them: {}",
                listed(added)
            ));
        }
    }

    pub fn always_allowed(&self) -> impl Iterator<Item = u32> {
        let calls = self
            .calls
            .iter()
            .filter(|(_, call)| call.is_always_allowed());
        calls.map(|(&number, _)| number)
    }
}

/// Whether `entry` is the `prctl` that `@exec` holds for the library, which no other sandbox loads.
fn serves_library(policy: &Policy, entry: &Entry) -> bool {
    let is_written = || {
        policy
            .states()
            .iter()
            .any(|state| state.syscalls.contains(entry))
    };
    entry.number() == Some(prctl as u32) && Group::Exec.entries().contains(entry) && !is_written()
}
