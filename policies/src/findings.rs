//! What is legal in a policy, but probably not what its author wants.

use std::collections::BTreeSet;
use std::fmt;

use ::syscalls::Sysno;
use syscomb_config::landlock::MAX_LAYERS;
use syscomb_config::resources::{ancestors, is_within};

use crate::graph::Graph;
use crate::seccomp::{self, Runtime, TooLong};
use crate::{
    Access, Action, Compiled, Entries, Entry, Group, Mode, Policy, StateName, Table, Target,
    list_targets,
};

/// The kernel's limit on the instructions of all the filters of one thread.
const STACK_LIMIT: usize = 32768;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The state that the finding is about, or the first of them.
    pub state: StateName,
    pub concern: Concern,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Concern {
    Unreachable,
    FilterTooLong(TooLong),
    /// The filters of some path from this state may exceed what a thread can hold.
    StackTooDeep,
    /// What `@exec` adds to the state's other entries.
    ExecGrants(Vec<Entry>),
    /// The state may exec, but lacks these entries of `@exec`.
    ExecWithoutLoader(Vec<Entry>),
    IoUring,
    /// An errno entry for a call that the state allows anyway.
    IdleErrno(&'static str),
    /// Conditions on a call that the state allows with any arguments.
    IdleConditions(&'static str),
    EdgeToStart,
    /// The other states of the cycle.
    CycleCancelsNarrowing(Vec<StateName>),
    /// It may write in this place, which is also, in words, something that is trusted.
    WritesWhatIsLoaded(Target, &'static str),
    /// It limits files or ports, but a later state does not, and so neither can it.
    IdleResources(Access),
    TooManyRulesets(usize),
}

impl Finding {
    /// Whether the policy may well be meant this way, so that `check` need not fail.
    pub fn is_warning(&self) -> bool {
        !matches!(
            self.concern,
            Concern::Unreachable | Concern::FilterTooLong(_) | Concern::TooManyRulesets(_)
        )
    }
}

impl Policy {
    /// In the order of the states that they are about.
    pub fn findings(&self) -> Vec<Finding> {
        let compiled = self.compile();
        let graph = Graph::new(self.states());
        let reached = graph.reached_from_start();

        let mut concerns = Vec::new();
        for (id, state) in self.states().iter().enumerate() {
            if !reached.contains(&id) {
                concerns.push((id, Concern::Unreachable));
            }
            if id != 0 && state.next.contains(&0) {
                concerns.push((id, Concern::EdgeToStart));
            }
            concerns.extend(
                self.writable_and_loaded(id)
                    .into_iter()
                    .map(|concern| (id, concern)),
            );
            let is_idle = |&access: &Access| {
                access != Access::List
                    && state.resources.limits(&[access])
                    && !compiled.states[id].resources.limits(&[access])
            };
            concerns.extend(
                Access::ALL
                    .into_iter()
                    .filter(is_idle)
                    .map(|access| (id, Concern::IdleResources(access))),
            );
            let in_list = list_concerns(self, &state.syscalls, &compiled.states[id].table);
            concerns.extend(in_list.into_iter().map(|concern| (id, concern)));
        }
        concerns.extend(self.cancelling_cycles(&graph, &compiled));
        concerns.extend(kernel_limit(&graph, &compiled));

        let rulesets = compiled.most_rulesets();
        concerns.extend((rulesets > MAX_LAYERS).then_some((0, Concern::TooManyRulesets(rulesets))));
        concerns.sort_by_key(|(id, _)| *id);
        let finding = |(id, concern): (usize, Concern)| Finding {
            state: self.states()[id].named(id),
            concern,
        };
        concerns.into_iter().map(finding).collect()
    }

    /// The state's own writable places that hold what is executed, loaded or read at the start.
    pub fn writable_and_loaded(&self, id: usize) -> Vec<Concern> {
        let state = &self.states()[id];
        let libraries = BTreeSet::from(["/lib", "/usr/lib"].map(|it| Target::path(it.as_bytes())));
        let executed = state
            .resources
            .listed(Access::Execute)
            .cloned()
            .unwrap_or_default();
        let settings = BTreeSet::from([Target::path(b"/etc")]);
        let read = state.resources.listed(Access::Read).into_iter().flatten();
        let written = state
            .resources
            .listed(Access::Write)
            .cloned()
            .unwrap_or_default();
        let only_read = BTreeSet::from_iter(read.filter(|it| !written.contains(it)).cloned());
        let trusted = [
            (&executed, true, "programs that it may execute"),
            (&libraries, true, "the system's libraries"),
            (&state.notes.loads_from, true, "code that it loads"),
            (
                &state.notes.secrets_in,
                false,
                "files that its start reads, such as its configuration",
            ),
            (&settings, false, "the system's configuration"),
            (
                &only_read,
                false,
                "files that it only needs to read, such as those that it serves",
            ),
        ];
        let places = state.resources.listed(Access::Write).into_iter().flatten();
        Vec::from_iter(places.filter_map(|place| {
            let written = place.as_path()?;
            let overlaps = |&(folders, is_tree, _): &(&BTreeSet<Target>, bool, _)| {
                let first_below = folders
                    .range(
                        Target::path(&[written, b"/"].concat()[usize::from(written == b"/")..])..,
                    )
                    .next();
                let mut above = ancestors(written).take(if is_tree { usize::MAX } else { 1 });
                first_below
                    .and_then(Target::as_path)
                    .is_some_and(|it| is_within(it, written))
                    || above.any(|it| folders.contains(&Target::path(it)))
            };
            Some(Concern::WritesWhatIsLoaded(
                place.clone(),
                trusted.into_iter().find(overlaps)?.2,
            ))
        }))
    }

    /// If every state ends up with the same table, the cycles in which a state asked for less.
    fn cancelling_cycles(&self, graph: &Graph, compiled: &Compiled) -> Vec<(usize, Concern)> {
        let start = &compiled.states[0];
        if self.mode() != Mode::Seccomp || start.narrows {
            return Vec::new();
        }
        let reached = graph.reached_from_start();
        let asks_for_less = |&id: &usize| Table::of(&self.states()[id].syscalls) != start.table;
        let mut cycles = graph.components();
        cycles.retain(|ids| {
            ids.len() > 1 && reached.contains(&ids[0]) && ids.iter().any(asks_for_less)
        });
        let concern = |ids: Vec<usize>| {
            let others = ids[1..].iter().map(|&id| self.states()[id].named(id));
            (ids[0], Concern::CycleCancelsNarrowing(others.collect()))
        };
        cycles.into_iter().map(concern).collect()
    }
}

/// Looks at a state's own `entries`, so that a call is reported once and not again in every
/// state that it propagates to.
fn list_concerns(policy: &Policy, entries: &[Entry], enforced: &Table) -> Vec<Concern> {
    let mut concerns = Vec::new();
    let mut named = entries.to_vec();
    named.retain(|entry| *entry != Entry::Group(Group::Exec));
    let has_exec_group = named.len() < entries.len();
    let named = Table::of(&named);
    let names_any = |calls: &[Sysno]| calls.iter().any(|&call| named.may_allow(call as u32));

    if has_exec_group {
        concerns.extend(exec_entries_beyond(&named).map(Concern::ExecGrants));
    }
    if names_any(&[Sysno::execve, Sysno::execveat]) {
        concerns.extend(exec_entries_beyond(enforced).map(Concern::ExecWithoutLoader));
    }
    if names_any(&[
        Sysno::io_uring_setup,
        Sysno::io_uring_enter,
        Sysno::io_uring_register,
    ]) {
        concerns.push(Concern::IoUring);
    }
    for entry in entries {
        let is_idle = entry.number().is_some_and(|n| enforced.always_allows(n))
            && policy.is_restriction(entry);
        concerns.extend(match entry {
            Entry::Errno { .. } if is_idle => Some(Concern::IdleErrno(entry.name())),

            Entry::Conditional { .. } if is_idle => Some(Concern::IdleConditions(entry.name())),
            _ => None,
        });
    }
    concerns.dedup();
    concerns
}

/// The entries of `@exec` that `table` lacks, if there are any.
fn exec_entries_beyond(table: &Table) -> Option<Vec<Entry>> {
    let mut entries = Group::Exec.entries();
    entries.retain(|entry| match entry {
        Entry::Conditional { number, conditions } if !table.always_allows(*number) => {
            let implied = |some: &[_]| some.iter().all(|one| conditions.contains(one));
            !table.alternatives(*number).any(implied)
        }
        _ => entry
            .number()
            .is_some_and(|call| !table.always_allows(call)),
    });
    entries.sort_by_key(Entry::name);
    (!entries.is_empty()).then_some(entries)
}

/// Whether the kernel would refuse a filter, by itself or on top of those before it.
fn kernel_limit(graph: &Graph, compiled: &Compiled) -> Option<(usize, Concern)> {
    // A filter is as long for one exempt range as for any other.
    let runtime = Runtime {
        dispatch: Some((0, 0)),
    };
    // For each state, the most that later states stack on its own filter.
    let mut later = vec![0; compiled.states.len()];
    let mut own = later.clone();
    for component in graph.components() {
        let first = component[0];
        let length = match seccomp::program(compiled, first, Action::Kill, runtime) {
            Ok(program) => program.len(),
            Err(too_long) => return Some((first, Concern::FilterTooLong(too_long))),
        };
        let stacks = |to: usize| compiled.states[to].filter != compiled.states[first].filter;
        let edges = component.iter().flat_map(|&id| &compiled.states[id].next);
        let deepest = edges.map(|&to| later[to] + if stacks(to) { own[to] } else { 0 });
        let deepest = deepest.max().unwrap_or(0);
        for id in component {
            // The kernel counts its own translation, of up to two instructions for each of
            // ours, and adds a few for each filter.
            (own[id], later[id]) = (2 * length + 8, deepest);
        }
    }
    (own[0] + later[0] > STACK_LIMIT).then_some((0, Concern::StackTooDeep))
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.state, self.concern)
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Concern::WritesWhatIsLoaded(place, what) => write!(
                f,
                "it may write in {}, where there can be {what}",
                list_targets([place], 1)
            ),
            Concern::IdleResources(access) => write!(
                f,
                "its \"{access}\" list limits nothing, because a later state has none"
            ),
            Concern::TooManyRulesets(count) => write!(
                f,
                "on some way from here, files or ports narrow {count} times, and Landlock stacks {MAX_LAYERS} layers; give some of those states the same lists"
            ),
            Concern::Unreachable => f.write_str(
                "unreachable: no path of \"next\" edges leads here from the start, so reaching \
                 its point is a violation",
            ),
            Concern::FilterTooLong(too_long) => write!(f, "{too_long}"),
            Concern::StackTooDeep => write!(
                f,
                "the seccomp filters along some path from here may exceed the kernel's limit \
                 of {STACK_LIMIT} instructions a thread; use fewer states or conditions"
            ),
            Concern::ExecGrants(entries) => write!(f, "@exec also grants {}", listed(entries)),
            Concern::ExecWithoutLoader(entries) => write!(
                f,
                "allows exec, but a dynamic program may not start without \"@exec\"; missing: {}",
                listed(entries)
            ),
            Concern::IoUring => f.write_str(
                "allows io_uring, whose operations open, read, write and connect without \
                 passing any syscall filter",
            ),
            Concern::IdleErrno(name) => write!(
                f,
                "the errno entry for {name} never applies, because this state or a later one \
                 allows that call"
            ),
            Concern::IdleConditions(name) => write!(
                f,
                "the conditions on {name} restrict nothing, because this state or a later one \
                 allows that call with any arguments"
            ),
            Concern::EdgeToStart => f.write_str(
                "\"next\" names the start state, which has no point; no thread can take that \
                 edge, yet it makes every state count as reachable from here",
            ),
            Concern::CycleCancelsNarrowing(others) => write!(
                f,
                "its cycle with {} cancels all narrowing: every state allows the same calls; \
                 remove an edge or use the mode \"least-privilege\"",
                listed(others)
            ),
        }
    }
}

fn listed(items: &[impl ToString]) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    items.join(", ")
}
