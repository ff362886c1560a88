//! Our filters beside those that the real libseccomp builds, under one interpreter.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use syscomb_policy::seccomp::{self, ARCH_X86_64, Data, Instruction};
use syscomb_policy::{Action, syscalls};
use syscomb_tests::*;

use crate::{export, import, load};

const CALLS: [&str; 3] = ["dup", "flock", "socket"];
const OPS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

pub type Filter = Vec<Instruction>;

/// SplitMix64.
pub struct Seeded(pub u64);

impl Seeded {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()]
    }

    /// From a small pool, so that conditions hold as often as not.
    fn value(&mut self) -> u64 {
        self.pick(&[0, 0, 0, 1, 0xffff_ffff]) << 32 | self.pick(&[0, 1, 2, 3, 5, 6, 0xffff_ffff])
    }

    fn assert_alike(&mut self, file: &Path, ours: &Filter, theirs: &Filter) {
        for name in CALLS.repeat(300) {
            let data = call(
                syscalls::parse(name).unwrap(),
                [(); 6].map(|()| self.value()),
            );
            let [ours, theirs] = [ours, theirs].map(|filter| seccomp::evaluate(filter, &data));
            assert_eq!(ours, theirs, "{file:?}: {data:x?}");
        }
    }
}

pub fn call(number: u32, args: [u64; 6]) -> Data {
    Data {
        number,
        arch: ARCH_X86_64,
        instruction_pointer: 0,
        args,
    }
}

/// Each profile's filter. None if the test cannot run.
pub fn theirs(scratch: &Scratch, profiles: &[PathBuf], held: &str) -> Option<Vec<Filter>> {
    let numbers = BTreeMap::from_iter(syscalls::all().map(|(number, name)| (name, number)));
    let numbers = scratch.write("numbers.json", json!(numbers).to_string());
    let mut python = native(tool("python3")?);
    python
        .arg(source_path("programs/libseccomp.py"))
        .arg(numbers);
    python.arg(held).args(profiles).run().assert_success();
    let instruction = |&[c0, c1, jt, jf, k0, k1, k2, k3]: &[u8; 8]| {
        let (code, k) = (
            u16::from_le_bytes([c0, c1]),
            u32::from_le_bytes([k0, k1, k2, k3]),
        );
        Instruction { code, jt, jf, k }
    };
    let read = |profile: &PathBuf| {
        let bytes = fs::read(profile.with_added_extension("bpf")).unwrap();
        bytes.as_chunks().0.iter().map(instruction).collect()
    };
    Some(profiles.iter().map(read).collect())
}

/// runc puts a test before libseccomp's filter, for the calls above a refusing profile's highest.
pub fn as_under_runc(profile: &Path, filter: Filter) -> Filter {
    let profile = read_json(profile);
    if profile["defaultAction"] == "SCMP_ACT_ALLOW" {
        return filter;
    }
    let rules = profile["syscalls"].as_array().unwrap().iter();
    let names = rules.flat_map(|rule| rule["names"].as_array().unwrap());
    let numbers = names.filter_map(|name| syscalls::number(name.as_str()?));
    let test = [
        (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        (libc::BPF_JMP | libc::BPF_JGT, 1, numbers.max().unwrap()),
        (libc::BPF_RET, 0, seccomp::RET_ERRNO | libc::ENOSYS as u32),
    ];
    let test = test.map(|(code, jf, k)| Instruction {
        code: code as u16,
        jt: 0,
        jf,
        k,
    });
    test.into_iter().chain(filter).collect()
}

/// The kernel filter of a policy with one state.
pub fn ours(policy: &Path, action: Action) -> Filter {
    seccomp::program(&load(policy).compile(), 0, action, Default::default()).unwrap()
}

fn cases() -> usize {
    if full_length() { 3000 } else { 150 }
}

fn random_policy(seeded: &mut Seeded) -> Value {
    let mut entries = Vec::new();
    for _ in 0..seeded.pick(&[1, 3, 6]) {
        let count = seeded.pick(&[1, 1, 2]);
        let args = (0..count).map(|_| {
            let (width, mask) = (
                seeded.pick(&[32, 64, 64]),
                seeded.pick(&[None, None, Some(6)]),
            );
            let value = seeded.value() & mask.unwrap_or(u64::MAX >> (64 - width));
            let (index, op) = (seeded.pick(&[0, 1]), seeded.pick(&OPS));
            json!({"index": index, "op": op, "value": value, "mask": mask, "width": width})
        });
        entries.push(json!({"args": Vec::from_iter(args), "name": seeded.pick(&CALLS)}));
    }
    entries.push(json!({"name": seeded.pick(&CALLS), "errno": seeded.pick(&[1, 13])}));
    json!({"states": [{"id": 0, "syscalls": entries}]})
}

#[test]
fn libseccomp_reads_an_export_as_the_policy_means_it() {
    let (scratch, mut seeded) = (Scratch::new(), Seeded(1));
    let (mut policies, mut profiles) = (Vec::new(), Vec::new());
    for case in 0..cases() {
        let policy = scratch.write(
            &format!("{case}.policy"),
            random_policy(&mut seeded).to_string(),
        );
        let action = seeded.pick(&[Action::Errno, Action::Kill]);
        let options = ["--startup", "none", "--action", action.as_str()];
        let outcome = export("oci", &policy).args(options).run();
        if outcome.status.success() {
            profiles.push(scratch.write(&format!("{case}.json"), &outcome.stdout));
            policies.push((policy, action));
        } else {
            outcome
                .assert_stderr_has("cannot express the rule")
                .assert_stdout("");
        }
    }
    assert!(
        profiles.len() > cases() * 3 / 4,
        "only {} exports",
        profiles.len()
    );
    let Some(filters) = theirs(&scratch, &profiles, "") else {
        return;
    };
    for ((policy, action), theirs) in policies.iter().zip(filters) {
        seeded.assert_alike(policy, &ours(policy, *action), &theirs);
    }
}

/// Of the two kinds that libseccomp compiles correctly before its version 2.6.1.
fn random_profile(seeded: &mut Seeded) -> Value {
    let actions = ["SCMP_ACT_ALLOW", "SCMP_ACT_ERRNO"];
    let (shapes, ops, bits): (&[&[u8]], &[&str], u64) = match seeded.pick(&[true, false]) {
        true => (
            &[&[], &[0], &[1], &[0, 1], &[0, 1]],
            &["EQ", "MASKED_EQ"],
            u64::MAX,
        ),
        false => (
            &[&[], &[0], &[0], &[1], &[1]],
            &["EQ", "NE", "LT", "LE", "GT", "GE"],
            0xffff_ffff,
        ),
    };
    let mut rules = Vec::new();
    for _ in 0..seeded.pick(&[2, 4, 6]) {
        let indices = seeded.pick(shapes);
        let args = indices.iter().map(|index| {
            let op = seeded.pick(ops);
            let (op, value, two) = (format!("SCMP_CMP_{op}"), seeded.value(), seeded.value());
            json!({"index": index, "op": op, "value": value & bits, "valueTwo": two})
        });
        let args = Vec::from_iter(args);
        rules.push(
            json!({"names": [seeded.pick(&CALLS)], "action": seeded.pick(&actions), "args": args}),
        );
    }
    json!({"defaultAction": seeded.pick(&actions), "syscalls": rules})
}

#[test]
fn an_import_answers_as_libseccomp_does() {
    let (scratch, mut seeded) = (Scratch::new(), Seeded(2));
    let write = |case| {
        scratch.write(
            &format!("{case}.json"),
            random_profile(&mut seeded).to_string(),
        )
    };
    let profiles: Vec<_> = (0..cases()).map(write).collect();
    let Some(filters) = theirs(&scratch, &profiles, "") else {
        return;
    };
    let policy = scratch.path("policy.json");
    for (profile, theirs) in profiles.iter().zip(filters) {
        import("oci", profile, &policy).run().assert_success();
        let theirs = as_under_runc(profile, theirs);
        seeded.assert_alike(profile, &ours(&policy, Action::Errno), &theirs);
    }
}
