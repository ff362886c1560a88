//! What becomes of a denied call, judged by its side effect.

use syscomb_tests::*;

use crate::machine::{DOCTOR, Machine, Stopper, is_late};

const KINDS: [&str; 10] = [
    "mkdir",
    "unlink",
    "fchmod",
    "pipe-write",
    "file-write",
    "sendto",
    "kill",
    "fork",
    "execve",
    "lseek",
];
const CALLS: [&str; 9] = [
    "mkdir", "unlink", "fchmod", "write", "sendto", "kill", "fork", "execve", "lseek",
];

fn assert_ten_kinds(machine: &Machine, method: &str, stopper: Stopper) {
    let program = machine.statically("guard/effects");
    for action in ["errno", "kill"] {
        let options = format!("--layers ebpf --action {action} --");
        let mut command = machine.run(&Policy::denying_after("serve", &CALLS), &options);
        let outcome = command
            .env("SYSCOMB_EBPF_METHOD", method)
            .arg(&program)
            .args(KINDS)
            .run();
        let expected = KINDS.map(|kind| match (kind, action) {
            ("lseek", _) if stopper < Stopper::Kprobes => format!("{kind} killed happened\n"),
            (_, "errno") => format!("{kind} EPERM none\n"),
            _ => format!("{kind} killed none\n"),
        });
        outcome.assert_success().assert_stdout(&expected.concat());
        assert_eq!(machine.count(|line| line["state"] == "serve"), 10);
        let late = Vec::from_iter(
            machine
                .log()
                .into_iter()
                .filter(is_late)
                .map(|line| line["syscall"].clone()),
        );
        assert_eq!(late, ["lseek"][..usize::from(stopper < Stopper::Kprobes)]);
    }
}

#[test]
fn ten_kinds_of_call_leave_no_side_effect() {
    let Some(machine) = Machine::with(Stopper::SecurityHooks) else {
        return;
    };
    assert_ten_kinds(&machine, "auto", machine.stopper);
}

#[test]
fn single_kprobes_do_as_well_as_one_link() {
    let Some(machine) = Machine::with(Stopper::Kprobes) else {
        return;
    };
    assert_ten_kinds(&machine, "kprobe", Stopper::Kprobes);
}

#[test]
fn under_log_each_kind_has_its_side_effect_and_is_reported() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let (policy, program) = (
        Policy::denying_after("serve", &CALLS),
        machine.statically("guard/effects"),
    );
    let outcome = machine.launch(
        &policy,
        "--layers ebpf --action log",
        &program,
        &KINDS.join(" "),
    );
    outcome.assert_stdout(&KINDS.map(|kind| format!("{kind} ok happened\n")).concat());
    assert_eq!(
        machine.count(|line| line["action"] == "log" && !is_late(line)),
        10
    );
    let site = machine.log()[0]["site"].as_str().unwrap().to_owned();
    assert!(
        site.starts_with(char::is_alphabetic) && site.contains("/effects+0x"),
        "{site}"
    );
}

#[test]
fn where_nothing_stops_a_call_errno_is_refused_and_kill_is_late() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let program = machine.statically("guard/effects");
    let detecting = |policy: &Policy, action: &str| {
        let mut command = machine.run(policy, &format!("--layers ebpf --action {action} --"));
        command
            .env("SYSCOMB_EBPF_METHOD", "detect")
            .arg(&program)
            .args(KINDS)
            .run()
    };
    let policy = Policy::denying_after("serve", &CALLS);
    detecting(&policy, "errno")
        .assert_code(125)
        .assert_stdout("")
        .assert_stderr_has("cannot make it fail");
    let quiet =
        State::everything_but("startup", &["lseek"]).with(json!({"name": "lseek", "errno": 29}));
    detecting(&Policy::seccomp([quiet]), "kill")
        .assert_code(125)
        .assert_stdout("")
        .assert_stderr_has("give lseek the errno");

    let outcome = detecting(&policy, "kill");
    outcome.assert_success().assert_stderr_has("\"detects\"");
    assert_eq!(outcome.stdout.matches(" killed ").count(), 10, "{outcome}");
    assert_eq!(machine.count(is_late), 10);
}

#[test]
fn errno_entries_are_quiet_under_both_actions() {
    let Some(machine) = Machine::with(Stopper::SecurityHooks) else {
        return;
    };
    let serve = State::everything_but("serve", &["mkdir", "clone3"])
        .with(json!({"name": "mkdir", "errno": "EROFS"}));
    let policy = Policy::least_privilege([
        State::everything_but("startup", &["clone3"]).next(&[1]),
        serve.at("serve"),
    ]);
    let program = machine.statically("guard/effects");
    for action in machine.actions() {
        let outcome = machine.launch(
            &policy,
            &format!("--layers ebpf --action {action}"),
            &program,
            "mkdir 435",
        );
        outcome.assert_stdout("mkdir EROFS none\n435 ENOSYS none\n");
        assert_eq!(machine.log(), [] as [Value; 0]);
    }
}

#[test]
fn every_syscall_that_the_kernel_has_is_probed() {
    let Some(machine) = Machine::with(Stopper::Kprobes) else {
        return;
    };
    let always = [
        "exit",
        "exit_group",
        "restart_syscall",
        "rt_sigreturn",
        "uprobe",
        "uretprobe",
        "clone3",
    ];
    let names = Vec::from_iter(every_syscall().filter(|name| !always.contains(name)));
    let line = |name: &&str| {
        format!(
            "s {} -1 -1 -1 -1 -1 -1\n",
            syscomb_policy::syscalls::number(name).unwrap()
        )
    };
    machine
        .scratch
        .write("script", String::from_iter(names.iter().map(line)));
    let policy = Policy::seccomp([
        State::everything_but("startup", &[]).next(&[1]),
        State::only("serve", &[]).at("serve"),
    ]);
    let outcome = machine.launch(
        &policy,
        "--layers ebpf",
        &machine.dynamic("guard/verdicts"),
        "script",
    );

    // Root gets EPERM from no call of itself, and ENOSYS only from one that the kernel lacks.
    let fates = Vec::from_iter(outcome.assert_success().stdout.lines());
    assert_eq!(fates.len(), names.len());
    let passed = Vec::from_iter(
        names
            .iter()
            .zip(&fates)
            .filter(|(_, fate)| !["EPERM", "ENOSYS"].contains(fate)),
    );
    assert_eq!(passed, []);
    assert!(fates.iter().filter(|&&fate| fate == "EPERM").count() > 280);
}

#[test]
fn with_kprobes_a_call_that_every_state_allows_runs_no_program() {
    let Some(machine) = Machine::with(Stopper::Kprobes) else {
        return;
    };
    if !in_guest() || machine.is_fully_preemptible() {
        return runs_elsewhere("this needs the guest without full preemption");
    }
    let (policy, program) = (
        Policy::denying_after("serve", &["lseek"]),
        machine.statically("guard/probes"),
    );
    let outcome = machine.launch(&policy, "--layers ebpf", &program, "count 20000");
    let runs = Vec::from_iter(
        outcome
            .assert_success()
            .stdout
            .lines()
            .map(|line| line.parse::<u64>().unwrap()),
    );
    // The count is the whole machine's, and the holder seeks a few times a second.
    assert!(runs[0] < 2000 && runs[1] >= 20_000, "{runs:?}");
    assert!(!outcome.stderr.contains("best-effort"), "{outcome}");
}

#[test]
fn auto_adds_the_guard_only_where_it_can_stop_calls_and_is_worth_its_cost() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let states = || [State::everything_but("startup", &["mkdir"])];
    let prevents = machine.stopper == Stopper::Kprobes && !machine.is_fully_preemptible();
    for (policy, is_added) in [
        (
            Policy::least_privilege(states()),
            machine.stopper > Stopper::Nothing,
        ),
        (Policy::seccomp(states()), prevents),
    ] {
        let mut command = machine.run(&policy, "--");
        let running = command.arg(machine.dynamic("steps")).arg("pause").start();
        running.await_stdout("pausing");
        assert_eq!(machine.guards().len(), usize::from(is_added));
        running.signal(libc::SIGTERM);
        running.finish().assert_signal(libc::SIGTERM);
        eventually("the guard has gone", || machine.guards().is_empty());
    }
}

#[test]
fn doctor_says_what_each_action_is_worth() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let expected = match machine.stopper {
        Stopper::Nothing => ["refused", "detects", "detects"],
        Stopper::Kprobes if !in_guest() => {
            return runs_elsewhere("only the guest's preemption is known");
        }
        Stopper::Kprobes if !machine.is_fully_preemptible() => ["prevents", "prevents", "detects"],
        _ => ["best-effort", "best-effort", "detects"],
    };
    let rows = DOCTOR.split_once("ebpf: works\n").expect(&DOCTOR).1.lines();
    let rows = rows.take_while(|row| !row.is_empty());
    assert_eq!(
        Vec::from_iter(rows.filter_map(|row| row.split_whitespace().nth(1))),
        expected
    );
}

#[test]
fn an_ordinary_user_is_told_that_it_takes_root() {
    if is_root() {
        return runs_elsewhere("this is for an ordinary user");
    }
    let policy = Policy::everything_but(&[]);
    policy
        .try_steps(&["--layers", "ebpf"], "mkdir a")
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("needs root");
    policy
        .try_steps(&["--user", "root"], "mkdir a")
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("needs root");
    for arguments in [&["status"][..], &["detach", "1"]] {
        syscomb()
            .args(arguments)
            .run()
            .assert_code(125)
            .assert_stderr_has("needs root");
    }
    assert!(DOCTOR.contains("ebpf: does not work") && DOCTOR.contains("needs root"));
}

#[test]
fn under_a_small_address_space_auto_still_enforces_and_the_guard_is_refused_in_words() {
    let Some(machine) = Machine::get() else {
        return;
    };
    let policy = Policy::least_privilege([State::everything_but("startup", &["mkdir"])]);
    let policy = policy.save(&machine.scratch);
    // Parsing the kernel's types takes 16 times their size, which differs from kernel to kernel.
    let types = std::fs::metadata("/sys/kernel/btf/vmlinux").unwrap().len();
    let limit = (types * 10 / 1024).max(20_000);
    let limited = |options: &str| {
        let script =
            format!("ulimit -v {limit}; exec \"$0\" run --policy \"$1\" {options} mkdir a");
        let mut shell = native("sh");
        shell.current_dir(machine.scratch.root());
        shell.args(["-c", &script]).arg(syscomb_path());
        shell.arg(&policy).run()
    };
    let outcome = limited("--");
    outcome.assert_code(1).assert_stderr_has("not permitted");
    assert_eq!(
        outcome.stderr.contains("going on with interposer,seccomp"),
        machine.stopper > Stopper::Nothing,
        "{outcome}"
    );
    limited("--layers ebpf --action kill --")
        .assert_code(125)
        .assert_stderr_has("cannot read the kernel's types");
    assert!(!machine.has("a"));
}
