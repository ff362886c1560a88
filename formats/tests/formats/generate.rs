//! Seeded sources and policies. Values come from a small pool, so that rules meet.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use syscomb_policy::{Condition, Entry, Mode, Op, Policy, State, Verdict, Width, syscalls};

pub const CALLS: [&str; 4] = ["dup", "getpid", "socket", "swapon"];

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0xf0_43a7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn value() -> impl Strategy<Value = u64> {
    let high = select(vec![0, 0, 0, 1, 0xffff_ffff_u64]);
    let low = prop_oneof![4 => 0..8_u64, 1 => select(vec![0x8000_0000, 0xffff_ffff])];
    (high, low).prop_map(|(high, low)| high << 32 | low)
}

/// Only the first three arguments have conditions.
pub fn arguments() -> impl Strategy<Value = Vec<[u64; 6]>> {
    vec(
        (value(), value(), value()).prop_map(|(a, b, c)| [a, b, c, 0, 0, 0]),
        60,
    )
}

/// An index, one of `ops` and a value.
pub fn atom(ops: &'static [&'static str]) -> impl Strategy<Value = (usize, &'static str, u64)> {
    (0..3_usize, select(ops), value())
}

pub fn answer() -> impl Strategy<Value = Verdict> {
    select(vec![
        Verdict::Allow,
        Verdict::Allow,
        Verdict::Errno(13),
        Verdict::Errno(22),
        Verdict::Deny,
    ])
}

fn condition() -> impl Strategy<Value = Condition> {
    let width = select(vec![Width::Bits32, Width::Bits64]);
    let parts = (
        0..3_u8,
        select(&Op::ALL),
        value(),
        proptest::option::of(0..16_u64),
        width,
    );
    parts.prop_map(|(index, op, value, mask, width)| {
        let value = value & mask.unwrap_or(u64::MAX >> (64 - width.bits()));
        Condition {
            index,
            op,
            value,
            mask,
            width,
        }
    })
}

/// One state, whose entries have at most `conditions` conditions each.
pub fn policy(conditions: usize) -> impl Strategy<Value = Policy> {
    let call = || select(&CALLS).prop_map(|name| syscalls::parse(name).unwrap());
    let allowing = (call(), vec(condition(), 0..=conditions));
    let errnos = btree_map(call(), select(vec![1, 13, 600]), 0..3);
    (vec(allowing, 0..5), errnos).prop_map(|(allowing, errnos)| {
        let allowing = allowing
            .into_iter()
            .map(|(number, conditions)| Entry::Conditional { number, conditions });
        let errnos = errnos
            .into_iter()
            .map(|(number, errno)| Entry::Errno { number, errno });
        let syscalls = allowing.chain(errnos).collect();
        Policy::new(
            Mode::Seccomp,
            vec![State {
                syscalls,
                ..State::default()
            }],
        )
        .unwrap()
    })
}

/// `sample`, with some stretches cut out, repeated or replaced by any byte.
pub fn damaged(sample: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let edit = (0..sample.len(), 0..12_usize, 0..3_u8, any::<u8>());
    vec(edit, 1..4).prop_map(move |edits| {
        let mut bytes = sample.as_bytes().to_vec();
        for (start, length, kind, byte) in edits {
            let stretch = start.min(bytes.len())..(start + length).min(bytes.len());
            let replacement = match kind {
                0 => Vec::new(),
                1 => bytes[stretch.clone()].repeat(2),
                _ => vec![byte],
            };
            bytes.splice(stretch, replacement);
        }
        bytes
    })
}
