//! How much of the kernel each state, and each process, can reach.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use syscomb_policy::seccomp::runtime_list;
use syscomb_policy::syscalls::{self, SENSITIVE};
use syscomb_policy::{Compiled, Entry, Mode, Policy, Scope};

use crate::{Abilities, MAX_MENTION, cves, excerpt, expanded, risk};

const VERSION: u64 = 1;
/// How many states a description lists by name.
const MAX_NAMED: usize = 4;

/// As JSON, this is the output of `report --json`.
#[derive(Debug, Serialize)]
pub struct Report {
    version: u64,
    pub mode: Mode,
    pub scope: Scope,
    #[serde(flatten)]
    pub abilities: Abilities,
    /// One filter for the whole run: all that the states reachable from the start allow.
    pub flat: Surface,
    pub states: Vec<StateReport>,
    pub processes: Vec<Process>,
}

#[derive(Debug, Serialize)]
pub struct StateReport {
    pub id: usize,
    /// The name, or else the id.
    pub name: String,
    pub point: Option<String>,
    pub next: Vec<usize>,
    /// Whether a thread can get here.
    pub reachable: bool,
    /// The calls that the state lists, with groups expanded.
    pub own: Vec<&'static str>,
    /// What the program may call in this state.
    pub allowed: Surface,
    /// What code that takes over a thread here gets: all later states, and the runtime list.
    pub hijacked: Surface,
}

/// Threads share memory, so code that takes over one gets what any of them has.
#[derive(Debug, Serialize)]
pub struct Process {
    pub condition: Condition,
    /// The states that its threads are in.
    pub states: Vec<usize>,
    pub hijacked: Surface,
}

/// When a process's figures hold. A policy does not say where threads stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Always,
    PastTheStart,
    /// Every thread is in a state, or a cycle, that has no way out.
    Settled,
    /// The policy's `together` lists these states.
    Recorded,
}

/// A set of calls. One that has conditions counts in full.
#[derive(Debug, Serialize)]
pub struct Surface {
    pub size: usize,
    /// How much smaller than the flat filter it is, to one decimal. Negative if it is larger.
    pub reduction_percent: f64,
    pub syscalls: Vec<&'static str>,
    pub sensitive_allowed: Vec<&'static str>,
    pub sensitive_blocked: Vec<&'static str>,
    /// For blocked sensitive calls, the allowed calls that can do their job.
    pub substitutes: BTreeMap<&'static str, Vec<&'static str>>,
    pub cves_open: Vec<String>,
    pub cves_blocked: Vec<String>,
    #[serde(skip)]
    numbers: BTreeSet<u32>,
}

impl Report {
    pub fn of(policy: &Policy) -> Self {
        let compiled = policy.compile();
        let flat: BTreeSet<u32> = compiled.states[0].reachable.numbers().collect();
        let surface = |numbers| Surface::of(numbers, flat.len());
        let reached = policy.reachable_from(0);
        let ids = 0..compiled.states.len();
        let exposed: Vec<_> = ids.map(|id| exposed(&compiled, id)).collect();
        let hijacked = |states: &[usize]| {
            let is_exposed = |&number: &u32| states.iter().any(|&id| exposed[id][number as usize]);
            surface((0..syscalls::LIMIT as u32).filter(is_exposed).collect())
        };

        let states = policy.states().iter().enumerate().map(|(id, state)| {
            let mut own = expanded(&state.syscalls);
            own.retain(|entry| !matches!(entry, Entry::Errno { .. }));
            StateReport {
                id,
                name: policy.label(id),
                point: state.probe.as_ref().map(ToString::to_string),
                next: state.next.clone(),
                reachable: reached.contains(&id),
                own: names(own.iter().filter_map(Entry::number)),
                allowed: surface(compiled.states[id].table.numbers().collect()),
                hijacked: hijacked(&[id]),
            }
        });
        let process = |(condition, states): (_, Vec<usize>)| Process {
            condition,
            hijacked: hijacked(&states),
            states,
        };
        Self {
            version: VERSION,
            mode: policy.mode(),
            scope: policy.scope(),
            abilities: Abilities::of(policy),
            states: states.collect(),
            processes: processes(policy).into_iter().map(process).collect(),
            flat: surface(flat.clone()),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has string keys only") + "\n"
    }

    /// The states that a process's figures rest on, in printable words.
    pub fn describe(&self, process: &Process) -> String {
        let name = |&id: &usize| excerpt(&self.states[id].name, MAX_MENTION);
        let names = process.states.iter().map(name);
        let names = match process.states.len() {
            ..=MAX_NAMED => names.collect::<Vec<_>>().join(", "),
            count if process.condition == Condition::Settled => format!("the {count} last states"),
            _ => format!("the states {:?}", process.states),
        };
        match process.condition {
            Condition::Always => "at any time (the upper bound)".to_owned(),
            Condition::PastTheStart => format!("if no thread stays in {}", name(&0)),
            Condition::Settled => format!("if all threads are in {names}"),
            Condition::Recorded => format!("seen with threads in {names}"),
        }
    }
}

/// The sets of states for which there is a figure. Each is narrower than the one before, or is
/// recorded in the policy.
fn processes(policy: &Policy) -> Vec<(Condition, Vec<usize>)> {
    let ids = 0..policy.states().len();
    let ahead: Vec<_> = ids.map(|id| policy.reachable_from(id)).collect();
    let reached_where = |test: &dyn Fn(usize) -> bool| -> Vec<usize> {
        ahead[0].iter().copied().filter(|&id| test(id)).collect()
    };
    let is_last = |id: usize| ahead[id].iter().all(|&later| ahead[later].contains(&id));
    let mut sets = vec![
        (Condition::Always, ahead[0].clone()),
        (Condition::PastTheStart, reached_where(&|id| id != 0)),
        (Condition::Settled, reached_where(&is_last)),
    ];
    // Under process scope, each state's own row is a process's.
    let by_thread = policy.scope() == Scope::Thread;
    sets.retain(|(condition, states)| {
        *condition == Condition::Always || by_thread && states.first() > Some(&0)
    });
    // One state has a row of its own already.
    sets.retain(|(condition, states)| *condition != Condition::Settled || states.len() > 1);
    sets.dedup_by(|later, earlier| later.1 == earlier.1);
    let recorded = policy.together().iter().cloned();
    sets.extend(recorded.map(|states| (Condition::Recorded, states)));
    sets
}

/// For each number, whether hijacked code in a state gets that call.
fn exposed(compiled: &Compiled, id: usize) -> [bool; syscalls::LIMIT] {
    let mut exposed = [false; _];
    let runtime = runtime_list(compiled, id).into_iter();
    let listed = compiled.states[id].reachable.numbers();
    for number in listed.chain(runtime.map(|call| call.number())) {
        exposed[number as usize] = true;
    }
    exposed
}

impl Surface {
    fn of(numbers: BTreeSet<u32>, flat_size: usize) -> Self {
        let allows = |number: u32| numbers.contains(&number);
        let (open, blocked): (Vec<u32>, _) = SENSITIVE.into_iter().partition(|&call| allows(call));
        let substitutes = blocked.iter().map(|&call| {
            let allowed = risk::substitutes(call).filter(|&other| allows(other));
            (Entry::Call(call).name(), names(allowed))
        });
        let cves = |blocked: bool| {
            let rows = cves::ROWS.iter();
            let rows = rows.filter(|row| row.is_blocked(allows) == blocked);
            rows.flat_map(cves::Row::names).collect()
        };
        let permille = 1000.0 - 1000.0 * numbers.len() as f64 / flat_size as f64;
        Self {
            size: numbers.len(),
            reduction_percent: permille.round() / 10.0,
            syscalls: names(numbers.iter().copied()),
            substitutes: substitutes.filter(|(_, calls)| !calls.is_empty()).collect(),
            sensitive_allowed: names(open),
            sensitive_blocked: names(blocked),
            cves_open: cves(false),
            cves_blocked: cves(true),
            numbers,
        }
    }

    pub fn allows(&self, number: u32) -> bool {
        self.numbers.contains(&number)
    }

    /// The size, the reduction, and the blocked sensitive calls and CVEs, as a table shows them.
    pub fn figures(&self) -> [String; 4] {
        let share = |blocked: usize, open: usize| format!("{blocked} of {}", blocked + open);
        [
            self.size.to_string(),
            format!("{:.1}%", self.reduction_percent),
            share(self.sensitive_blocked.len(), self.sensitive_allowed.len()),
            share(self.cves_blocked.len(), self.cves_open.len()),
        ]
    }
}

/// Sorted, and free of repeats.
fn names(numbers: impl IntoIterator<Item = u32>) -> Vec<&'static str> {
    let names: BTreeSet<_> = numbers.into_iter().filter_map(syscalls::name).collect();
    names.into_iter().collect()
}
