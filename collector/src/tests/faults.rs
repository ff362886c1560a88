use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

const GETPID: Event<'_> = Event::Call {
    task: TASK,
    state: 0,
    number: 39,
    args: [0; 6],
    outcome: Outcome::Returned(10),
    captured: b"",
    notes: Notes::NONE,
};

fn random() -> impl FnMut() -> u64 {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    move || rng.next_u64()
}

fn trace_to(file: PathBuf, json: bool) -> Option<TraceOutput> {
    Some(TraceOutput {
        file: Some(file),
        json,
        summary: false,
    })
}

#[test]
fn a_full_disk_never_stops_the_draining() {
    let mut rig = Rig::new(|outputs, _| outputs.trace = trace_to("/dev/full".into(), false));
    for _ in 0..100 {
        (0..1000).for_each(|_| rig.post(GETPID));
        rig.collector.drain();
    }
    let Ended { summary, words, .. } = rig.finish();
    assert_eq!((summary.lost_events, summary.lost_lines), (0, 100_000));
    assert!(
        words.contains("lost 100000 lines of the trace file \"/dev/full\": No space left"),
        "{words}"
    );
    assert!(summary.lacks_output);
}

#[test]
fn a_full_ring_is_written_out_and_its_losses_reported() {
    let rig = Rig::tracing(false, false);
    let posted = (0..50_000)
        .filter_map(|_| rig.collector.region().post(&GETPID))
        .count();
    let Ended {
        summary,
        words,
        output,
    } = rig.finish();
    let (losses, calls): (Vec<_>, Vec<_>) = output.lines().partition(|it| it.starts_with("loss: "));
    assert_eq!((losses.len(), calls.len()), (1, posted));
    assert_eq!(summary.lost_events as usize, 50_000 - posted);
    assert!(
        words.contains(&format!("lost {} events", summary.lost_events)),
        "{words}"
    );
}

#[test]
fn lost_events_leave_a_line_in_the_log() {
    let rig = Rig::enforcing(true);
    while rig.collector.region().post(&GETPID).is_some() {}
    let records = rig.finish().records();
    assert!(
        records
            .iter()
            .any(|record| record["text"].as_str().unwrap().starts_with("lost 1 event")),
        "{records:?}"
    );
}

#[test]
fn an_output_that_cannot_be_opened_is_named() {
    let log = Some("/absent/log".into());
    let outputs = Outputs {
        policy: None,
        action: Action::Log,
        layer: "interposer",
        log,
        trace: None,
        stats: None,
        audit: None,
        is_learning: false,
    };
    let error = Collector::open(outputs).err().unwrap().to_string();
    assert!(
        error.starts_with("cannot open the log \"/absent/log\": No such file"),
        "{error}"
    );
}

#[test]
fn garbage_in_the_region_is_counted_and_the_ring_recovers() {
    let mut random = random();
    let mut rig = Rig::tracing(true, false);
    let file = rig.collector.take_region_file();
    let garbage: Vec<u8> = (0..file.metadata().unwrap().len() / 8)
        .flat_map(|_| random().to_le_bytes())
        .collect();
    file.write_all_at(&garbage, 0).unwrap();
    rig.collector.drain();
    rig.post(GETPID);
    let ended = rig.finish();
    assert!(ended.summary.lost_events > 0);
    let records = ended.records();
    let calls = records.iter().filter(|record| record["event"] != "loss");
    assert_eq!(calls.count(), 1);
}

#[test]
fn forged_events_give_one_valid_line_each() {
    const CALLS: usize = 60_000;
    for json in [false, true] {
        let mut random = random();
        let mut value = move || match random() {
            bits if bits % 4 == 0 => random(),
            bits if bits % 4 == 1 => u64::MAX - random() % 120,
            _ => random() % 12,
        };
        let mut rig = Rig::new(|outputs, file| {
            (outputs.policy, outputs.trace) = (Some(policy()), trace_to(file, json))
        });
        for index in 0..CALLS {
            let task = Task {
                pid: value() as u32,
                tid: value() as u32,
            };
            let (state, number, args) = (
                value() as u32,
                index as u32 % 480,
                [(); 6].map(|()| value()),
            );
            let mut captured = Vec::new();
            for _ in 0..3 {
                let length = value() as u8 % 32;
                captured.extend([value() as u8 % 7, value() as u8 % 2, length, 0]);
                captured.extend((0..length).map(|_| value() as u8));
            }
            let outcome = if index % 7 == 0 {
                Outcome::Pending
            } else {
                Outcome::Returned(value() as i64)
            };
            rig.post(Event::Call {
                task,
                state,
                number,
                args,
                outcome,
                captured: &captured,
                notes: Notes::NONE,
            });
            rig.post(Event::Forked {
                parent: Task {
                    pid: value() as u32,
                    tid: 1,
                },
                state,
                notes: Notes::NONE,
                child: value() as u32,
            });
            rig.post(Event::PointResolved {
                state,
                object: &captured,
            });
            rig.post(Event::Notice {
                task,
                text: &captured,
            });
            let frames = [
                None,
                Some(Frame {
                    object: b"/dev/null",
                    address: value(),
                }),
                None,
                None,
            ];
            let (kind, answer) = (
                ViolationKind::Transition { to: value() as u32 },
                Answer::Errno(value() as u16),
            );
            rig.post(Event::Violation {
                usage: None,
                task,
                state,
                kind,
                answer,
                frames,
                tally: Some(value() as u32),
            });
            if index % 500 == 0 {
                rig.collector.drain();
            }
        }
        let ended = rig.finish();
        let calls = match json {
            true => (ended.records().iter())
                .filter(|it| it["event"] != "loss")
                .count(),
            false => (ended.output.lines())
                .filter(|it| !it.starts_with("loss: "))
                .count(),
        };
        assert_eq!(calls, CALLS);
        assert!(
            ended
                .words
                .lines()
                .all(|line| line.starts_with("syscomb: "))
        );
        assert!(
            ended
                .summary
                .resolved
                .iter()
                .all(|objects| objects.len() <= 64)
        );
    }
}
