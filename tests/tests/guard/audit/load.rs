//! Many operations, and too many.

use std::collections::BTreeSet;
use std::io::Write;

use syscomb_tests::*;

use super::{path_of, with_event};
use crate::machine::Machine;

#[test]
fn workloads_are_recorded_without_loss() {
    let Some(machine) = Machine::auditing() else {
        return;
    };
    machine.statically("workload");
    let [files, connections, execs] = match in_guest() && !full_length() {
        true => [3000, 1000, 100],
        false => [50_000, 50_000, 5000],
    };
    let script = format!(
        "./workload files {files} & ./workload connections {connections}; ./workload execs {execs}; wait"
    );
    let running = machine.audit("-- sh -c").arg(script).start();
    let outcome = running.finish_within(std::time::Duration::from_secs(900));
    let done = outcome.assert_success().stdout.lines();
    let done = BTreeSet::<usize>::from_iter(done.map(|count| count.parse().unwrap()));
    assert_eq!(done, [files, connections, execs].into());

    let mut record = machine.record_without_loss();
    record.retain(|line| line["outcome"] == "ok");
    let on_files = |event| {
        let paths = with_event(&record, event).map(path_of);
        Vec::<usize>::from_iter(paths.filter_map(|path| path.split_once("/file-")?.1.parse().ok()))
    };
    let each = Vec::<usize>::from_iter(0..files);
    assert_eq!(
        on_files("opened"),
        Vec::from_iter(each.iter().flat_map(|&nth| [nth; 2]))
    );
    assert_eq!(on_files("removed"), each);
    let ends = |event, end| Vec::from_iter(with_event(&record, event).map(|line| &line[end]));
    assert_eq!(ends("connected", "local").len(), connections);
    assert_eq!(ends("connected", "local"), ends("accepted", "peer"));
    let children = with_event(&record, "executed").filter(|line| line["arguments"][1] == "nothing");
    assert_eq!(children.count(), execs);
}

#[test]
fn what_a_full_ring_loses_is_counted() {
    const OPENS: u64 = 5000;
    let Some(machine) = Machine::auditing() else {
        return;
    };
    machine.statically("guard/operations");
    let mut audit = machine
        .audit(&format!("-- ./operations flood {OPENS}"))
        .start();
    audit.await_stdout("ready");
    audit.signal(libc::SIGSTOP);
    audit.stdin().write_all(b"\n").unwrap();
    audit.await_stdout("done");
    audit.signal(libc::SIGCONT);
    let written = || machine.scratch.path("record").metadata().unwrap().len();
    eventually("there is room in the ring", || written() > 4 << 20);
    audit.stdin().write_all(b"\n").unwrap();
    audit.finish().assert_success().assert_stderr_has("lost");

    let record = machine.record();
    let losses = with_event(&record, "lost").map(|line| line["count"].as_u64().unwrap());
    let lost: u64 = losses.sum();
    let is_flood = |line: &&Value| line["access"] == "read-write" && line["outcome"] == "ok";
    assert!(lost > 0 && record[record.len() - 1]["lost"] == lost);
    assert_eq!(record.iter().filter(is_flood).count() as u64 + lost, OPENS);
    assert!(
        record
            .iter()
            .any(|line| path_of(line).ends_with("/afterwards"))
    );
}
