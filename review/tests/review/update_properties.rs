//! Updates of random policies by random logs.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use syscomb_policy::{Entry, Group, Policy, Verdict};
use syscomb_review::{Diff, Grant, Update};

use crate::generate::{arguments, policy, seeded};
use crate::support::number;
use crate::{lines, transition, violation};

const CALLS: [&str; 8] = [
    "read", "write", "prctl", "seccomp", "clone", "brk", "execve", "bind",
];

#[derive(Debug)]
struct Case {
    policy: Policy,
    calls: Vec<(usize, &'static str, [u64; 6])>,
    edges: Vec<(usize, usize)>,
}

fn case() -> impl Strategy<Value = Case> {
    let calls = vec((any::<Index>(), select(&CALLS[..])), 0..6);
    let parts = (
        policy(),
        calls,
        arguments(),
        vec(any::<(Index, Index)>(), 0..3),
    );
    parts.prop_map(|(policy, calls, arguments, edges)| {
        let id = |index: Index| index.index(policy.states().len());
        let calls = calls.into_iter().zip(arguments);
        let edges = edges.into_iter().map(|(from, to)| (id(from), id(to)));
        Case {
            calls: calls
                .map(|((state, name), args)| (id(state), name, args))
                .collect(),
            edges: edges.filter(|&(from, to)| to != from && to != 0).collect(),
            policy,
        }
    })
}

impl Case {
    fn applied_to(&self, policy: &Policy) -> Update {
        let calls = self.calls.iter();
        let calls = calls.map(|&(state, name, args)| violation(policy.label(state), name, args));
        let edges = self.edges.iter();
        let edges = edges.map(|&(from, to)| transition(policy.label(from), policy.label(to)));
        let log = lines(&calls.chain(edges).collect::<Vec<_>>());
        Update::new(policy, log.as_bytes()).unwrap()
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn each_violation_is_then_allowed_or_said_to_be_withheld(case in case()) {
        let update = case.applied_to(&case.policy);
        let states = update.policy.compile().states;
        for &(state, name, args) in &case.calls {
            let mut withheld = update.withheld.iter();
            prop_assert!(
                states[state].table.verdict(number(name), &args) == Verdict::Allow
                    || withheld.any(|each| (each.state, &*each.subject) == (state, name))
            );
        }
        prop_assert!(case.edges.iter().all(|(from, to)| states[*from].next.contains(to)));
    }

    #[test]
    fn a_second_update_adds_nothing(case in case()) {
        let once = case.applied_to(&case.policy).policy;
        prop_assert_eq!(case.applied_to(&once).additions, []);
    }

    #[test]
    fn the_additions_are_the_whole_difference(case in case()) {
        let update = case.applied_to(&case.policy);
        let mut listed = 0;
        for state in Diff::between(&case.policy, &update.policy).states {
            prop_assert!(state.own.lost.is_empty() && state.next.lost.is_empty());
            let entries = state.own.gained.into_iter().map(Grant::Entry);
            for grant in entries.chain(state.next.gained.into_iter().map(Grant::Edge)) {
                let mut additions = update.additions.iter();
                prop_assert!(additions.any(|one| Some(one.state) == state.after && one.grant == grant));
                listed += 1;
            }
        }
        prop_assert_eq!(listed, update.additions.len());
    }

    #[test]
    fn only_an_edge_or_an_exec_lifts_a_condition(mut case in case()) {
        case.edges.clear();
        let update = case.applied_to(&case.policy);
        let exec = Grant::Entry(Entry::Group(Group::Exec));
        prop_assume!(update.additions.iter().all(|addition| addition.grant != exec));
        for state in Diff::between(&case.policy, &update.policy).states {
            let is_errno = |entry: &&Entry| matches!(entry, Entry::Errno { .. });
            prop_assert!(state.lifted().iter().all(is_errno));
        }
    }
}
