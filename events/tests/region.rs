//! The region as producers and the collector use it.

use std::sync::atomic::Ordering::Relaxed;

use syscomb_events::{
    Abi, Answer, Event, Frame, Next, Notes, Outcome, Reader, Region, Stats, THREADS_PER_KEY, Tally,
    Task, ViolationKind,
};

const TASK: Task = Task { pid: 7, tid: 8 };
const SMALL: Event<'_> = Event::ExecEnded {
    task: TASK,
    result: -2,
};

fn violation(kind: ViolationKind, answer: Answer, tally: Option<u32>) -> Event<'static> {
    let frame = |object, address| Some(Frame { object, address });
    let frames = [
        frame(b"/lib/libc.so.6", 1),
        None,
        frame(b"", u64::MAX),
        None,
    ];
    Event::Violation {
        usage: None,
        task: TASK,
        state: 3,
        kind,
        answer,
        frames,
        tally,
    }
}

fn call(task: Task, index: u64, outcome: Outcome, captured: &[u8]) -> Event<'_> {
    Event::Call {
        task,
        state: 1,
        number: u32::MAX,
        args: [index, 2, 3, 4, 5, 6],
        outcome,
        captured,
        notes: Notes {
            cycles: u64::MAX,
            created: Some(false),
        },
    }
}

fn fill(region: &Region) -> usize {
    std::iter::from_fn(|| region.post(&SMALL)).count()
}

#[test]
fn every_event_arrives_as_it_was_posted() {
    let stats = Stats {
        slow_path_calls: 1,
        sites_call_rax: 2,
        sites_detoured: 3,
        sites_left: 4,
    };
    let events = [
        violation(
            ViolationKind::Syscall {
                number: 2,
                args: [1, 2, 3, 4, 5, 6],
            },
            Answer::Errno(38),
            Some(0),
        ),
        violation(
            ViolationKind::Foreign {
                number: 11,
                abi: Abi::I386,
            },
            Answer::Killed,
            None,
        ),
        violation(
            ViolationKind::Foreign {
                number: 11,
                abi: Abi::X32,
            },
            Answer::Killed,
            None,
        ),
        violation(
            ViolationKind::Transition { to: 9 },
            Answer::Allowed,
            Some(5),
        ),
        call(TASK, 1, Outcome::Returned(-4), b""),
        call(TASK, 1, Outcome::Denied(-1), b"8 bytes."),
        call(TASK, 1, Outcome::Killed, b"nine bytes"),
        call(TASK, 1, Outcome::NoReturn, &[0xff; 9000]),
        call(TASK, 1, Outcome::Pending, b"\0"),
        SMALL,
        Event::Forked {
            parent: Task { pid: 1, tid: 3 },
            child: 2,
            state: 4,
            notes: Notes::NONE,
        },
        Event::Stats {
            pid: 5,
            stats,
            last: true,
        },
        Event::Notice {
            task: TASK,
            text: b"words",
        },
        Event::PointResolved {
            state: 1,
            object: b"/a",
        },
        Event::PointFired {
            state: 2,
            object: b"/b",
        },
    ];
    let (region, mut reader) = (Region::leaked(), Reader::default());
    let tickets: Vec<_> = events
        .iter()
        .map(|event| region.post(event).unwrap())
        .collect();
    assert!(tickets.is_sorted());
    for event in events {
        assert_eq!(reader.next(region), Next::Event(event));
    }
    assert_eq!(reader.next(region), Next::Empty);
}

#[test]
fn processes_posting_at_once_lose_nothing_and_stay_in_order() {
    const PROCESSES: u32 = 4;
    const EVENTS: u64 = 100_000;
    let length = Region::size_with(Region::LARGEST_RING);
    let (protection, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_SHARED | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new mapping, at an address of the kernel's choice.
    let memory = unsafe { libc::mmap(std::ptr::null_mut(), length, protection, flags, -1, 0) };
    assert_ne!(memory, libc::MAP_FAILED);
    // SAFETY: zeroed memory of the right size, which is never unmapped.
    let region = unsafe { &*Region::at(memory.cast(), length).unwrap() };
    let payload: [u8; 200] = std::array::from_fn(|index| index as u8);
    let event = |pid, index| {
        call(
            Task { pid, tid: 0 },
            index,
            Outcome::Killed,
            &payload[..index as usize % 200],
        )
    };

    let children = [(); PROCESSES as usize].map({
        let mut producer = 0;
        move |()| {
            // SAFETY: the child takes no lock and allocates nothing.
            let pid = unsafe { libc::fork() };
            if pid == 0 {
                let posted = (0..EVENTS).all(|index| {
                    region
                        .post_patiently(&event(producer, index), std::thread::yield_now)
                        .is_some()
                });
                // SAFETY: ends the child without running the test harness in it.
                unsafe { libc::_exit((!posted).into()) };
            }
            producer += 1;
            pid
        }
    });

    let (mut reader, mut expected) = (Reader::default(), [0; PROCESSES as usize]);
    while expected != [EVENTS; PROCESSES as usize] {
        match reader.next(region) {
            Next::Event(read @ Event::Call { task, .. }) => {
                assert_eq!(read, event(task.pid, expected[task.pid as usize]));
                expected[task.pid as usize] += 1;
            }
            Next::Empty => assert_eq!(reader.lost(region), 0),
            other => panic!("{other:?}"),
        }
    }
    for child in children {
        let mut status = -1;
        // SAFETY: `status` is writable.
        assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
        assert_eq!(status, 0);
    }
}

#[test]
fn a_full_ring_counts_losses_and_keeps_what_it_has() {
    let (region, mut reader) = (Region::leaked(), Reader::default());
    let posted = fill(region);
    assert_eq!(region.post(&SMALL), None);
    assert_eq!(reader.lost(region), 2);
    for _ in 0..posted {
        assert_eq!(reader.next(region), Next::Event(SMALL));
    }
    assert_eq!(reader.next(region), Next::Empty);
    assert_eq!(fill(region), posted);
}

#[test]
fn a_stuck_collector_is_waited_for_once_and_again_when_it_moves() {
    let (region, mut reader) = (Region::leaked(), Reader::default());
    let ticket = region.post(&SMALL).unwrap();
    fill(region);
    let mut pauses = 0u64;
    assert_eq!(region.post_patiently(&SMALL, || pauses += 1), None);
    assert!(pauses > 0);
    assert_eq!(
        region.post_patiently(&SMALL, || panic!("waited again")),
        None
    );
    region.await_written(ticket, || panic!("waited again"));

    let mut make_room = || {
        reader.next(region);
        reader.acknowledge(region);
    };
    make_room();
    fill(region);
    assert!(region.post_patiently(&SMALL, make_room).is_some());
}

#[test]
fn a_dead_collector_is_not_waited_for() {
    let region = Region::leaked();
    let ticket = region.post(&SMALL).unwrap();
    fill(region);
    region
        .collector_word()
        .store(Region::COLLECTOR_GONE, Relaxed);
    assert_eq!(region.post_patiently(&SMALL, || panic!("waited")), None);
    region.await_written(ticket, || panic!("waited"));
}

#[test]
fn waiting_ends_when_the_event_is_written_not_when_it_is_read() {
    let (region, mut reader) = (Region::leaked(), Reader::default());
    let mut pauses = 0;
    region.await_written(region.post(&SMALL).unwrap(), || {
        pauses += 1;
        reader.next(region);
        if pauses == 5 {
            reader.acknowledge(region);
        }
    });
    assert_eq!(pauses, 5);
}

#[test]
fn the_first_threads_of_a_key_report_once_each() {
    let region = Region::leaked();
    let report @ Tally::Report(Some(index)) = region.tally(0, 1) else {
        panic!("not reported")
    };
    assert_eq!(region.tally(0, 1), Tally::Counted);
    for tid in 2..=THREADS_PER_KEY as u32 {
        assert_eq!(region.tally(0, tid), report);
    }
    assert_eq!(region.tally(0, 100), Tally::Counted);
    assert_eq!(region.repeats(index), 2);
    assert!(matches!(region.tally(1, 1), Tally::Report(Some(other)) if other != index));
    assert!((2..10_000).any(|key| region.tally(key, 1) == Tally::Report(None)));
}

#[test]
fn a_violation_whose_report_was_lost_is_reported_next_time() {
    let region = Region::leaked();
    fill(region);
    let Tally::Report(tally) = region.tally(1, TASK.tid) else {
        panic!("not reported")
    };
    assert_eq!(
        region.post(&violation(
            ViolationKind::Transition { to: 1 },
            Answer::Allowed,
            tally
        )),
        None
    );
    assert_eq!(region.tally(1, TASK.tid), Tally::Report(tally));
}

#[test]
fn learning_keeps_sets_and_ignores_what_is_out_of_range() {
    let region = Region::leaked();
    let learned = region.learned();
    for (state, number) in [(255, 511), (255, 0), (255, 64), (255, 64), (0, 1), (0, 512)] {
        learned.record_call(state, number);
    }
    for (from, to) in [(1, 255), (1, 256), (256, 1)] {
        learned.record_edge(from, to);
    }
    assert_eq!(learned.calls(255).collect::<Vec<_>>(), [0, 64, 511]);
    assert_eq!(learned.calls(256).count(), 0);
    assert_eq!(learned.unnamed_calls(), 1);
    assert_eq!(learned.edges(1).collect::<Vec<_>>(), [255]);
}

#[test]
fn an_exec_is_listed_once_until_it_ends() {
    let region = Region::leaked();
    [5, 6, 5, 7]
        .into_iter()
        .for_each(|pid| region.begin_exec(pid));
    region.cancel_exec(6);
    assert!(!region.was_entered());
    region.end_exec(7);
    assert!(region.was_entered());
    assert_eq!(region.begun_execs().collect::<Vec<_>>(), [5]);
}
