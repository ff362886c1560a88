use std::os::unix::ffi::OsStrExt;

use serde_json::json;
use syscomb_events::{Abi, Stats};
use syscomb_symbols::{Files, HostFiles, find_symbol};

use super::*;

const MKDIR: ViolationKind = ViolationKind::Syscall {
    number: 83,
    args: [1, 2, 3, 4, 5, u64::MAX],
};
const EPERM: Answer = Answer::Errno(1);

fn jit(address: u64) -> [Frame<'static>; 1] {
    [Frame {
        object: b"",
        address,
    }]
}

#[test]
fn words_name_the_caller_and_say_what_to_do() {
    let program = std::env::current_exe().unwrap();
    let object = program.as_os_str().as_bytes();
    let main =
        &find_symbol(&HostFiles, object, &HostFiles.map(object).unwrap(), "main").unwrap()[0];
    // A return address just past the function's end still belongs to it.
    let (address, size) = (main.address + main.size, main.size);
    let frames = [
        Frame {
            object: b"/absent/libc.so.6",
            address: 0x10,
        },
        Frame { object, address },
    ];
    let rig = Rig::enforcing(false);
    rig.violate(Task { pid: 10, tid: 11 }, MKDIR, EPERM, &frames);
    rig.violate(Task { pid: 10, tid: 11 }, MKDIR, EPERM, &frames);
    let site = format!(
        "/absent/libc.so.6+0x10, called from main+{size:#x} ({}+{address:#x})",
        program.display()
    );
    assert_eq!(
        rig.finish().words,
        format!(
            "syscomb: denied mkdir in state \"serve\" (pid 10, thread 11): it failed with EPERM, at {site}\n\
             syscomb:   if that is expected, add \"mkdir\" to \"syscalls\" of state \"serve\" in /etc/app.json; \
             or run with --action log --log FILE, then `syscomb update`\n\
             syscomb: denied mkdir in state \"serve\" 1 more time, at {site}\n"
        )
    );
}

#[test]
fn a_call_that_went_ahead_points_to_update() {
    let rig = Rig::enforcing(false);
    rig.violate(TASK, MKDIR, Answer::Allowed, &jit(1));
    let words = rig.finish().words;
    let advice = "in /etc/app.json; `syscomb update` does so from a --log FILE\n";
    assert!(words.ends_with(advice), "{words}");
}

#[test]
fn the_log_holds_violations_and_nothing_else() {
    let rig = Rig::enforcing(true);
    rig.violate(TASK, MKDIR, EPERM, &jit(1));
    rig.violate(
        TASK,
        ViolationKind::Transition { to: 0 },
        Answer::Killed,
        &jit(2),
    );
    rig.violate(
        TASK,
        ViolationKind::Foreign {
            number: 39,
            abi: Abi::I386,
        },
        EPERM,
        &jit(3),
    );
    rig.post(Event::Notice {
        task: TASK,
        text: b"a notice",
    });
    let ended = rig.finish();
    assert_eq!(ended.words, "syscomb: a notice (pid 10)\n");
    let [mut call, transition, foreign] = ended.records().try_into().unwrap();
    assert!(call["time"].take().is_f64());
    assert_eq!(
        call,
        json!({"version": 1, "time": null, "event": "syscall", "syscall": "mkdir", "number": 83, "error": "EPERM",
            "state": "serve", "state_id": 1, "pid": 10, "tid": 10, "count": 1, "repeat": false, "action": "errno",
            "layer": "interposer", "args": [1, 2, 0, 0, 0, 0], "site": "0x1 (outside any file)", "callers": []})
    );
    assert_eq!(
        json!(["event", "syscall", "to", "to_id"].map(|key| transition.get(key).unwrap())),
        json!(["transition", null, "0", 0])
    );
    assert_eq!(foreign["syscall"], "i386_syscall_39");
}

#[test]
fn repeats_add_up_without_flooding_even_when_the_tallies_are_full() {
    for tallies_full in [false, true] {
        let mut rig = Rig::enforcing(true);
        if tallies_full {
            (100..100_000).for_each(|key| _ = rig.collector.region().tally(key, 1));
        }
        for round in 0..100_000 {
            rig.violate(
                Task {
                    pid: 10,
                    tid: 10 + round % 50,
                },
                MKDIR,
                EPERM,
                &jit(1),
            );
            if round % 1000 == 0 {
                rig.post(Event::Settle);
                rig.collector.drain();
            }
        }
        let records = rig.finish().records();
        assert_eq!(
            records
                .iter()
                .map(|record| record["count"].as_u64().unwrap())
                .sum::<u64>(),
            100_000
        );
        assert_eq!(
            records
                .iter()
                .filter(|record| record["repeat"] == false)
                .count(),
            8
        );
        assert!(records.len() < 25, "{} lines", records.len());
    }
}

#[test]
fn a_process_that_ends_finds_its_repeats_in_the_log() {
    let mut rig = Rig::enforcing(true);
    (0..3).for_each(|_| rig.violate(TASK, MKDIR, EPERM, &jit(1)));
    let file = rig.collector.take_region_file();
    let mapping = memmap2::MmapRaw::map_raw(&file).unwrap();
    // SAFETY: a whole region, mapped as the library maps it.
    let region =
        unsafe { &*syscomb_events::Region::at(mapping.as_mut_ptr(), mapping.len()).unwrap() };
    region.await_written(1.try_into().unwrap(), || _ = rig.collector.drain());
    let log = fs::read_to_string(rig.directory.path().join("output")).unwrap();
    assert!(log.contains(r#""count":2,"repeat":true"#), "{log}");
}

#[test]
fn hostile_names_stay_text() {
    let frames = [Frame {
        object: b"/a\n\x1b[2J\"\xff",
        address: 1,
    }];
    let [words, log] = [false, true].map(|log| {
        let rig = Rig::enforcing(log);
        rig.violate(TASK, MKDIR, Answer::Allowed, &frames);
        rig.finish()
    });
    assert!(
        words.words.contains(r#"at /a\n\x1b[2J"\xff+0x1"#),
        "{}",
        words.words
    );
    assert_eq!(log.records()[0]["site"], "/a\n\x1b[2J\"\\xff+0x1");
}

#[test]
fn identical_notices_are_counted() {
    let rig = Rig::enforcing(false);
    (0..1000).for_each(|_| {
        rig.post(Event::Notice {
            task: TASK,
            text: b"again",
        })
    });
    assert_eq!(
        rig.finish().words,
        "syscomb: again (pid 10)\nsyscomb: 999 more times: again\n"
    );
}

#[test]
fn only_a_symbol_that_never_resolved_is_reported() {
    let rig = Rig::enforcing(false);
    rig.collector.region().end_exec(TASK.pid);
    rig.post(Event::PointResolved {
        state: 1,
        object: b"/bin/app",
    });
    rig.post(Event::PointFired {
        state: 1,
        object: b"/bin/app",
    });
    let Ended { summary, words, .. } = rig.finish();
    assert_eq!(words.lines().count(), 1);
    assert!(
        words.contains("the point tidy_up of state \"cleanup\" never resolved"),
        "{words}"
    );
    assert_eq!(summary.fired[1], [PathBuf::from("/bin/app")].into());
    assert_eq!(summary.resolved, summary.fired);
}

#[test]
fn an_exec_that_never_ended_is_reported() {
    let rig = Rig::enforcing(false);
    rig.collector.region().begin_exec(77);
    let ended = rig.finish();
    assert!(
        ended
            .words
            .contains("never entered after an exec in pid 77"),
        "{}",
        ended.words
    );
    assert_eq!(ended.summary.unentered_execs, 1);
}

#[test]
fn each_process_adds_one_line_of_statistics() {
    let rig = Rig::new(|outputs, file| {
        fs::write(&file, "{}\n").unwrap();
        outputs.stats = Some(file);
    });
    // Process 1 ends with a thread still posting; process 2 is killed.
    for (pid, slow_path_calls, last) in [
        (1, 0, false),
        (2, 3, false),
        (1, 5, true),
        (1, 6, false),
        (2, 4, false),
    ] {
        let stats = Stats {
            slow_path_calls,
            sites_call_rax: 7,
            sites_detoured: 8,
            sites_left: 9,
        };
        rig.post(Event::Stats { pid, stats, last });
    }
    let line = |pid, slow| json!({"pid": pid, "slow_path_calls": slow, "sites_call_rax": 7, "sites_detoured": 8, "sites_left": 9});
    assert_eq!(rig.finish().records(), [json!({}), line(1, 5), line(2, 4)]);
}
