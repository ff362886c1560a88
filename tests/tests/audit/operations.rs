//! Every form of each audited syscall, and the paths that it ends up with.

use std::net::TcpListener;

use syscomb_tests::*;

use crate::{Audit, audit};

#[track_caller]
fn audit_of(group: &str, options: &[&str]) -> Audit {
    let audit = Audit::of(options, compile("programs/operations.c"), &[group]);
    audit.outcome.assert_success();
    assert_eq!(audit.last()["lost"], 0);
    audit
}

#[test]
fn files() {
    let audit = audit_of("files", &[]);
    let members = "event kind file/path to/path text access created exchanged directory outcome";
    assert_eq!(
        audit.story("opened created renamed removed", members),
        "created directory ~/d ok
opened ~/d read false ok
created directory ~/d/e ok
opened ~/a write true ok
opened ~/a write false ok
opened ~/d/b read-write true ok
opened ~/d/b none false ok
opened ~/missing read false failed
opened  read false failed
opened  read false failed
created node ~/fifo ok
created file ~/d/plain ok
created link ~/a2 ~/a ok
created link ~/d/a3 ~/a ok
created symlink ~/s ../x ok
created symlink ~/d/t y ok
renamed ~/a2 ~/r ok
renamed ~/r ~/d/r2 ok
renamed ~/d/r2 ~/s true ok
removed ~/s ok
removed ~/d/t ok
removed ~/d/e true ok
removed ~/d true failed
"
    );
    assert!(
        audit
            .story("opened", "file/naming error")
            .contains("named ENOENT\nunknown EFAULT\n")
    );
}

#[test]
fn a_base_is_named_also_where_the_library_may_ask_nothing() {
    let scratch = Scratch::new();
    let policy = Policy::everything_but(&["getcwd", "readlink", "readlinkat"]).save(&scratch);
    for options in [
        &[][..],
        &["--policy", policy.to_str().unwrap(), "--action", "kill"],
    ] {
        assert_eq!(
            audit_of("bases", options).story("created", "file/naming file/path"),
            "named ~/d
named ~/d/dup
named ~/d/dup2
named ~/dup3
named ~/d/fcntl
named ~/d/dup/chdir
named ~/d/fchdir
named ~/d/fork
named ~/e/moved
named ~/e/moved-too
named ~/e/passed
named ~/e/unshared
"
        );
    }
}

#[test]
fn a_dangling_link_a_way_round_and_another_root_lead_to_no_false_line() {
    let audit = audit_of("misleading", &[]);
    assert_eq!(
        audit.story("opened created", "file/naming file/path created"),
        "named ~ false
named ~/dangling
named ~/dangling true
named ~/dangling false
named ~/d
named ~/d false
named ~/target false
named ~/d/inner
named ~/d/inner/.. false
named ~/d/above
named ~/e/beneath
named ~/e false
named ~/e/parted
"
    );
}

#[test]
fn paths_in_a_chroot_are_told_from_outside() {
    if !is_root() {
        return runs_elsewhere("chroot needs root");
    }
    let story = audit_of("rooted", &[]).story("created", "file/path");
    assert_eq!(story, "~/jail\n~/jail/absolute\n~/jail/relative\n");
}

#[test]
fn two_paths_of_the_greatest_length_are_whole() {
    let story =
        audit_of("longest", &[]).story("renamed", "file/path to/path file/truncated to/truncated");
    let path = |letter: &str| (letter.repeat(199) + "/").repeat(20) + &letter.repeat(95);
    assert_eq!(story, format!("~/{} ~/{}\n", path("f"), path("t")));
}

const SOCKET_EVENTS: &str = "bound connected accepted";
const ADDRESSES: &str = "event local/address local/port local/path local/abstract \
    peer/family peer/address peer/port peer/path peer/abstract error";

#[test]
fn sockets() {
    let audit = audit_of("sockets", &[]);
    let ports = Vec::from_iter(audit.outcome.stdout.split_whitespace());
    let ([first, client, second, _], pid) = (
        <[&str; 4]>::try_from(ports).unwrap(),
        &audit.lines[1]["pid"],
    );
    assert_eq!(
        audit.story(SOCKET_EVENTS, ADDRESSES),
        format!(
            "bound 127.0.0.1 {first}
connected inet 127.0.0.1 {first}
accepted 127.0.0.1 {first} inet 127.0.0.1 {client}
bound 127.0.0.1 {second}
connected inet 127.0.0.1 {second}
accepted 127.0.0.1 {second}
bound ~/sock
connected unix ~/sock
accepted ~/sock unix
bound operations-{pid}
connected unix operations-{pid}
accepted operations-{pid} unix
connected unix ~/none ENOENT
"
        )
    );
}

#[test]
fn an_accept_that_can_name_no_peer_still_succeeds() {
    let scratch = Scratch::new();
    let audited = audit(&scratch, &[]);
    let outcome = native(compile("programs/peerless.c"))
        .arg(audited.get_program())
        .args(audited.get_args())
        .arg(compile("programs/operations.c"))
        .arg("sockets")
        .current_dir(scratch.root())
        .run();
    outcome.assert_success();
    let story = Audit::read(scratch, outcome).story("accepted", "outcome peer/family");
    assert_eq!(story, "ok\n".repeat(4));
}

#[test]
fn sockets_of_ipv6() {
    if TcpListener::bind("[::1]:0").is_err() {
        return runs_elsewhere("this machine has no IPv6 loopback");
    }
    let audit = audit_of("inet6", &[]);
    let (port, client) = audit.outcome.stdout.trim().split_once(' ').unwrap();
    assert_eq!(
        audit.story(SOCKET_EVENTS, ADDRESSES),
        format!(
            "bound ::1 {port}\nconnected inet6 ::1 {port}\naccepted ::1 {port} inet6 ::1 {client}\n"
        )
    );
}

#[test]
fn tasks_and_programs() {
    let audit = audit_of("tasks", &[]);
    let story = audit.story(
        "spawned executed exited",
        "event kind file/path status error",
    );
    assert_eq!(
        // A descriptor goes by the kernel's name for its file.
        (story.replace(
            compile("programs/operations.c").to_str().unwrap(),
            "operations"
        ))
        .replace("/usr/bin/true", "/bin/true"),
        "executed operations
spawned thread
spawned process
exited 7
spawned process
executed ~/missing ENOENT
executed /bin/true
exited 0
spawned process
executed /bin/true
exited 0
executed /memfd:hidden
exited 0
"
    );
    let last = audit.events("executed").last().unwrap();
    assert_eq!(last["arguments"], json!(["true", "two words", ""]));
    let children = audit
        .events("spawned")
        .skip(1)
        .map(|line| &line["child_pid"]);
    let ended = audit.events("exited").map(|line| &line["pid"]);
    assert_eq!(
        Vec::from_iter(children.chain([&last["pid"]])),
        Vec::from_iter(ended)
    );
}
