//! Short ways to write policies and calls.

use serde_json::{Value, json};
use syscomb_policy::seccomp::{ARCH_X86_64, Data, Instruction, RET_ALLOW, Runtime, evaluate};
use syscomb_policy::{Policy, syscalls};

pub const VERSION_1: &str = include_str!("../../../tests/fixtures/version-1/policy.json");
pub const ARCH_I386: u32 = 0x4000_0003;
pub const DISPATCH: (u64, u64) = (0x7f12_3456_7000, 0x40);
pub const RUNTIME: Runtime = Runtime {
    dispatch: Some(DISPATCH),
};

pub fn number(name: &str) -> u32 {
    syscalls::parse(name).unwrap()
}

pub fn call(number: u32, args: [u64; 6]) -> Data {
    Data {
        number,
        arch: ARCH_X86_64,
        instruction_pointer: DISPATCH.0,
        args,
    }
}

/// The answer of a thread's filters, given in the order of their installation: the strictest
/// action, and among equals the newest filter's.
pub fn evaluate_stack(stack: &[Vec<Instruction>], data: &Data) -> u32 {
    let leniency = |answer: &u32| (answer & 0xffff_0000).cast_signed();
    let newest_first = stack.iter().rev().map(|program| evaluate(program, data));
    newest_first.min_by_key(leniency).unwrap_or(RET_ALLOW)
}

/// Every number up to beyond the table, and both sides of each boundary above.
pub fn call_numbers() -> impl Iterator<Item = u32> {
    let boundaries = [0x4000_0000_u32, 0x8000_0000, 0xc000_0000];
    let around = boundaries.into_iter().flat_map(|at| [at - 1, at, at + 59]);
    (0..550).chain(around).chain([10_000, u32::MAX])
}

/// A policy from a list of `[syscalls, next]`, one for each state.
pub fn policy(mode: &str, states: Value) -> Policy {
    let state = |(id, state): (usize, &Value)| {
        let probe = (id > 0).then(|| json!({"symbol": format!("point{id}")}));
        json!({"id": id, "probe": probe, "syscalls": state[0], "next": state[1]})
    };
    let states: Vec<_> = states
        .as_array()
        .unwrap()
        .iter()
        .enumerate()
        .map(state)
        .collect();
    read(&json!({"mode": mode, "states": states}).to_string())
}

pub fn read(text: &str) -> Policy {
    Policy::from_json(text.as_bytes()).unwrap()
}

/// `count` entries that each allow `ioctl` for one request.
pub fn ioctls(count: u64) -> Vec<Value> {
    let entry = |n| json!({"name": "ioctl", "args": [{"index": 1, "op": "eq", "value": n}]});
    (0..count).map(entry).collect()
}

pub const VERSION_2: &str = include_str!("../../../tests/fixtures/version-2/policy.json");
