//! At each limit of a policy the commands work, and past it they refuse, all in 512 MiB.

use syscomb_tests::*;

use crate::{POLICY, files, run};

const MOST_BYTES: usize = 16 << 20;

fn capped(scratch: &Scratch, words: &str) -> Outcome {
    run(scratch, &format!("ulimit -v {}; \"$S\" {words}", 512 << 10))
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(",")
}

/// With `members` at the top level.
fn beside_states(members: &str) -> String {
    POLICY.replacen('{', &format!("{{{members},"), 1)
}

fn listing(entries: &str) -> String {
    POLICY.replace("\"read\"", entries)
}

/// With `count` states, of which all but the first have the point that `probe` makes of their id.
fn states(count: usize, probe: impl Fn(usize) -> String) -> String {
    let state = |id| match id {
        0 => r#"{"id":0,"syscalls":[]}"#.to_owned(),
        _ => format!(r#"{{"id":{id},"syscalls":[],"probe":{{{}}}}}"#, probe(id)),
    };
    format!(r#"{{"states":[{}]}}"#, list(count, state))
}

fn ioctl(conditions: usize, first_value: usize) -> String {
    let condition = |n| format!(r#"{{"index":1,"op":"ne","value":{}}}"#, first_value + n);
    let conditions = list(conditions, condition);
    format!(r#"{{"name":"ioctl","args":[{conditions}]}}"#)
}

/// `policy` makes one with so many of something. The union with itself is no larger, so at the
/// limit that must work too. `far` is about as many as a file can hold.
#[track_caller]
fn assert_limit(most: usize, far: usize, message: &str, policy: impl Fn(usize) -> String) {
    let scratch = Scratch::new();
    let merge = "merge p.json p.json -o union.json";
    for count in [most + 1, far] {
        scratch.write("p.json", policy(count));
        capped(&scratch, merge)
            .assert_code(125)
            .assert_stderr_has(message);
        assert!(!scratch.path("union.json").exists());
    }
    scratch.write("p.json", policy(most));
    capped(&scratch, merge).assert_success();
    capped(&scratch, "diff p.json union.json").assert_success();
}

#[test]
fn the_size_of_the_file() {
    assert_limit(MOST_BYTES, MOST_BYTES + 4096, "limit of 16 MiB", |size| {
        " ".repeat(size - POLICY.len()) + POLICY
    });
    capped(&files(), "show /dev/zero")
        .assert_code(125)
        .assert_stderr_has("limit of 16 MiB");
}

#[test]
fn the_number_of_states() {
    assert_limit(256, 200_000, "limit of 256 states", |count| {
        states(count, |id| format!(r#""symbol":"f{id}""#))
    });
}

#[test]
fn entries_with_conditions() {
    assert_limit(8192, 200_000, "limit of 8192", |count| {
        listing(&list(count, |value| ioctl(1, value)))
    });
}

#[test]
fn conditions_in_an_entry() {
    assert_limit(24, 200_000, "limit of 24", |n| listing(&ioctl(n, 0)));
}

#[test]
fn builds() {
    let builds = |members: String| beside_states(&format!(r#""builds":{{{members}}}"#));
    assert_limit(4096, 500_000, "limit of 4096 files", |count| {
        builds(list(count, |n| format!(r#""/absent/{n}":"ab""#)))
    });
    assert_limit(1024, 15 << 20, "limit of 1024 digits", |digits| {
        builds(format!(r#""/absent":"{}""#, "a".repeat(digits)))
    });
    assert_limit(4096, 15 << 20, "limit of 4096 bytes in a path", |bytes| {
        builds(format!(r#""/{}":"ab""#, "a".repeat(bytes - 1)))
    });
}

#[test]
fn sets_in_together() {
    let thirteen = states(13, |id| format!(r#""symbol":"f{id}""#));
    assert_limit(4096, 4096 * 1000, "limit of 4096 sets", |count| {
        let set = |bits: usize| Vec::from_iter((0..13).filter(|id| (bits + 1) >> id & 1 == 1));
        let distinct = list(count.min(4097), |bits| format!("{:?}", set(bits)));
        let empty = ",[]".repeat(count.saturating_sub(4097));
        thirteen.replacen('{', &format!(r#"{{"together":[{distinct}{empty}],"#), 1)
    });
}

#[test]
fn a_report_of_the_most_states_and_sets() {
    let (scratch, calls) = (Scratch::new(), Vec::from_iter(every_syscall()));
    let state = |id: usize| {
        let next = Vec::from_iter((id < 255).then_some(id + 1));
        let mut state = json!({"id": id, "syscalls": calls, "next": next});
        if id > 0 {
            state["probe"] = json!({"symbol": format!("f{id}")});
        }
        state
    };
    let set = |bits: usize| Vec::from_iter((0..256).filter(|id| (bits + 1) >> (id % 13) & 1 == 1));
    let policy = |sets| {
        let together = Vec::from_iter((0..sets).map(set));
        json!({"states": Vec::from_iter((0..256).map(state)), "together": together}).to_string()
    };
    scratch.write("p.json", policy(4096));
    for format in ["", "--json", "--html"] {
        capped(&scratch, &format!("report p.json {format} >/dev/null")).assert_success();
    }
    scratch.write("p.json", policy(4097));
    capped(&scratch, "report p.json")
        .assert_code(125)
        .assert_stderr_has("limit of 4096 sets");
}

#[test]
fn extra_keys() {
    assert_limit(4096, 500_000, "limit of 4096 extra", |count| {
        beside_states(&list(count, |n| format!(r#""x{n}":0"#)))
    });
    assert_limit(4096, 15 << 20, "4096 bytes in a top-level key", |bytes| {
        beside_states(&format!(r#""{}":0"#, "x".repeat(bytes)))
    });
}

#[test]
fn names_symbols_and_paths() {
    assert_limit(4096, 15 << 20, "limit of 4096 bytes in a name", |bytes| {
        POLICY.replace("old", &"n".repeat(bytes))
    });
    assert_limit(65536, 15 << 20, "65536 bytes in a symbol", |bytes| {
        states(2, |_| format!(r#""symbol":"{}""#, "f".repeat(bytes)))
    });
    assert_limit(4096, 15 << 20, "limit of 4096 bytes in a path", |bytes| {
        let name = "a".repeat(bytes - 1);
        states(2, |_| format!(r#""symbol":"f","path":"/{name}""#))
    });
}

#[test]
fn a_file_full_of_the_shortest_entries_is_refused_in_words() {
    let scratch = Scratch::new();
    scratch.write("p.json", listing(&("\"\",".repeat(5_500_000) + "\"\"")));
    capped(&scratch, "show p.json")
        .assert_code(125)
        .assert_stderr_has("unknown syscall");
}

#[test]
fn a_union_past_a_limit_leaves_the_file_as_it_was() {
    let scratch = Scratch::new();
    let builds = |side: &str| {
        let members = list(3000, |n| format!(r#""/absent/{side}{n}":"ab""#));
        beside_states(&format!(r#""builds":{{{members}}}"#))
    };
    let long_note = |side: &str| beside_states(&format!(r#""{side}":"{}""#, "x".repeat(9 << 20)));
    for (sides, message) in [
        (["a", "b"].map(builds), "limit of 4096 files"),
        (["a", "b"].map(long_note), "limit of 16 MiB"),
    ] {
        scratch.write("a", &sides[0]);
        scratch.write("b", &sides[1]);
        capped(&scratch, "merge a b -o a")
            .assert_code(125)
            .assert_stderr_has(message);
        assert!(scratch.read("a") == sides[0]);
    }
}

#[test]
fn append_counts_each_entry_with_conditions_once() {
    let scratch = Scratch::new();
    scratch.write("p.json", listing(&list(8192, |value| ioctl(1, value))));
    run(&scratch, r#""$S" learn --append -o p.json -- true"#).assert_success();
    assert_eq!(scratch.read("p.json").matches("ioctl").count(), 8192);
}

#[test]
fn a_line_of_a_log() {
    let scratch = files();
    let line = scratch.read("log");
    let padded = |size: usize| " ".repeat(size + 1 - line.len()) + &line;
    scratch.write("log", padded((1 << 20) + 1));
    capped(&scratch, "update --yes p.json log")
        .assert_code(125)
        .assert_stderr_has("line 1: longer than 1 MiB");
    scratch.write("log", padded(1 << 20));
    capped(&scratch, "update --yes p.json log").assert_success();
    assert!(scratch.read("p.json").contains("mkdir"));
}

#[test]
fn zeros_in_a_log() {
    capped(&files(), "update --yes p.json /dev/zero")
        .assert_code(125)
        .assert_stderr_has("more than 1 GiB of zeros");
}

/// Calls are counted, since time would depend on the machine's load.
#[test]
fn merge_looks_at_each_build_only_a_few_times() {
    let Some(strace) = tool("strace") else { return };
    let scratch = Scratch::new();
    for side in ["a", "b"] {
        let members = list(200, |n| format!(r#""/absent/{side}{n}":"ab""#));
        scratch.write(side, beside_states(&format!(r#""builds":{{{members}}}"#)));
    }
    let traced = format!("{strace:?} -o calls -e %file \"$S\" merge a b -o union.json");
    run(&scratch, &traced).assert_success();
    let looks = scratch.read("calls").matches("ENOENT").count();
    assert!((200..=400 * 8).contains(&looks), "{looks}");
}
