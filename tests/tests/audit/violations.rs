//! The arguments in a violation log, whichever layer writes it.

use std::process::Command;

use syscomb_tests::*;

fn only_if(name: &str, index: usize, value: i32) -> Value {
    json!({"name": name, "args": [{"index": index, "op": "eq", "value": value, "width": 32}]})
}

fn run(scratch: &Scratch, options: &[&str], group: &str) -> Command {
    let mut command = enforce(&scratch.path("policy.json"), options);
    command
        .arg(compile("programs/unseen.c"))
        .arg(group)
        .current_dir(scratch.root());
    command
}

/// The guard's holder may write a moment after the process has ended.
fn log_of(scratch: &Scratch, layer: &str, state: State, group: &str, count: u64) -> Vec<Value> {
    Policy::seccomp([state]).save(scratch);
    let options = ["--layers", layer, "--action", "log", "--log", "log"];
    run(scratch, &options, group).run().assert_success();
    let lines = || {
        let text = scratch.read("log");
        Vec::from_iter(
            text.lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok()),
        )
    };
    eventually("every violation is counted", || {
        lines()
            .iter()
            .filter_map(|line| line["count"].as_u64())
            .sum::<u64>()
            >= count
    });
    lines()
}

fn one_update_suffices(layer: &str) {
    let scratch = Scratch::new();
    let state =
        State::everything_but("start", &["socket"]).with(only_if("socket", 0, libc::AF_UNIX));
    let log = log_of(&scratch, layer, state, "families", 4);
    let firsts = log.iter().filter(|line| line["repeat"] == false);
    let families = Vec::from_iter(firsts.map(|line| &line["args"][0]));
    assert_eq!(families, [libc::AF_INET, libc::AF_NETLINK]);

    let enforced = || run(&scratch, &["--layers", "interposer,seccomp"], "families").run();
    enforced().assert_code(1);
    let mut update = syscomb();
    update
        .args(["update", "--yes", "policy.json", "log"])
        .current_dir(scratch.root())
        .run()
        .assert_success();
    enforced().assert_success();
}

fn many_values_crowd_nothing_out(layer: &str) {
    let state = State::everything_but("start", &["lseek", "socket"]).with(only_if("lseek", 1, 0));
    let log = log_of(&Scratch::new(), layer, state, "offsets", 3001);
    let firsts = |name: &str| {
        log.iter()
            .filter(|line| line["repeat"] == false && line["syscall"] == name)
            .count()
    };
    assert_eq!([firsts("lseek"), firsts("socket")], [33, 1]);
}

fn no_stale_register_is_logged(layer: &str) {
    let state = State::everything_but("start", &["getppid", "fcntl"]);
    let log = log_of(&Scratch::new(), layer, state, "stale", 2);
    let calls = log.iter().filter(|line| line["event"] == "syscall");
    let args = Vec::from_iter(calls.map(|line| line["args"].to_string()));
    assert_eq!(args, ["[0,0,0,0,0,0]", "[0,3,0,0,0,0]"]);
}

fn check(layer: &str) {
    one_update_suffices(layer);
    many_values_crowd_nothing_out(layer);
    no_stale_register_is_logged(layer);
}

#[test]
fn in_the_interposer() {
    check("interposer");
}

#[test]
fn in_the_guard() {
    if !is_root() {
        return runs_elsewhere("the guard needs root");
    }
    if !syscomb().arg("doctor").run().stdout.contains("ebpf: works") {
        return skip("the guard cannot be loaded");
    }
    check("ebpf");
}
