//! Seeded random policies. Values come from small pools, so that entries meet and conditions hold.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use syscomb_policy::{
    Condition, Entry, Group, Mode, Op, Point, Policy, State, Version, Width, syscalls,
};

use crate::support::number;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0x5ec_c03b),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn value() -> impl Strategy<Value = u64> {
    let half = || select(vec![0, 0, 1, 2, 59, 0x8000_0000, 0xffff_ffff_u64]);
    prop_oneof![
        half(),
        (half(), half()).prop_map(|(high, low)| high << 32 | low)
    ]
}

pub fn arguments() -> impl Strategy<Value = Vec<[u64; 6]>> {
    vec(proptest::array::uniform6(value()), 6)
}

fn condition() -> impl Strategy<Value = Condition> {
    let width = select(vec![Width::Bits32, Width::Bits64]);
    let parts = (
        0..6_u8,
        select(Op::ALL.to_vec()),
        value(),
        proptest::option::of(value()),
        width,
    );
    parts.prop_map(|(index, op, value, mask, width)| {
        let ones = u64::MAX >> (64 - width.bits());
        let mask = mask.map(|mask| mask & ones);
        let value = match op {
            Op::Eq | Op::Ne => value & mask.unwrap_or(ones),
            _ => value & ones,
        };
        Condition {
            index,
            op,
            value,
            mask,
            width,
        }
    })
}

fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let contested = || {
        let names = [
            "read",
            "write",
            "prctl",
            "seccomp",
            "clone",
            "clone3",
            "file_setattr",
        ];
        select(names.map(number).to_vec())
    };
    let known = select(
        syscalls::all()
            .map(|(number, _)| number)
            .collect::<Vec<_>>(),
    );
    let special = prop_oneof![
        1 => Just(Entry::Group(Group::Exec)),
        1 => select(Group::of_version(Version::One)).prop_map(Entry::Group),
        3 => contested().prop_map(Entry::Call),
        12 => (contested(), vec(condition(), 1..4))
            .prop_map(|(number, conditions)| Entry::Conditional { number, conditions }),
    ];
    let special = prop_oneof![2 => vec(special.clone(), 0..4), 1 => vec(special, 0..30)];
    let plain = prop_oneof![2 => Just(Vec::new()), 1 => vec(known.prop_map(Entry::Call), 0..250)];
    let errnos = proptest::collection::btree_map(contested(), select(vec![1, 38, 4095]), 0..3);
    (special, plain, errnos).prop_map(|(special, plain, errnos)| {
        let errnos = errnos
            .into_iter()
            .map(|(number, errno)| Entry::Errno { number, errno });
        special.into_iter().chain(plain).chain(errnos).collect()
    })
}

fn point(id: usize, kind: u8, place: u64) -> Point {
    let path = format!("/opt/\"my\" app:é/{id}").into();
    match kind {
        0 => Point::Syscall(id as u32),
        1 => Point::Address {
            path,
            address: place,
        },
        _ => Point::Symbol {
            path: (kind == 2).then_some(path),
            symbol: format!("app::phase<{id}>(char*, bool)"),
            offset: place,
        },
    }
}

pub fn policy() -> impl Strategy<Value = Policy> {
    let state = (
        entries(),
        vec(0..60_usize, 0..3),
        0..4_u8,
        value(),
        any::<bool>(),
    );
    let mode = select(vec![Mode::Seccomp, Mode::LeastPrivilege]);
    (mode, vec(state, 1..7), any::<bool>()).prop_map(|(mode, states, cyclic)| {
        let count = states.len();
        let states = states.into_iter().enumerate();
        let states = states.map(|(id, (syscalls, next, kind, place, named))| {
            let lowest = if cyclic { 0 } else { id };
            State {
                name: named.then(|| format!("a \"name\"\n\u{1b}\\ {id}")),
                probe: (id > 0).then(|| point(id, kind, place)),
                syscalls,
                next: next
                    .iter()
                    .map(|to| lowest + to % (count - lowest))
                    .collect(),
                ..State::default()
            }
        });
        Policy::new(mode, states.collect()).unwrap()
    })
}
