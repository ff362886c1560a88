//! A slow, direct reading of docs/policy.md, which shares no logic with the compiler.

use syscomb_policy::{Condition, Entry, Mode, Op, Policy, Verdict, Width, syscalls};

use crate::support::number;

/// `from` and all that it leads to.
pub fn reachable(policy: &Policy, from: usize) -> Vec<usize> {
    let mut found = vec![from];
    for _ in policy.states() {
        for id in found.clone() {
            found.extend(&policy.states()[id].next);
        }
        found.sort_unstable();
        found.dedup();
    }
    found
}

/// The entries of some states, with groups expanded.
pub struct List(Vec<Entry>);

impl List {
    pub fn of(policy: &Policy, ids: &[usize]) -> Self {
        let always = ["rt_sigreturn", "restart_syscall", "exit", "exit_group"];
        let mut entries = always.map(|name| Entry::Call(number(name))).to_vec();
        for entry in ids.iter().flat_map(|&id| &policy.states()[id].syscalls) {
            match entry {
                Entry::Group(group) => entries.extend(group.entries()),
                other => entries.push(other.clone()),
            }
        }
        Self(entries)
    }

    pub fn enforced_in(policy: &Policy, id: usize) -> Self {
        match policy.mode() {
            Mode::Seccomp => Self::of(policy, &reachable(policy, id)),
            Mode::LeastPrivilege => Self::of(policy, &[id]),
        }
    }

    /// The right verdicts: several only where the states give a call different errnos.
    pub fn verdicts(&self, call: u32, args: &[u64; 6]) -> Vec<Verdict> {
        let mut errnos = Vec::new();
        for entry in &self.0 {
            match entry {
                Entry::Call(number) if *number == call => return vec![Verdict::Allow],
                Entry::Conditional { number, conditions }
                    if *number == call && conditions.iter().all(|each| holds(each, args)) =>
                {
                    return vec![Verdict::Allow];
                }
                Entry::Errno { number, errno } if *number == call => {
                    errnos.push(Verdict::Errno(*errno));
                }
                _ => {}
            }
        }
        match syscalls::name(call) {
            _ if !errnos.is_empty() => errnos,
            None if call >> 30 == 1 => vec![Verdict::Deny],
            None | Some("clone3") => vec![Verdict::Missing],
            Some(_) => vec![Verdict::Deny],
        }
    }

    pub fn creates_tasks(&self) -> bool {
        self.0.iter().any(|entry| {
            !matches!(entry, Entry::Errno { .. })
                && ["clone", "clone3", "fork", "vfork"].contains(&entry.name())
        })
    }
}

fn holds(condition: &Condition, args: &[u64; 6]) -> bool {
    let mut argument = args[usize::from(condition.index)];
    if condition.width == Width::Bits32 {
        argument %= 1 << 32;
    }
    if let Some(mask) = condition.mask {
        argument &= mask;
    }
    let order = argument.cmp(&condition.value);
    match condition.op {
        Op::Eq => order.is_eq(),
        Op::Ne => order.is_ne(),
        Op::Lt => order.is_lt(),
        Op::Le => order.is_le(),
        Op::Gt => order.is_gt(),
        Op::Ge => order.is_ge(),
    }
}
