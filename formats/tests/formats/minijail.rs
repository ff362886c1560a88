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
fn a_file_is_read_as_minijail0_does_unless_only_the_compiler_takes_it() {
    let text = "open: return ENOENT\nread: arg0 == 0; return EBADF\ndup: arg0 == 0\ndup: 1\n";
    let plain = from_minijail(text).unwrap();
    let rows: &[(_, &[u64], _)] = &[
        ("open", &[], Errno(2)),
        ("read", &[0], Allow),
        ("read", &[1], Errno(9)),
        ("dup", &[0], Allow),
        ("dup", &[1], Deny),
    ];
    assert_verdicts(&plain, rows);
    assert_notes(&plain, "dup, read: read as minijail0 does");

    for line in [
        "{kill, tkill}: 1",
        "kill[arch=x86_64]: 1",
        "kill: allow",
        "kill: 1 # why",
        "kill: arg0==1",
        "kill: arg0 == 1\nkill: arg0 == 2",
        "@default trap",
    ] {
        let compiled = from_minijail(format!("{text}{line}")).unwrap();
        let rows: &[(_, &[u64], _)] = &[
            ("read", &[0], Deny),
            ("read", &[1], Deny),
            ("dup", &[1], Allow),
        ];
        assert_verdicts(&compiled, rows);
        assert_notes(&compiled, "dup, read: read as the policy compiler does");
    }
}

#[test]
fn a_bare_return_kills_what_does_not_match() {
    let imported = from_minijail("dup: arg0 == 0; return\nread: return").unwrap();
    assert_verdicts(
        &imported,
        &[
            ("dup", &[0], Allow),
            ("dup", &[1], Deny),
            ("read", &[], Deny),
        ],
    );
}

#[test]
fn a_deny_list_refuses_what_matches() {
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
fn the_kernels_constants_are_built_in() {
    for (name, value) in [
        ("FDGETPRM", 0x8020_0204),
        ("BLKGETSIZE64", 0x8008_1272),
        ("SIOCETHTOOL", 0x8946),
        ("PR_SET_VMA", 0x5356_4d41),
        ("EWOULDBLOCK", 11),
    ] {
        let imported = from_minijail(format!("ioctl: arg1 == {name}")).unwrap();
        assert_verdicts(
            &imported,
            &[("ioctl", &[0, value], Allow), ("ioctl", &[0, 0], Deny)],
        );
    }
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
        "deeper than the limit",
    );
}
