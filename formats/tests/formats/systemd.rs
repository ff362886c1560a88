//! systemd units.

use syscomb_formats::Unknown;
use syscomb_policy::Verdict::{Allow, Deny, Errno};

use crate::support::*;

fn service(lines: &[&str]) -> Imported {
    from_systemd(format!("[Service]\n{}\n", lines.join("\n")))
}

#[test]
fn the_first_line_sets_the_mode_and_later_ones_add_or_subtract() {
    let allowing = service(&[
        "SystemCallFilter=@system-service",
        "SystemCallFilter=~ @privileged @resources",
        "SystemCallFilter = setuid",
    ]);
    let rows: &[(_, &[u64], _)] = &[
        ("read", &[], Allow),
        ("chown", &[], Deny),
        ("setrlimit", &[], Deny),
        ("setuid", &[], Allow),
        ("mount", &[], Deny),
    ];
    assert_verdicts(&allowing.unwrap(), rows);

    let refusing = service(&["SystemCallFilter=~@mount", "SystemCallFilter=chroot"]).unwrap();
    assert_verdicts(
        &refusing,
        &[
            ("mount", &[], Deny),
            ("chroot", &[], Allow),
            ("bpf", &[], Allow),
        ],
    );
    assert_notes(&refusing, "open_tree_attr");
}

#[test]
fn an_empty_value_resets_and_the_default_group_is_implied() {
    let imported = service(&[
        "SystemCallFilter=~bpf",
        "SystemCallFilter=",
        "SystemCallFilter=read",
    ]);
    let rows: &[(_, &[u64], _)] = &[
        ("read", &[], Allow),
        ("execve", &[], Allow),
        ("write", &[], Deny),
    ];
    assert_verdicts(&imported.unwrap(), rows);
}

#[test]
fn errnos_come_from_the_word_or_the_unit() {
    let imported = service(&[
        "SystemCallErrorNumber=EACCES",
        "SystemCallFilter=@basic-io",
        "SystemCallFilter=~dup:ENOENT @swap:22 dup2:kill dup3",
    ]);
    let rows: &[(_, &[u64], _)] = &[
        ("dup", &[], Errno(2)),
        ("swapon", &[], Errno(22)),
        ("dup2", &[], Deny),
        ("dup3", &[], Errno(13)),
    ];
    assert_verdicts(&imported.unwrap(), rows);
}

#[test]
fn continued_lines_comments_and_drop_ins_count() {
    let unit = "[Service]\nSystemCallFilter=read \\\n# mount \\\n  write\n;SystemCallFilter=bpf\n\
                ExecStart=/bin/echo \\\nSystemCallFilter=acct\n[Install]\nWantedBy=x";
    let files = Memory::new(unit)
        .with("/here/main.d/10.conf", "[Service]\nSystemCallFilter=~read")
        .with("/here/main.d/.old.conf", "[Service]\nSystemCallFilter=bpf")
        .with(
            "/here/main.d/20.conf.off",
            "[Service]\nSystemCallFilter=mount",
        );
    let imported = files.systemd().unwrap();
    let refused = ["read", "mount", "bpf", "acct"].map(|name| (name, &[][..], Deny));
    assert_verdicts(&imported, &refused);
    assert_verdicts(&imported, &[("write", &[], Allow)]);
    assert_notes(&imported, "10.conf");
}

#[test]
fn the_other_seccomp_settings_narrow_the_filter() {
    let imported = service(&[
        "SystemCallFilter=@system-service @clock",
        "RestrictAddressFamilies=AF_UNIX AF_INET AF_PACKET",
        "RestrictAddressFamilies=~AF_PACKET",
        "RestrictNamespaces=~user",
        "MemoryDenyWriteExecute=yes",
        "RestrictRealtime=on",
        "DynamicUser=true",
        "ProtectClock=1",
        "ProtectKernelModules=yes",
        "LockPersonality=yes",
        "LockPersonality=no",
    ]);
    let rows: &[(_, &[u64], _)] = &[
        ("socket", &[2], Allow),
        ("socket", &[17], Errno(97)),
        ("unshare", &[0x4000_0000], Allow),
        ("unshare", &[0x5000_0000], EPERM),
        ("setns", &[3, 0], EPERM),
        ("clone3", &[], ENOSYS),
        ("mmap", &[0, 0, 5], Allow),
        ("mmap", &[0, 0, 7], EPERM),
        ("mprotect", &[0, 0, 5], EPERM),
        ("sched_setscheduler", &[0, 3], Allow),
        ("sched_setscheduler", &[0, 1], EPERM),
        ("openat", &[0, 0, 0, 0o4755], Allow),
        ("openat", &[0, 0, 0o100, 0o4755], EPERM),
        ("settimeofday", &[], EPERM),
        ("init_module", &[], Deny),
        ("personality", &[8], Allow),
    ];
    assert_verdicts(&imported.unwrap(), rows);
}

#[test]
fn a_line_that_systemd_would_ignore_is_an_error() {
    let faults = [
        (
            "SystemCallFilter=~@mounts",
            "line 2 (SystemCallFilter=): unknown group",
        ),
        ("SystemCallFilter=@exec", "no group"),
        ("SystemCallFilter=read ~write", "unknown syscall"),
        ("SystemCallFilter=read:EPERM", "takes an errno"),
        ("SystemCallFilter=~chown:0", "fakes success"),
        ("SystemCallErrorNumber=EPREM", "did you mean \"EPERM\""),
        (
            "RestrictAddressFamilies=~AF_PAKET",
            "unknown address family",
        ),
        ("ProtectClock=sure", "neither yes nor no"),
        ("SystemCallFilter=~bpf\n  mount", "line 3"),
        ("[Unit]\nSystemCallFilter=~bpf", "outside a [Service]"),
        ("ExecStart=/bin/true", "filters no syscall"),
    ];
    for (line, text) in faults {
        assert_fails(service(&[line]), text);
    }
}

#[test]
fn a_misspelt_key_is_an_error_or_a_note() {
    for key in [
        "SystemcallFilter",
        "SyscallFilter",
        "System_Call_Filter",
        "\u{200b}SystemCallFilter",
        "RestrictNameSpace",
    ] {
        let files = Memory::new(format!("[Service]\nSystemCallFilter=~bpf\n{key}=~net\n"));
        assert_fails(files.systemd(), "did you mean");
        let skipped = files.unit(MAIN, Unknown::Skip).unwrap();
        assert_notes(&skipped, "line 3: left out the key");
    }
    let unlike = service(&["SystemCallFilter=~bpf", "Seccomp=~mount", "X-Own=1"]).unwrap();
    assert_notes(&unlike, "line 3: left out the key \"Seccomp\"");
    assert!(!unlike.notes.concat().contains("X-Own"));
}

#[test]
fn only_the_section_of_the_units_type_counts() {
    let text = "[Socket]\nSystemCallFilter=read\n[X-Notes]\nSystemCallFilter=mount";
    let files = Memory::new("")
        .with("/here/a.socket", text)
        .with("/here/a.service", text);
    let socket = files.unit("/here/a.socket", Unknown::Fail).unwrap();
    assert_verdicts(&socket, &[("read", &[], Allow), ("mount", &[], Deny)]);
    assert_fails(
        files.unit("/here/a.service", Unknown::Fail),
        "outside a [Service]",
    );
}

#[test]
fn in_a_listing_no_section_reaches_into_the_next_file() {
    let start = "# /lib/systemd/system/a.service\n[Service]\nSystemCallFilter=read\n\n";
    let listing = |file, text| from_systemd(format!("{start}# /etc/systemd/system/{file}\n{text}"));
    let whole = listing("a.service.d/1.conf", "[Service]\nSystemCallFilter=mount");
    assert_verdicts(&whole.unwrap(), &[("mount", &[], Allow)]);
    let headless = listing("a.service.d/1.conf", "SystemCallFilter=mount");
    assert_fails(headless, "outside a [Service]");
    assert_fails(listing("b.service", "[Service]"), "a second unit");
}

#[test]
fn drop_ins_come_from_every_directory_that_systemd_searches() {
    let refusing = |call| format!("[Service]\nSystemCallFilter=~{call}");
    let drop_ins = [
        ("etc/systemd/system/service.d/1.conf", "dup", Deny),
        ("run/systemd/system/a-.service.d/2.conf", "dup2", Deny),
        ("lib/systemd/system/a-b@.service.d/3.conf", "dup3", Deny),
        ("etc/systemd/system/a-b@x.service.d/4.conf", "pipe", Deny),
        // Hidden by those of the same name above.
        ("lib/systemd/system/a-b@x.service.d/4.conf", "read", Allow),
        ("etc/systemd/system/service.d/3.conf", "write", Allow),
        // Those of other units.
        ("etc/systemd/system/a-b@y.service.d/5.conf", "open", Allow),
        ("etc/systemd/system/socket.d/6.conf", "close", Allow),
        ("etc/systemd/user/service.d/7.conf", "stat", Allow),
    ];
    let mut files = Memory::new("").with("/image/lib/systemd/system/a-b@.service", refusing("bpf"));
    for (path, call, _) in drop_ins {
        files = files.with(&format!("/image/{path}"), refusing(call));
    }
    let imported = files.unit("/image/lib/systemd/system/a-b@x.service", Unknown::Fail);
    let rows = drop_ins.map(|(_, call, verdict)| (call, &[][..], verdict));
    assert_verdicts(&imported.unwrap(), &rows);
}

#[test]
fn a_list_of_namespaces_refuses_the_time_namespace() {
    for value in ["~net", "user", "yes"] {
        let imported = service(&[&format!("RestrictNamespaces={value}")]).unwrap();
        assert_verdicts(
            &imported,
            &[("unshare", &[0x80], EPERM), ("unshare", &[0x400], Allow)],
        );
    }
}

#[test]
fn address_families_start_anew_after_none_and_may_be_many() {
    let none = "RestrictAddressFamilies=none";
    assert_verdicts(&service(&[none]).unwrap(), &[("socket", &[1], Errno(97))]);
    let anew = service(&[none, "RestrictAddressFamilies=~AF_IB AF_MPLS"]).unwrap();
    let rows: &[(_, &[u64], _)] = &[
        ("socket", &[1], Allow),
        ("socket", &[27], Errno(97)),
        ("socket", &[1 << 32 | 28], Errno(97)),
    ];
    assert_verdicts(&anew, rows);

    let many = "AX25 IPX APPLETALK NETROM BRIDGE ATMPVC X25 ROSE DECnet NETBEUI SECURITY KEY \
                PACKET ASH ECONET ATMSVC RDS SNA IRDA PPPOX WANPIPE LLC CAN TIPC BLUETOOTH VSOCK";
    let many = many.replace(' ', " AF_");
    for (sign, listed, other) in [("", Allow, Errno(97)), ("~", Errno(97), Allow)] {
        let imported = service(&[&format!("RestrictAddressFamilies={sign}AF_{many}")]).unwrap();
        let rows: &[(_, &[u64], _)] = &[
            ("socket", &[3], listed),
            ("socket", &[40], listed),
            ("socket", &[10], other),
            ("socket", &[41], other),
        ];
        assert_verdicts(&imported, rows);
    }
}
