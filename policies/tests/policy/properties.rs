//! What holds for every policy.

use proptest::prelude::*;
use syscomb_policy::seccomp::{self, QUERY, RET_ALLOW, RET_ERRNO, RET_KILL_PROCESS};
use syscomb_policy::{Action, Mode, Policy, Verdict};

use crate::generate::{arguments, policy, seeded};
use crate::naive::{List, reachable};
use crate::support::{DISPATCH, RUNTIME, call, call_numbers, evaluate_stack, number};

const ARM_DISPATCH: [u64; 6] = [59, 1, DISPATCH.0, DISPATCH.1, 0, 7];
const ADD_FILTER: [u64; 6] = [1, 0, 0x1000, 7, 7, 7];

/// Every number, with the random arguments and with those of the runtime list.
fn calls(arguments: &[[u64; 6]]) -> impl Iterator<Item = (u32, [u64; 6])> {
    call_numbers().flat_map(|number| {
        let all = arguments.iter().copied().chain([ARM_DISPATCH, ADD_FILTER]);
        all.map(move |args| (number, args))
    })
}

fn answer(verdict: Verdict, action: Action) -> u32 {
    match verdict {
        Verdict::Allow => RET_ALLOW,
        Verdict::Errno(errno) => RET_ERRNO | u32::from(errno),
        Verdict::Missing => RET_ERRNO | libc::ENOSYS as u32,
        Verdict::Deny if action == Action::Kill => RET_KILL_PROCESS,
        Verdict::Deny => RET_ERRNO | libc::EPERM as u32,
    }
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![Just(Action::Errno), Just(Action::Kill)]
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_edge_gains_a_syscall_under_seccomp(policy in policy(), arguments in arguments()) {
        let compiled = Policy::new(Mode::Seccomp, policy.states().to_vec()).unwrap().compile();
        for from in &compiled.states {
            for to in from.next.iter().map(|&to| &compiled.states[to]) {
                for (number, args) in calls(&arguments) {
                    let gained = to.table.verdict(number, &args) == Verdict::Allow
                        && from.table.verdict(number, &args) != Verdict::Allow;
                    prop_assert!(!gained, "call {number} {args:x?}");
                }
            }
        }
    }

    #[test]
    fn tables_agree_with_the_model(policy in policy(), arguments in arguments()) {
        for (id, state) in policy.compile().states.iter().enumerate() {
            let (own, enforced) = (List::of(&policy, &[id]), List::enforced_in(&policy, id));
            for (number, args) in calls(&arguments) {
                let verdict = state.table.verdict(number, &args);
                let place = || format!("state {id}, call {number} {args:x?}: {verdict:?}");
                prop_assert!(enforced.verdicts(number, &args).contains(&verdict), "{}", place());
                prop_assert!(verdict == Verdict::Allow || !state.table.always_allows(number));
                if let Verdict::Errno(_) = verdict
                    && let [own @ Verdict::Errno(_)] = own.verdicts(number, &args)[..]
                {
                    prop_assert_eq!(verdict, own, "{}", place());
                }
            }
        }
    }

    #[test]
    fn programs_agree_with_the_model(
        policy in policy(), arguments in arguments(), action in action(),
    ) {
        let compiled = policy.compile();
        let (prctl, seccomp) = (number("prctl"), number("seccomp"));
        for (id, state) in compiled.states.iter().enumerate() {
            let later = reachable(&policy, id);
            let list = List::of(&policy, &later);
            let narrows = later.iter().any(|&to| compiled.states[to].filter != state.filter);
            prop_assert_eq!((state.narrows, state.creates_tasks), (narrows, list.creates_tasks()));

            let program = seccomp::program(&compiled, id, action, RUNTIME).unwrap();
            for (number, args) in calls(&arguments) {
                let for_runtime =
                    (number == prctl && args[..4] == ARM_DISPATCH[..4] && state.creates_tasks)
                        || (number == seccomp && args[..2] == ADD_FILTER[..2] && narrows);
                let right = match for_runtime {
                    true => vec![Verdict::Allow],
                    false => list.verdicts(number, &args),
                };
                let found = seccomp::evaluate(&program, &call(number, args));
                let agrees = right.iter().any(|&verdict| answer(verdict, action) == found);
                prop_assert!(agrees, "state {id}, call {number} {args:x?}: {found:#x}");
            }
        }
    }

    #[test]
    fn a_stack_of_filters_answers_as_the_current_state_does(
        policy in policy(), arguments in arguments(), action in action(), turns: [usize; 12],
    ) {
        let compiled = policy.compile();
        let program = |id| seccomp::program(&compiled, id, action, RUNTIME).unwrap();
        let (mut id, mut stack) = (0, vec![program(0)]);
        for turn in turns {
            let from = &compiled.states[id];
            let Some(edge) = turn.checked_rem(from.next.len()) else { break };
            id = from.next[edge];
            let alone = program(id);
            if compiled.states[id].filter == from.filter {
                prop_assert_eq!(Some(&alone), stack.last());
                continue;
            }
            let ask = |stack: &[Vec<_>], number, args| {
                evaluate_stack(stack, &call(number, args))
            };
            prop_assert_eq!(ask(&stack, number("seccomp"), ADD_FILTER), RET_ALLOW);
            stack.push(alone.clone());
            prop_assert!(stack.len() <= compiled.states.len());

            let newest = RET_ERRNO | u32::from(seccomp::query_answer(compiled.states[id].filter));
            prop_assert_eq!(ask(&stack, number("seccomp"), [1, 0, 0, QUERY, 0, 0]), newest);
            for (number, args) in calls(&arguments) {
                let right = seccomp::evaluate(&alone, &call(number, args));
                prop_assert_eq!(ask(&stack, number, args), right, "call {} {:x?}", number, args);
            }
        }
    }

    #[test]
    fn a_cycle_keeps_its_filter(policy in policy()) {
        let states = policy.compile().states;
        for from in 0..states.len() {
            for to in reachable(&policy, from) {
                let returns = reachable(&policy, to).contains(&from);
                prop_assert!(!returns || states[from].filter == states[to].filter);
            }
        }
    }

    #[test]
    fn json_round_trips(policy in policy()) {
        prop_assert_eq!(&Policy::from_json(policy.to_json().as_bytes()).unwrap(), &policy);
        for point in policy.states().iter().flat_map(|state| state.probe.clone()) {
            prop_assert_eq!(point.to_string().parse(), Ok(point));
        }
    }
}
