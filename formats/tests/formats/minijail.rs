//! Minijail policies.

use serde_json::json;
use syscomb_formats::minijail::Options;
use syscomb_policy::Verdict::{Allow, Deny, Errno};

use crate::support::*;

#[test]
fn any_bit_subset_and_complement_differ() {
    let imported = from_minijail(
        "clone: arg0 & CLONE_THREAD|CLONE_VM\n\
         mmap: arg2 in ~PROT_EXEC || \\\n   arg2 in ~(PROT_WRITE|0x8)  # W^X\n\
         socket: arg0 == PF_UNIX && arg1 in SOCK_STREAM|SOCK_CLOEXEC\n\
         openat: arg0 == AT_FDCWD && arg3 <= 0644\n",
    );
    let rows: &[(_, &[u64], _)] = &[
        ("clone", &[0x100], Allow),
        ("clone", &[0x11], Deny),
        ("mmap", &[0, 0, 3], Allow),
        ("mmap", &[0, 0, 5], Allow),
        ("mmap", &[0, 0, 6], Deny),
        ("socket", &[1, 1], Allow),
        ("socket", &[1, 2], Deny),
        ("socket", &[2, 1], Deny),
        ("openat", &[-100_i64 as u64, 0, 0, 0o644], Allow),
        ("openat", &[-100_i64 as u64, 0, 0, 0o645], Deny),
    ];
    assert_verdicts(&imported.unwrap(), rows);
}

#[test]
fn return_gives_the_errno_to_the_rest_but_in_braces_and_deny_lists_to_the_match() {
    let text = "open: return ENOENT\nread: arg0 == 0; return EBADF\n\
                {dup, kill}: {arg0 == 0; return 5, allow}";
    let imported = from_minijail(text).unwrap();
    let rows: &[(_, &[u64], _)] = &[
        ("open", &[], Errno(2)),
        ("read", &[0], Allow),
        ("read", &[1], Errno(9)),
        ("kill", &[0], Errno(5)),
        ("dup", &[1], Allow),
    ];
    assert_verdicts(&imported, rows);
    assert_notes(&imported, "as minijail0 does");

    let denying = from_minijail("@denylist\nread: arg0 == 0; return EBADF").unwrap();
    assert_verdicts(
        &denying,
        &[
            ("read", &[0], Errno(9)),
            ("read", &[1], Allow),
            ("bpf", &[], Allow),
        ],
    );
}

#[test]
fn repeats_across_includes_are_tried_in_order() {
    let main = "@frequency ./absent\n@include /usr/share/policy/common\nioctl: arg1 == 2\nopen: 1";
    let files = Memory::new(main)
        .with(
            "/here/common",
            "ioctl: arg1 == FIOCLEX\n@include ./deep/more",
        )
        .with("/here/deep/more", "open: return ENOENT")
        .with("/elsewhere/common", "bpf: 1");
    let imported = files.minijail(&Options::default()).unwrap();
    let rows: &[(_, &[u64], _)] = &[
        ("ioctl", &[0, 0x5451], Allow),
        ("ioctl", &[0, 2], Allow),
        ("ioctl", &[0, 3], Deny),
        ("open", &[], Errno(2)),
    ];
    assert_verdicts(&imported, rows);
    assert_notes(&imported, "read \"/here/common\" for the include");
    assert_notes(&imported, "open: line 4 never applies");

    let options = Options {
        include_directories: vec!["/elsewhere".into()],
        ..Options::default()
    };
    assert_verdicts(&files.minijail(&options).unwrap(), &[("bpf", &[], Allow)]);
}

#[test]
fn other_architectures_lines_are_left_out() {
    let text = "read[arch=arm,x86_64]: 1\nwrite[arch=arm]: arg0 == ARM_ONLY\nmmap2: 1";
    assert_eq!(from_minijail(text).unwrap().result, policy(json!(["read"])));
}

#[test]
fn a_constant_can_be_defined() {
    let files = Memory::new("ioctl: arg1 == MY_REQUEST");
    assert_fails(files.minijail(&Options::default()), "--define MY_REQUEST=");
    let options = Options {
        defines: vec![("MY_REQUEST".into(), 7)],
        ..Options::default()
    };
    assert_verdicts(
        &files.minijail(&options).unwrap(),
        &[("ioctl", &[0, 7], Allow)],
    );
}

#[test]
fn a_fault_names_its_line() {
    let faults = [
        (
            "mount: user-notify",
            "line 2: the rule for mount: \"user-notify\"",
        ),
        ("chown: return 0", "fakes success"),
        ("read 1", "expected \":\""),
        ("read:", "the line ends"),
        ("read: 0", "found \"0\""),
        ("read: arg6 == 1", "arg0 to arg5"),
        ("read: arg0 == 1 arg1 == 2", "unexpected \"arg1\""),
        ("read: arg0 == 0x10000000000000000", "64-bit"),
        ("read: arg0 == 1 || \\", "the line ends"),
        ("io@libc: 1", "group"),
        ("@include /absent", "--include-dir"),
        ("@include ./main", "cycle"),
        ("@default user-notify", "directive"),
        ("# no \\\nmount: 1", "minijail0 skips this line"),
    ];
    for (line, text) in faults {
        assert_fails(from_minijail(format!("write: 1\n{line}")), text);
    }
    for both in ["@denylist\n@default kill", "@default trap\n@denylist"] {
        assert_fails(
            from_minijail(format!("{both}\nread: 1")),
            "@default refuses",
        );
    }
    assert_fails(from_minijail("# nothing\n"), "no rule");
    assert_fails(
        from_minijail(format!("read: arg0 == {}", "(".repeat(99_999))),
        "too deeply",
    );
}
