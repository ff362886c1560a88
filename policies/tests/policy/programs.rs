//! The shape of seccomp programs, and their answers at the edges.

use proptest::prelude::*;
use serde_json::json;
use syscomb_policy::Action;
use syscomb_policy::seccomp::{
    self, ARCH_X86_64, Data, Instruction, QUERY, RET_ALLOW, RET_ERRNO, RET_KILL_PROCESS, Runtime,
    evaluate,
};

use crate::generate;
use crate::support::{ARCH_I386, DISPATCH, RUNTIME, call, call_numbers, ioctls, number, policy};

const EPERM: u32 = RET_ERRNO | libc::EPERM as u32;

/// Whether the kernel's cache would skip `program` for this call. It follows only these
/// instructions, with the number and the architecture as the only data.
fn is_cached(program: &[Instruction], number: u32) -> bool {
    let (mut accumulator, mut next) = (0, 0);
    loop {
        let Instruction { code, jt, jf, k } = program[next];
        let branch = |holds| usize::from(if holds { jt } else { jf });
        next += 1;
        match (code, k) {
            (0x20, 0) => accumulator = number,
            (0x20, 4) => accumulator = ARCH_X86_64,
            (0x05, _) => next += k as usize,
            (0x15, _) => next += branch(accumulator == k),
            (0x25, _) => next += branch(accumulator > k),
            (0x35, _) => next += branch(accumulator >= k),
            _ => return (code, k) == (0x06, RET_ALLOW),
        }
    }
}

proptest! {
    #![proptest_config(generate::seeded(64))]

    #[test]
    fn the_kernel_can_cache_every_plain_allow(policy in generate::policy()) {
        let compiled = policy.compile();
        let program = seccomp::program(&compiled, 0, Action::Kill, RUNTIME).unwrap();
        for call in call_numbers().filter(|&call| call != number("seccomp")) {
            let allowed = compiled.states[0].reachable.always_allows(call);
            prop_assert_eq!(is_cached(&program, call), allowed, "call {}", call);
        }
        let reads_pointer = |step: &Instruction| step.code == 0x20 && (8..16).contains(&step.k);
        prop_assert!(!program.iter().any(reads_pointer));
    }
}

#[test]
fn a_servers_filter_is_short() {
    let calls = "accept4 brk close epoll_ctl epoll_wait fstat futex gettid madvise mmap munmap \
                 newfstatat openat pread64 read recvfrom recvmsg sendfile setsockopt shutdown \
                 write writev";
    let compiled = policy(
        "seccomp",
        json!([[calls.split(' ').collect::<Vec<_>>(), []]]),
    )
    .compile();
    let length = seccomp::program(&compiled, 0, Action::Kill, RUNTIME)
        .unwrap()
        .len();
    assert!(length <= 48, "{length}");
}

#[test]
fn jumps_reach_further_than_255_instructions() {
    for count in (55..75).chain([900]) {
        let mut entries = ioctls(count);
        entries.push(json!({"name": "read", "args": [{"index": 0, "op": "lt", "value": 3}]}));
        let compiled = policy("seccomp", json!([[entries, []]])).compile();
        let program = seccomp::program(&compiled, 0, Action::Errno, RUNTIME).unwrap();
        for (name, limit) in [
            ("ioctl", count),
            ("read", 3),
            ("write", 0),
            ("exit", u64::MAX),
        ] {
            for argument in (0..=count).chain([1 << 32]) {
                let right = if argument < limit { RET_ALLOW } else { EPERM };
                let found = evaluate(&program, &call(number(name), [argument; 6]));
                assert_eq!(found, right, "{name}({argument}) among {count}");
            }
        }
    }
}

#[test]
fn other_architectures_are_refused_unless_logging() {
    let compiled = policy("seccomp", json!([[["read"], []]])).compile();
    let answers = [
        (Action::Errno, EPERM),
        (Action::Kill, RET_KILL_PROCESS),
        (Action::Log, RET_ALLOW),
    ];
    for (action, right) in answers {
        let program = seccomp::program(&compiled, 0, action, RUNTIME).unwrap();
        for number in call_numbers() {
            let data = Data {
                arch: ARCH_I386,
                ..call(number, [0; 6])
            };
            assert_eq!(evaluate(&program, &data), right);
        }
    }
}

#[test]
fn the_runtime_list_takes_exact_arguments_only() {
    let compiled = policy("seccomp", json!([[["clone"], [1]], [[], []]])).compile();
    let allows = |state, runtime, name, args| {
        let program = seccomp::program(&compiled, state, Action::Errno, runtime).unwrap();
        evaluate(&program, &call(number(name), args)) == RET_ALLOW
    };
    let arm = [59, 1, DISPATCH.0, DISPATCH.1, 0, 0];
    for (name, args, checked) in [("prctl", arm, 4), ("seccomp", [1, 0, 8, 0, 0, 0], 2)] {
        assert!(allows(0, RUNTIME, name, args));
        assert!(!allows(1, RUNTIME, name, args));
        for bit in 0..64 * checked {
            let mut other = args;
            other[bit / 64] ^= 1 << (bit % 64);
            let is_spec_allow = (name, other[1]) == ("seccomp", 4);
            assert_eq!(
                allows(0, RUNTIME, name, other),
                is_spec_allow,
                "{name}{other:x?}"
            );
        }
    }
    assert!(!allows(0, Runtime { dispatch: None }, "prctl", arm));
}

#[test]
fn the_query_is_answered_even_where_seccomp_is_allowed() {
    let compiled = policy("seccomp", json!([[["seccomp"], []]])).compile();
    let answer = RET_ERRNO | u32::from(seccomp::query_answer(compiled.states[0].filter));
    for action in [Action::Errno, Action::Kill, Action::Log] {
        let program = seccomp::program(&compiled, 0, action, RUNTIME).unwrap();
        assert_eq!(
            evaluate(&program, &call(number("seccomp"), [QUERY; 6])),
            answer
        );
    }
}
