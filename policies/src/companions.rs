//! What `learn --exact` and an update of version 1 add to the calls that they saw, so that another
//! run's timing is no violation. Version 2 has `@baseline` for that.
//! `docs/learning.md` has the same table.

use std::collections::BTreeSet;

use ::syscalls::Sysno::{self, *};

use crate::{Entry, Group};

enum Seen {
    InTheState,
    InAnyState,
}

/// A state gets `adds` if one of `any_of` was `seen`.
struct Rule {
    seen: Seen,
    any_of: &'static [Sysno],
    adds: &'static [Sysno],
}

const ALLOCATOR: &[Sysno] = &[brk, madvise, mmap, mremap, munmap];
const CONTENTION: &[Sysno] = &[futex, sched_yield];

const RULES: [Rule; 4] = [
    // Whether a `malloc` or `free` reaches the kernel, and by which call, depends on all before it.
    Rule {
        seen: Seen::InAnyState,
        any_of: ALLOCATOR,
        adds: ALLOCATOR,
    },
    // A lock reaches the kernel only when two threads collide.
    Rule {
        seen: Seen::InTheState,
        any_of: CONTENTION,
        adds: CONTENTION,
    },
    // libc creates threads with `clone3`. They may collide, back off or end in any state.
    Rule {
        seen: Seen::InAnyState,
        any_of: &[clone3],
        adds: &[clock_nanosleep, futex, rt_sigprocmask, sched_yield],
    },
    // A parent sleeps for SIGCHLD only if that has not come yet.
    Rule {
        seen: Seen::InTheState,
        any_of: &[wait4, waitid],
        adds: &[rt_sigprocmask, rt_sigsuspend],
    },
];

/// The companions of a state in which the calls `own` were seen, if `anywhere` were seen in all
/// states together. None is in `own`, and none is sensitive.
pub fn of(own: &BTreeSet<u32>, anywhere: &BTreeSet<u32>) -> BTreeSet<u32> {
    let applies = |rule: &&Rule| match rule.seen {
        Seen::InTheState => has_any(own, rule.any_of),
        Seen::InAnyState => has_any(own, rule.any_of) || has_any(anywhere, rule.any_of),
    };
    let added = RULES.iter().filter(applies).flat_map(|rule| rule.adds);
    let added = added.map(|&call| call as u32);
    added.filter(|call| !own.contains(call)).collect()
}

/// All that such a state is to list: `own`, its companions, and what `own` cannot work without.
pub fn entries(own: &BTreeSet<u32>, anywhere: &BTreeSet<u32>) -> Vec<Entry> {
    let calls = own.iter().copied().chain(of(own, anywhere));
    let mut entries: Vec<_> = calls.map(Entry::Call).collect();
    // libc falls back on `clone` wherever `clone3` is missing, as in many containers.
    if has_any(own, &[clone3]) && !has_any(own, &[clone]) {
        entries.push(Entry::Call(clone as u32));
    }
    if has_any(own, &[execve, execveat]) {
        entries.push(Entry::Group(Group::Exec));
    }
    entries
}

fn has_any(calls: &BTreeSet<u32>, wanted: &[Sysno]) -> bool {
    wanted.iter().any(|&call| calls.contains(&(call as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syscalls;

    #[test]
    fn no_companion_is_sensitive_or_brings_more() {
        for (number, name) in syscalls::all() {
            let mut calls = BTreeSet::from([number]);
            let added = of(&calls, &calls);
            assert!(!added.iter().any(|&call| syscalls::is_sensitive(call)));
            calls.extend(added);
            assert!(of(&calls, &calls).is_empty(), "after {name}");
        }
    }
}
