//! `syscomb audit`, where it captures in the kernel.

mod load;
mod operations;
mod targets;

use std::fs;

use syscomb_tests::*;

use crate::machine::{DOCTOR, Machine, Stopper};

fn captures_in_kernel() -> bool {
    // In the guest it is known that it ought to.
    in_guest() || DOCTOR.contains("audit: captures in the kernel")
}

impl Machine {
    /// For what is the same on every kernel that captures.
    fn auditing() -> Option<Machine> {
        let machine = Machine::auditing_anywhere()?;
        if in_guest() && machine.stopper == Stopper::Kprobes {
            runs_elsewhere("the stock kernel runs the same programs");
            return None;
        }
        Some(machine)
    }

    fn auditing_anywhere() -> Option<Machine> {
        let machine = Machine::get()?;
        if !captures_in_kernel() {
            // The guest finds them in the cache, and would take long to compile them.
            for program in ["guard/operations", "workload"] {
                machine.statically(program);
            }
            runs_elsewhere("this kernel runs no BPF security hooks; the guest's does");
            return None;
        }
        Some(machine)
    }

    fn audit(&self, options: &str) -> std::process::Command {
        self.syscomb(&format!("audit -o record {options}"))
    }

    /// Checks that it is whole, and the kernel's.
    fn record(&self) -> Vec<Value> {
        let lines = json_lines(self.scratch.path("record"));
        assert_eq!(lines[0]["capture"], "kernel");
        assert_eq!(lines[lines.len() - 1]["event"], "end");
        lines
    }

    fn record_without_loss(&self) -> Vec<Value> {
        let lines = self.record();
        assert_eq!(lines[lines.len() - 1]["lost"], 0);
        lines
    }

    /// The operations in short, with `~` for the scratch directory and a mark on each unresolved path.
    fn story(&self) -> Vec<String> {
        let root = fs::canonicalize(self.scratch.root()).unwrap();
        let lines = self.record_without_loss();
        let operations = lines[1..lines.len() - 1].iter().map(in_short);
        Vec::from_iter(operations.map(|operation| operation.replace(root.to_str().unwrap(), "~")))
    }
}

fn in_short(line: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let mut words = vec![plain(&line["event"])];
    words.extend(line.get("kind").map(plain));
    for file in ["file", "to"].iter().filter_map(|key| line.get(key)) {
        words.push(match plain(&file["naming"]) {
            naming if naming == "resolved" => plain(&file["path"]),
            naming => format!("{naming}:{}", plain(&file["path"])),
        });
    }
    for (key, end) in ["local", "peer"].map(|key| (key, &line[key])) {
        let place = ["address", "port", "path"]
            .iter()
            .filter_map(|key| end.get(key));
        if !end.is_null() {
            words.push(format!(
                "{key}={}",
                Vec::from_iter(place.map(plain)).join(":")
            ));
        }
    }
    let marks = ["created", "exchanged", "directory"].into_iter();
    words.extend(marks.filter(|&mark| line[mark] == true).map(String::from));
    let details = ["text", "status", "signal", "outcome", "error"].iter();
    let details = details.filter_map(|key| line.get(key)).map(plain);
    words.extend(details.filter(|word| word != "ok" && word != "failed"));
    words.join(" ")
}

fn with_event<'a>(record: &'a [Value], event: &'a str) -> impl Iterator<Item = &'a Value> {
    record.iter().filter(move |line| line["event"] == event)
}

fn path_of(line: &Value) -> &str {
    line["file"]["path"].as_str().unwrap_or_default()
}

#[test]
fn doctor_names_the_capture_and_only_auto_does_without_the_kernels() {
    let Some(machine) = Machine::get() else {
        return;
    };
    if in_guest() {
        assert!(
            DOCTOR.contains("audit: captures in the kernel"),
            "{}",
            *DOCTOR
        );
    }
    let audit = |options: &str| {
        machine
            .audit(options)
            .env("SYSCOMB_EBPF_METHOD", "detect")
            .run()
    };
    let own_pid = format!("--pid {}", std::process::id());
    for options in [
        "--layers ebpf -- mkdir made",
        "--cgroup /sys/fs/cgroup",
        &own_pid,
    ] {
        audit(options)
            .assert_code(125)
            .assert_stderr_has("no capture in the kernel: SYSCOMB_EBPF_METHOD rules it out");
    }
    assert!(!machine.has("made") && !machine.has("record"));
    audit("-- mkdir made").assert_success();
    let record = json_lines(machine.scratch.path("record"));
    assert_eq!(record[0]["capture"], "interposer");
    if !captures_in_kernel() {
        assert!(
            DOCTOR.contains("audit: captures in the interposer"),
            "{}",
            *DOCTOR
        );
        let why = DOCTOR.split_once("Not in the kernel: ").unwrap().1.trim();
        let refusal = machine.audit("--layers ebpf -- true").run();
        refusal.assert_code(125).assert_stderr_has(why);
    }
}

#[test]
fn auto_goes_on_in_the_interposer_if_the_guard_cannot_be_loaded() {
    let Some(machine) = Machine::auditing() else {
        return;
    };
    let mut command = native("sh");
    command.current_dir(machine.scratch.root());
    command.args([
        "-c",
        "ulimit -n 24; exec \"$0\" audit -o record -- mkdir made",
    ]);
    let outcome = command.arg(syscomb_path()).run();
    outcome
        .assert_success()
        .assert_stderr_has("; capturing in the interposer");
    let record = json_lines(machine.scratch.path("record"));
    assert_eq!(record[0]["capture"], "interposer");
    assert!(with_event(&record, "created").any(|line| path_of(line).ends_with("/made")));
}
