//! The layers give the same verdicts, and the guard gives them to code that evades the interposer.

use syscomb_policy::{Verdict, syscalls};
use syscomb_tests::*;

use crate::machine::{Machine, Stopper};

/// They ignore their arguments and change nothing, and the test program needs none.
const CALLS: [&str; 7] = [
    "getegid",
    "geteuid",
    "getgid",
    "getpgrp",
    "getppid",
    "getuid",
    "sched_yield",
];
/// How a thread gets to each state.
const PATHS: [&str; 3] = ["-", "s", "sd"];
const VALUES: [u64; 8] = [0, 1, 5, 0xff, 0xffff_ffff, 1 << 32, (1 << 32) + 5, u64::MAX];

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn condition(&mut self) -> Value {
        let (width, ones) = self.pick(&[(64, u64::MAX), (32, u32::MAX.into())]);
        let mask = self.pick(&[u64::MAX, u64::MAX, 0xf, 1 << 32 | 4]) & ones;
        let op = self.pick(&["eq", "ne", "lt", "le", "gt", "ge"]);
        json!({"index": self.below(6), "op": op, "value": self.pick(&VALUES) & mask, "mask": mask, "width": width})
    }

    fn state(&mut self, name: &str, with_errnos: bool) -> State {
        let mut state = State::everything_but(name, &CALLS);
        for call in CALLS {
            if self.below(6) == 0 {
                state = state.with(json!(call));
            }
            for _ in 0..self.below(3) {
                let conditions = Vec::from_iter((0..=self.below(2)).map(|_| self.condition()));
                state = state.with(json!({"name": call, "args": conditions}));
            }
            if self.below(4) == 0 && with_errnos {
                state = state.with(json!({"name": call, "errno": "EXDEV"}));
            }
        }
        state
    }
}

/// Writes a script of calls, and returns the fates that the compiler's tables give them.
fn write_script(machine: &Machine, dice: &mut Dice, policy: &Policy, action: &str) -> String {
    let compiled = syscomb_policy::Policy::from_json(policy.to_json().as_bytes())
        .unwrap()
        .compile();
    let (mut script, mut fates) = (String::new(), String::new());
    for _ in 0..if in_guest() { 60 } else { 400 } {
        let (state, number) = (dice.below(3), syscalls::number(dice.pick(&CALLS)).unwrap());
        let args = [(); 6].map(|()| dice.pick(&VALUES));
        script += &format!(
            "{} {number} {}\n",
            PATHS[state],
            args.map(|arg| arg.to_string()).join(" ")
        );
        fates += match compiled.states[state].table.verdict(number, &args) {
            Verdict::Allow => "ok\n",
            Verdict::Errno(_) => "EXDEV\n",
            _ if action == "errno" => "EPERM\n",
            _ => "killed\n",
        };
    }
    assert!(fates.contains("ok") && fates.lines().any(|fate| fate != "ok"));
    machine.scratch.write("script", script);
    fates
}

#[test]
fn seeded_policies_get_equal_verdicts_from_every_layer() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.dynamic("guard/verdicts");
    // No security hook covers these calls, so only kprobes can answer them with an errno.
    let has_kprobes = machine.stopper == Stopper::Kprobes;
    for seed in 0..if in_guest() { 2 } else { 6 } {
        let (mut dice, mode) = (
            Dice(seed),
            ["least-privilege", "seccomp"][seed as usize % 2],
        );
        let action = if has_kprobes && seed % 4 == 0 {
            "errno"
        } else {
            "kill"
        };
        let [startup, serve, drain] =
            ["startup", "serve", "drain"].map(|name| dice.state(name, has_kprobes));
        let policy = Policy::new(
            mode,
            [
                startup.next(&[1]),
                serve.at("serve").next(&[2]),
                drain.at("drain"),
            ],
        );
        let fates = write_script(&machine, &mut dice, &policy, action);
        let exact = [
            ("interposer", "script"),
            ("ebpf", "script"),
            ("interposer,ebpf", "script evade"),
        ];
        // A filter also has the errno entries of later states, and only their union of calls.
        let beside_filter =
            (mode == "seccomp" || !has_kprobes).then_some(("seccomp,ebpf", "script"));
        let filter_alone = (mode == "seccomp").then_some(("seccomp", "script"));
        for (layers, script) in exact.into_iter().chain(beside_filter).chain(filter_alone) {
            let outcome = machine.launch(
                &policy,
                &format!("--layers {layers} --action {action}"),
                &program,
                script,
            );
            assert!(
                outcome.stdout == fates,
                "seed {seed}, {layers}: expected\n{fates}{outcome}"
            );
        }
    }
}

#[test]
fn the_guard_stops_what_steps_around_the_interposer() {
    let Some(machine) = Machine::get() else {
        return;
    };
    // A later state allows mkdir, so a seccomp filter would let it through.
    let policy = Policy::least_privilege([
        State::everything_but("startup", &[]).next(&[1]),
        State::everything_but("serve", &["mkdir"])
            .at("serve")
            .next(&[2]),
        State::everything_but("later", &[]).probe(json!({"syscall": "sync"})),
    ]);
    let program = machine.dynamic("bypass");
    for way in ["gate", "sud-off syscall"] {
        machine
            .launch(
                &policy,
                "--layers interposer,seccomp --action kill",
                &program,
                way,
            )
            .assert_success();
        std::fs::remove_dir(machine.scratch.path("escaped")).unwrap();
        for action in machine.actions() {
            let outcome = machine.launch(
                &policy,
                &format!("--layers interposer,ebpf --action {action}"),
                &program,
                way,
            );
            match *action {
                "errno" => outcome.assert_stdout_has("mkdir: -1\n"),
                _ => outcome.assert_stdout_has("trying").assert_killed(),
            };
            assert_eq!(
                machine.count(|line| line["syscall"] == "mkdir" && line["state"] == "serve"),
                1
            );
            let escaped = std::fs::remove_dir(machine.scratch.path("escaped")).is_ok();
            let is_late = machine.log()[0]["late"] == true;
            assert_eq!(is_late, machine.stopper == Stopper::Nothing);
            assert!(is_late || !escaped);
        }
    }
}
