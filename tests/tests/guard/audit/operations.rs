//! Each kind of operation, as the kernel saw it and with its real outcome.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::sync::OnceLock;

use syscomb_tests::*;

use super::{in_short, path_of, with_event};
use crate::machine::Machine;

const SWAPS: usize = 1000;

/// What one run of `operations` did, in a directory of its own.
struct Episode {
    /// From after its exec to its exit.
    lines: Vec<Value>,
    story: Vec<String>,
    stdout: String,
    /// The device and inode of each name that it left behind.
    files: Vec<(PathBuf, [u64; 2])>,
}

/// A guard takes an emulated kernel ten seconds to load, so one audit serves all these tests.
fn episode(machine: &Machine, name: &str) -> &'static Episode {
    static ALL: OnceLock<Vec<(&str, Episode)>> = OnceLock::new();
    let all = ALL.get_or_init(|| play(machine));
    &all.iter().find(|(own, _)| *own == name).unwrap().1
}

fn play(machine: &Machine) -> Vec<(&'static str, Episode)> {
    let scratch = &machine.scratch;
    let mut names = vec![
        "files", "sockets", "names", "programs", "io_uring", "i386", "swap",
    ];
    let mut script = String::new();
    if fs::read_to_string("/proc/filesystems")
        .unwrap()
        .contains("overlay")
    {
        names.push("overlay");
        script += "mkdir -p lower/d/old upper work; : >lower/d/old/file
            mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay overlay\n";
    }
    for name in &names {
        fs::create_dir(scratch.path(name)).unwrap();
        script += &format!("(cd {name}; exec ../operations {name} {SWAPS}) >{name}.out || :\n");
    }
    machine.statically("guard/operations");
    let interpreter = format!("#!{}\n", machine.statically("workload").display());
    let target = scratch.executable("programs/script", interpreter);
    symlink(target, scratch.path("programs/link-to-script")).unwrap();
    scratch.executable("programs/garbage", "garbage");
    for (name, text) in [("io_uring/read", ""), ("swap/a", "a"), ("swap/b", "b")] {
        scratch.write(name, text);
    }
    let mut audit = machine.audit("-- unshare --mount sh -ec");
    audit.arg(script).run().assert_success();

    let record = machine.record_without_loss();
    let root = fs::canonicalize(scratch.root()).unwrap();
    let episode = |name: &'static str| {
        let start = record
            .iter()
            .position(|line| line["arguments"][1] == name)
            .unwrap();
        let is_own_end =
            |line: &Value| line["event"] == "exited" && line["pid"] == record[start]["pid"];
        let length = record[start..].iter().position(is_own_end).unwrap();
        let lines = record[start + 1..=start + length].to_vec();
        let home = root.join(name);
        let story = lines
            .iter()
            .map(|line| in_short(line).replace(home.to_str().unwrap(), "~"));
        let identify = |file| {
            let found = fs::symlink_metadata(home.join(file)).ok()?;
            Some((home.join(file), [found.dev(), found.ino()]))
        };
        let episode = Episode {
            story: story.collect(),
            stdout: scratch.read(&format!("{name}.out")),
            files: ["d", "s", "d/a"].into_iter().filter_map(identify).collect(),
            lines,
        };
        (name, episode)
    };
    names.into_iter().map(episode).collect()
}

const FILES: [&str; 27] = [
    "created directory ~/d",
    "created directory named:~/d EEXIST",
    "created symlink ~/s d",
    "created symlink named:~/s d EEXIST",
    "opened ~/d/a created",
    "opened ~/d/a",
    "opened named:~/s/none ENOENT",
    "opened unknown: EFAULT",
    "opened named:~/s",
    "opened named:~/d/none ENOENT",
    "opened relative:none EBADF",
    "created node ~/d/f",
    "opened ~/d/f ENXIO",
    "created link ~/d/b ~/d/a",
    "created link named:~/s/b named:~/s EEXIST",
    "renamed ~/d/b ~/c",
    "renamed ~/c ~/d EISDIR",
    "renamed named:~/none named:~/c ENOENT",
    "renamed ~/c ~/d/f exchanged",
    "removed ~/c",
    "removed named:~/c ENOENT",
    "removed ~/d directory ENOTEMPTY",
    "created directory ~/d/e",
    "removed ~/d/e directory",
    "opened named:~/s/a EACCES",
    "removed ~/d/a EACCES",
    "exited 0",
];

#[test]
fn files_are_resolved_unless_the_call_reached_no_hook() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let episode = episode(&machine, "files");
    let mut story = episode.story.clone();
    let nameless = story.remove(24);
    assert!(
        nameless.starts_with("opened ~/d/#") && nameless.ends_with(" created"),
        "{nameless}"
    );
    assert_eq!(story, FILES);
    assert_eq!(episode.files.len(), 3);
    for (path, identity) in &episode.files {
        let first = episode
            .lines
            .iter()
            .find(|line| path_of(line) == path.as_os_str());
        let file = &first.unwrap()["file"];
        assert_eq!([&file["device"], &file["inode"]], *identity);
    }
}

#[test]
fn an_overlays_own_work_is_left_out() {
    let Some(machine) = Machine::auditing() else {
        return;
    };
    if !in_guest()
        && !fs::read_to_string("/proc/filesystems")
            .unwrap()
            .contains("overlay")
    {
        return runs_elsewhere("overlayfs is not loaded; in the guest it is");
    }
    let expected = [
        "opened ~/d/old/file",
        "opened ~/d/new created",
        "renamed ~/d/new ~/d/newer",
        "removed ~/d/old/file",
        "removed ~/d/old directory",
        "exited 0",
    ];
    assert_eq!(episode(&machine, "overlay").story, expected);
}

#[test]
fn odd_and_long_names_come_through() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let episode = episode(&machine, "names");
    let story = episode
        .story
        .iter()
        .filter(|operation| !operation.starts_with("created directory"));
    let levels = |count| format!("/{}", "n".repeat(200)).repeat(count);
    let whole = [
        "opened ~/new\nline \"\\xff\\xfe created".to_owned(),
        "renamed ~/new\nline \"\\xff\\xfe ~/\\xc3 (deleted)".to_owned(),
        format!("opened ~{}/long created", levels(19)),
        format!("removed ~{}/long", levels(19)),
    ];
    assert_eq!(Vec::from_iter(story.take(4).cloned()), whole);
    let long = Vec::from_iter(
        episode
            .lines
            .iter()
            .filter(|line| path_of(line).ends_with("long")),
    );
    let marks = Vec::from_iter(long.iter().map(|line| line["file"]["truncated"] == true));
    assert_eq!(marks, [false, false, true, true]);
    for line in &long[2..] {
        assert!(path_of(line).ends_with(&(levels(20) + "/too long")));
    }
}

#[test]
fn programs_and_tasks() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let Episode { story, lines, .. } = episode(&machine, "programs");
    let interpreter = path_of(&lines[2]);
    let expected = [
        "spawned process",
        "executed ~/script",
        &format!("opened {interpreter}"),
        "exited 2",
        "spawned process",
        "executed named:~/./none ENOENT",
        "exited 0",
        "spawned process",
        "executed ~/garbage ENOEXEC",
        "exited 0",
        "spawned thread",
        "spawned thread EINVAL",
        "exited 15",
    ];
    assert_eq!(*story, expected);
    assert!(interpreter.ends_with("/workload") && lines[12]["signal"] == libc::SIGTERM);
    assert_eq!(lines[0]["child_pid"], lines[1]["pid"]);
    assert_eq!(
        lines[1]["arguments"],
        json!([interpreter, "./link-to-script", "two\nlines"])
    );
    let thread = with_event(lines, "spawned").nth(3).unwrap();
    assert!(thread["child_pid"] == thread["pid"] && thread["child_tid"] != thread["tid"]);
}

#[test]
fn sockets_have_both_their_ends() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let Episode { story, stdout, .. } = episode(&machine, "sockets");
    let conversation = |server: &str, client: &str| {
        vec![
            format!("bound local={server}"),
            format!("connected peer={server} ECONNREFUSED"),
            "accepted EINVAL".to_owned(),
            format!("bound local={server} EADDRINUSE"),
            format!("connected local={client} peer={server}"),
            format!("accepted local={server} peer={client}"),
        ]
    };
    let mut expected = conversation("socket", "");
    expected.insert(1, "created node ~/socket".to_owned());
    for (host, ports) in ["127.0.0.1", "::1"].iter().zip(stdout.lines()) {
        let (server, client) = ports.split_once(' ').unwrap();
        expected.extend(conversation(
            &format!("{host}:{server}"),
            &format!("{host}:{client}"),
        ));
    }
    expected.push("exited 0".to_owned());
    assert_eq!(*story, expected);
}

#[test]
fn other_ways_into_the_kernel_are_seen() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let by_io_uring = [
        "opened ~/read unknown",
        "created directory ~/made unknown",
        "exited 0",
    ];
    assert_eq!(episode(&machine, "io_uring").story, by_io_uring);
    let by_int_80 = [
        "created directory ~/old",
        "created directory named:~/old EEXIST",
        "exited 0",
    ];
    assert_eq!(episode(&machine, "i386").story, by_int_80);
}

#[test]
fn a_thread_that_swaps_the_path_never_gets_the_wrong_file_recorded() {
    let Some(machine) = Machine::auditing_anywhere() else {
        return;
    };
    let Episode { story, stdout, .. } = episode(&machine, "swap");
    let recorded = story
        .iter()
        .filter_map(|operation| operation.strip_prefix("opened ~/"));
    assert_eq!(String::from_iter(recorded), *stdout);
    let times = ['a', 'b'].map(|letter| stdout.matches(letter).count());
    assert!(
        times[0] + times[1] == SWAPS && !times.contains(&0),
        "{times:?}"
    );
}

#[test]
fn fast_open_is_a_connection_and_datagrams_are_a_gap() {
    let Some(machine) = Machine::auditing() else {
        return;
    };
    machine.dynamic("unseen");
    let outcome = machine
        .audit("-- sh -c")
        .arg("./unseen fast-open && ./unseen datagrams")
        .run();
    let port = outcome.assert_success().stdout.trim();
    let record = machine.record_without_loss();
    let connections = with_event(&record, "connected")
        .map(|line| format!("{} {}", line["outcome"], line["peer"]["port"]));
    assert_eq!(
        Vec::from_iter(connections),
        vec![format!("\"ok\" {port}"); 3]
    );
    let gaps = with_event(&record, "gap").map(|line| &line["cause"]);
    assert_eq!(Vec::from_iter(gaps), ["datagram"]);
}
