//! systemd units.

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
