//! The tables, laid out as the programs read them.

use std::collections::BTreeMap;
use std::hash::Hasher;

use syscomb_config::peer::{Peer, READS, WAITS};
use syscomb_policy::syscalls::LIMIT;
use syscomb_policy::{Action, Condition, MAX_STATES, Op, Point, Scope, Table, Verdict};
use syscomb_session::Purpose;

use crate::GuardConfig;
use crate::attach_plan::AttachPlan;
use crate::layout::*;
use crate::tables::KERNELS_OWN;

const _: () = assert!(STATE_LIMIT == MAX_STATES && NUMBER_LIMIT == LIMIT);

const _: () = assert!(PEER_OUTGOING == Peer::Outgoing as u8 && PEER_CLIENT == Peer::Client as u8);
const _: () = assert!(PEER_DATAGRAM == Peer::Datagram as u8);

#[derive(Default)]
pub struct FlatTables {
    pub rules: Vec<Rule>,
    pub tests: Vec<Test>,
    pub edges: Vec<Edges>,
}

impl FlatTables {
    pub fn new(config: &GuardConfig, attach_plan: &AttachPlan) -> FlatTables {
        let mut flat = FlatTables::default();
        // Back-propagation repeats most conditions in every earlier state.
        let mut placed = BTreeMap::new();
        let states = config.policy.states();
        for (row, table) in attach_plan.tables.iter().enumerate() {
            let is_librarys = config.plan.layers.has_library() && row < states.len();
            let watches = !is_librarys && watches_peers(config, row % states.len());
            for number in 0..LIMIT as u32 {
                let (flags, error) = answer(config, attach_plan, table, number);

                let flags = flags
                    | if watches {
                        flags_for_peers(config, number)
                    } else {
                        0
                    };
                let alternatives = Vec::from_iter(table.alternatives(number));
                let (first_test, tests) = *placed
                    .entry(alternatives)
                    .or_insert_with_key(|alternatives| flat.add_tests(alternatives));
                let point = attach_plan
                    .syscall_points
                    .get(&number)
                    .filter(|_| !is_librarys)
                    .map_or(0, |&to| to as u8);
                flat.rules.push(Rule {
                    first_test,
                    tests,
                    error,
                    point,
                    flags,
                });
            }
        }
        for state in states {
            let mut to = [0; _];
            state
                .next
                .iter()
                .for_each(|next| to[next / 64] |= 1 << (next % 64));
            let (point, program) = event_point(state.probe.as_ref());
            flat.edges.push(Edges { to, program, point });
        }
        flat
    }

    /// Returns where they start, and how many there are.
    fn add_tests(&mut self, alternatives: &[&[Condition]]) -> (u32, u32) {
        let first = self.tests.len();
        for conditions in alternatives {
            let numbered = (1..).zip(*conditions);
            let tests = numbered.map(|(nth, condition)| test(condition, nth == conditions.len()));
            self.tests.extend(tests);
        }
        (first as u32, (self.tests.len() - first) as u32)
    }
}

fn watches_peers(config: &GuardConfig, state: usize) -> bool {
    let is_at_read = |&to: &usize| matches!(config.policy.states()[to].probe, Some(Point::Read(_)));
    config.policy.scope() == Scope::Process
        && (config.learns_tolerantly() || config.policy.states()[state].next.iter().any(is_at_read))
}

fn flags_for_peers(config: &GuardConfig, number: u32) -> u8 {
    match READS.iter().find(|&&(call, _)| call as u32 == number) {
        Some((_, 0)) => RULE_READS,
        Some(_) => RULE_READS_SECOND,
        None if config.learns_tolerantly() && WAITS.iter().any(|&it| it as u32 == number) => {
            RULE_NOTED_IF_IDLE
        }
        None => 0,
    }
}

/// Its kind and its program, as in [`Edges`].
fn event_point(point: Option<&Point>) -> (u64, u64) {
    let hash = |name: &String| {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(name.as_bytes());
        hasher.finish()
    };
    match point {
        Some(Point::Exec(name)) => (POINT_EXEC, hash(name)),
        Some(Point::Read(point)) => {
            let clients = POINT_CLIENTS_ONLY * u64::from(point.clients_only);
            let workers = POINT_WORKERS_ONLY * u64::from(point.workers_only);
            (
                POINT_READ | clients | workers,
                point.program.as_ref().map_or(0, hash),
            )
        }
        _ => (0, 0),
    }
}

/// A rule's flags and errno, for when none of its conditions holds.
fn answer(config: &GuardConfig, attach_plan: &AttachPlan, table: &Table, number: u32) -> (u8, u16) {
    const ALLOWED: (u8, u16) = (RULE_ALLOWS, 0);
    const VIOLATION: (u8, u16) = (RULE_VIOLATES, libc::EPERM as u16);
    let Purpose::Apply(action) = config.plan.purpose else {
        // Here the flag keeps a call out of what is learned.
        let is_known = KERNELS_OWN.contains(&number)
            || config.learns_tolerantly() && table.always_allows(number);
        let is_noted =
            [libc::SYS_clone, libc::SYS_exit, libc::SYS_exit_group].contains(&number.into());
        return (
            (RULE_ALLOWS * u8::from(is_known)) | (RULE_NOTED * u8::from(is_noted)),
            0,
        );
    };
    let (flags, error) = match table.under(action, number, table.refusal(number)) {
        _ if table.always_allows(number) => return ALLOWED,
        Verdict::Allow => return ALLOWED,
        Verdict::Errno(errno) => (0, errno),
        Verdict::Missing => (0, libc::ENOSYS as u16),
        Verdict::Deny => VIOLATION,
    };
    // A pending SIGKILL ends some calls before their security hook, but never before their kprobe.
    let is_fatal_anyway = action == Action::Kill && flags == RULE_VIOLATES;
    let kills = attach_plan.unstoppable.contains(&number)
        || is_fatal_anyway && attach_plan.kprobes.contains_key(&number);
    (flags | if kills { RULE_KILLS_ON_ENTRY } else { 0 }, error)
}

fn test(condition: &Condition, ends_entry: bool) -> Test {
    let value = condition.value;
    let (low, high, is_inverted) = match condition.op {
        Op::Eq => (value, value, false),
        Op::Ne => (value, value, true),
        Op::Le => (0, value, false),
        Op::Gt => (0, value, true),
        Op::Ge => (value, u64::MAX, false),
        Op::Lt => (value, u64::MAX, true),
    };
    Test {
        mask: condition.compared_bits(),
        low,
        high,
        index: condition.index.into(),
        is_inverted: is_inverted.into(),
        ends_entry: ends_entry.into(),
    }
}
