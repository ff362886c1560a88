//! From what was observed to a policy.

use std::collections::BTreeSet;
use std::path::Path;

use syscomb_collector::Summary;
use syscomb_events::Learned;
use syscomb_policy::{Entry, Group, Point, Policy, PolicyError, State, syscalls};
use syscomb_session::pin_points;

use crate::console::counted;

const CLONE: u32 = libc::SYS_clone as u32;
const CLONE3: u32 = libc::SYS_clone3 as u32;
const EXECS: [u32; 2] = [libc::SYS_execve as u32, libc::SYS_execveat as u32];

/// The observations, copied out of the shared region, which the command could write at will.
pub struct Draft {
    outline: Policy,
    /// With the ids of the outline.
    states: Vec<State>,
    threads_in_start: u64,
    threads_left_start: u64,
    unfollowed_execs: u64,
    saw_unnamed_calls: bool,
}

impl Draft {
    pub fn new(outline: Policy, learned: &Learned) -> Draft {
        let mut states = outline.states().to_vec();
        let count = states.len();
        let mut saw_unnamed_calls = learned.unnamed_calls() > 0;
        for (id, state) in states.iter_mut().enumerate() {
            let calls = learned.calls(id as u32);
            let (named, unnamed): (Vec<_>, _) =
                calls.partition(|&call| syscalls::name(call).is_some());
            saw_unnamed_calls |= !unnamed.is_empty();
            state.syscalls = entries(&named);
            let edges = learned.edges(id as u32).map(|to| to as usize);
            state.next = edges
                .filter(|&to| to != id && (1..count).contains(&to))
                .collect();
        }
        Draft {
            outline,
            states,
            threads_in_start: learned.tasks_in_start(),
            threads_left_start: learned.tasks_left_start(),
            unfollowed_execs: learned.unfollowed_execs(),
            saw_unnamed_calls,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.states.iter().all(|state| state.syscalls.is_empty())
    }

    /// The policy of the states that were entered, and what its user should know.
    pub fn complete(self, summary: &Summary) -> Result<(Policy, Vec<String>), PolicyError> {
        let edges = self
            .states
            .iter()
            .flat_map(|state| state.next.iter().copied());
        let entered: BTreeSet<usize> = edges.chain([0]).collect();
        let new_id = |old: usize| entered.range(..old).count();

        let mut states = Vec::new();
        let mut warnings = Vec::new();
        for (id, state) in self.states.iter().enumerate() {
            if entered.contains(&id) {
                let next = state.next.iter().map(|&to| new_id(to)).collect();
                states.push(State {
                    next,
                    ..state.clone()
                });
            } else if let Some(point) = &state.probe {
                let resolved = !summary.resolved[id].is_empty();
                warnings.push(never_fired(&self.outline.label(id), point, resolved));
            }
        }
        warnings.extend(self.gaps(states.len(), summary));

        let mut policy = Policy::new(self.outline.mode(), states)?;
        // A lost event may have been the one that named a second object.
        for &id in entered.iter().filter(|_| summary.lost_events == 0) {
            if let [object] = Vec::from_iter(&summary.fired[id])[..] {
                policy = with_path(&policy, new_id(id), object).unwrap_or(policy);
            }
        }
        Ok((policy, warnings))
    }

    fn gaps(&self, state_count: usize, summary: &Summary) -> Vec<String> {
        let mut warnings = Vec::new();
        let stayed = self
            .threads_in_start
            .saturating_sub(self.threads_left_start);
        if state_count > 1 && stayed > 0 {
            warnings.push(format!(
                "{} never left the start state, of {} that began in it; a daemon's launcher \
                 ends there, but a process is only as tight as its widest live thread",
                counted(stayed as usize, "thread"),
                self.threads_in_start
            ));
        }
        let unfollowed = self
            .unfollowed_execs
            .saturating_add(summary.unentered_execs);
        if unfollowed > 0 {
            warnings.push(format!(
                "{} could not be followed, so the policy lacks the calls of those programs",
                counted(unfollowed as usize, "exec")
            ));
        }
        if self.saw_unnamed_calls {
            warnings.push(
                "the command made 32-bit, x32 or unknown syscalls, which no policy can allow"
                    .to_owned(),
            );
        }
        warnings
    }
}

fn entries(calls: &[u32]) -> Vec<Entry> {
    let mut entries: Vec<_> = calls.iter().copied().map(Entry::Call).collect();
    // libc falls back on `clone` wherever `clone3` is missing, as in many containers.
    if calls.contains(&CLONE3) {
        entries.push(Entry::Call(CLONE));
    }
    if EXECS.iter().any(|exec| calls.contains(exec)) {
        entries.push(Entry::Group(Group::Exec));
    }
    entries
}

fn never_fired(label: &str, point: &Point, resolved: bool) -> String {
    let why = if resolved || point.path().is_some() || matches!(point, Point::Syscall(_)) {
        "never fired: no thread reached it"
    } else {
        "never fired because it never resolved: no loaded object defines that function"
    };
    format!("state {label:?} is left out of the policy; its point {point} {why}")
}

/// Ties a state's point to `object`, unless that would no longer resolve, as for
/// a library that was unpacked to a temporary file.
fn with_path(policy: &Policy, id: usize, object: &Path) -> Option<Policy> {
    let mut states = policy.states().to_vec();
    let Some(Point::Symbol {
        path: path @ None, ..
    }) = &mut states[id].probe
    else {
        return None;
    };
    *path = Some(object.to_owned())
        .filter(|object| object.is_absolute() && !object.starts_with("/proc"));
    let tied = Policy::new(policy.mode(), states).ok()?;
    let errors = pin_points(&tied).err().unwrap_or_default();
    errors.iter().all(|error| error.state != id).then_some(tied)
}
