//! The calls that lead to each ability.

use std::ops::RangeInclusive;

use ::syscalls::Sysno::{self, *};
use syscomb_config::classes::*;

use self::When::*;
use super::names::Ability::{self, *};
use super::names::Level::{self, Limited, Yes};
use super::names::Way;
use crate::group::baseline::HARMLESS_REQUESTS;
use crate::satisfy::{fixed_bits, may_hold};
use crate::{Condition, Op, Table};

/// With which arguments a call is a way.
#[derive(Clone, Copy)]
enum When {
    Always,
    /// This argument has one of these bits.
    Has(u8, u64),
    Lacks(u8, u64),
    /// This `int` argument is one of these.
    Is(u8, &'static [u32]),
    IsNone(u8, &'static [RangeInclusive<u32>]),
    /// An open, by its flags.
    Reads,
    Writes,
    Changes,
    /// The same call can also get a socket that has no connection.
    HasDatagrams,
    OddNetlink,
}

struct Row {
    calls: &'static [Sysno],
    when: When,
    level: Level,
    how: &'static str,
    comes_with: Option<Ability>,
}

const fn yes(calls: &'static [Sysno], when: When, how: &'static str) -> Row {
    Row {
        calls,
        when,
        level: Yes,
        how,
        comes_with: None,
    }
}

const fn any(calls: &'static [Sysno]) -> Row {
    yes(calls, Always, "")
}

const fn limited(calls: &'static [Sysno], when: When, how: &'static str) -> Row {
    Row {
        level: Limited,
        ..yes(calls, when, how)
    }
}

const fn with(ability: Ability, row: Row) -> Row {
    Row {
        comes_with: Some(ability),
        ..row
    }
}

const OPENS: &[Sysno] = &[open, openat, creat, openat2];
/// A ring opens, connects and listens where no filter sees it.
const RING: Row = with(RareKernelInterfaces, any(&[io_uring_setup, io_uring_enter]));
const O_PATH: u64 = libc::O_PATH as u64;
const READ_IMPLIES_EXEC: u64 = 0x40_0000;
/// Unix, the two of IP, and netlink.
const USUAL_FAMILIES: &[RangeInclusive<u32>] = &[1..=2, 10..=10, 16..=16];
/// The type's own, ICMP, TCP, UDP and ICMPv6; for netlink, the first is routing.
const USUAL_PROTOCOLS: &[RangeInclusive<u32>] = &[0..=1, 6..=6, 17..=17, 58..=58];

#[rustfmt::skip]
const ROWS: [(Ability, &[Row]); 12] = [
    (RunPrograms, &[any(&[execve, execveat])]),
    (StartProcesses, &[any(&[fork, vfork, clone3]), yes(&[clone], Lacks(0, CLONE_THREAD), "")]),
    (MakeCode, &[
        yes(&[mmap, mprotect, pkey_mprotect], Has(2, PROT_EXEC), "with PROT_EXEC"),
        yes(&[shmat], Has(2, SHM_EXEC), "with SHM_EXEC"),
        yes(&[personality], Has(0, READ_IMPLIES_EXEC), "with READ_IMPLIES_EXEC"),
        any(&[uselib]),
        with(RunPrograms, any(&[execve, execveat])),
        with(ControlProcesses, any(&[ptrace])),
        with(RareKernelInterfaces, any(&[userfaultfd])),
        with(WriteFiles, yes(OPENS, Writes, "of /proc/self/mem")),
        RING,
    ]),
    (Connect, &[
        any(&[connect]),
        yes(&[sendto, sendmmsg], Has(3, MSG_FASTOPEN), "with MSG_FASTOPEN"),
        yes(&[sendmsg], Has(2, MSG_FASTOPEN), "with MSG_FASTOPEN"),
        yes(&[sendmsg, sendmmsg, sendto], HasDatagrams, "on a new datagram socket"),
        limited(&[sendto], Has(4, u64::MAX), "to any address, on a datagram socket that it holds"),
        RING,
    ]),
    (Listen, &[any(&[bind, listen]), RING]),
    (ReadFiles, &[yes(OPENS, Reads, ""), any(&[open_by_handle_at]), RING]),
    (WriteFiles, &[
        yes(OPENS, Writes, ""),
        yes(OPENS, Changes, ""),
        any(&[
            open_by_handle_at, truncate, unlink, unlinkat, rmdir, rename, renameat, renameat2, link,
            linkat, symlink, symlinkat, mkdir, mkdirat, mknod, mknodat, chmod, fchmodat, fchmodat2,
            chown, lchown, fchownat, utime, utimes, futimesat, utimensat, setxattr, lsetxattr,
            setxattrat, removexattr, lremovexattr, removexattrat, file_setattr,
        ]),
        limited(&[fchmod, fchown, fsetxattr, fremovexattr], Always, "on a file that it has open"),
        RING,
    ]),
    (ChangeUser, &[any(&[
        setuid, setreuid, setresuid, setfsuid, setgid, setregid, setresgid, setfsgid, setgroups, capset,
    ])]),
    (ControlProcesses, &[
        any(&[ptrace, process_vm_writev, pidfd_getfd]),
        limited(&[process_vm_readv, process_madvise], Always, ""),
        with(WriteFiles, yes(OPENS, Writes, "of /proc/PID/mem")),
        with(ReadFiles, limited(OPENS, Reads, "of /proc/PID/mem, to read")),
        RING,
    ]),
    (SignalOthers, &[
        any(&[kill, tgkill, tkill, rt_sigqueueinfo, rt_tgsigqueueinfo, pidfd_send_signal]),
        yes(&[fcntl], Is(1, &[8, 15]), "with F_SETOWN"),
        yes(&[ioctl], Is(1, &[0x8901, 0x8902, 0x5412]), "with FIOSETOWN or TIOCSTI"),
    ]),
    (Namespaces, &[
        yes(&[clone], Has(0, CLONE_NAMESPACES), "with CLONE_NEW*"),
        yes(&[unshare], Has(0, CLONE_NAMESPACES | CLONE_NEWTIME), ""),
        any(&[
            clone3, setns, chroot, pivot_root, mount, umount2, fsopen, fsconfig, fsmount, fspick,
            move_mount, open_tree, open_tree_attr, mount_setattr,
        ]),
    ]),
    (RareKernelInterfaces, &[
        any(&[
            bpf, io_uring_setup, io_uring_enter, io_uring_register, userfaultfd, perf_event_open,
            add_key, keyctl, request_key, init_module, finit_module, delete_module, kexec_load,
            kexec_file_load, reboot, iopl, ioperm, modify_ldt, swapon, swapoff, acct, quotactl,
            quotactl_fd, fanotify_init, syslog,
        ]),
        yes(&[socket, socketpair], IsNone(0, USUAL_FAMILIES), "of an unusual family"),
        yes(&[socket], IsNone(2, USUAL_PROTOCOLS), "of an unusual protocol"),
        yes(&[socket], OddNetlink, "of an unusual protocol"),
        yes(&[ioctl], IsNone(1, HARMLESS_REQUESTS), "with a request beyond @baseline's"),
    ]),
];

/// `limit` says what is left of each.
pub fn open_in(ability: Ability, table: &Table, limit: impl Fn(Way) -> Option<Way>) -> Vec<Way> {
    let rows = ROWS
        .iter()
        .filter(|(of, _)| *of == ability)
        .flat_map(|(_, rows)| *rows);
    let mut ways: Vec<Way> = Vec::new();
    for &Row {
        calls,
        when,
        level,
        how,
        comes_with,
    } in rows
    {
        let open_calls = calls.iter().filter(|&&call| is_open(table, call, when));
        for number in open_calls.map(|&call| call as u32) {
            let way = limit(Way {
                number,
                level,
                how,
                comes_with,
            });
            ways.extend(way.filter(|new| {
                ways.iter()
                    .all(|way| way.number != number || way.level < new.level)
            }));
        }
    }
    ways
}

/// Whether `table` may allow `call` with arguments that meet `wanted`.
fn allows(table: &Table, call: Sysno, wanted: &[Condition]) -> bool {
    let mut alternatives = table.alternatives(call as u32);
    table.always_allows(call as u32) || alternatives.any(|all| may_hold(all.iter().chain(wanted)))
}

fn is_open(table: &Table, call: Sysno, when: When) -> bool {
    let is = |index, mask, value| allows(table, call, &[Condition::masked(index, mask, value)]);
    let differs = |index, mask, value| Condition {
        op: Op::Ne,
        ..Condition::masked(index, mask, value)
    };
    let flags = 1 + u8::from(call == openat);
    match when {
        Reads if call == creat => false,
        Reads | Writes | Changes if call == creat || call == openat2 => allows(table, call, &[]),
        Always => allows(table, call, &[]),
        Has(index, mask) => allows(table, call, &[differs(index, mask, 0)]),
        Lacks(index, mask) => is(index, mask, 0),
        Is(index, values) => values.iter().any(|&value| is(index, INT, value.into())),
        IsNone(index, usual) => {
            let mut alternatives = table.alternatives(call as u32);
            table.always_allows(call as u32) || alternatives.any(|all| !is_among(all, index, usual))
        }
        Reads => is(flags, 1 | O_PATH, 0),
        Writes => is(flags, O_ACCMODE | O_PATH, 1) || is(flags, O_ACCMODE | O_PATH, 2),
        Changes => is_open(table, call, Has(flags, OPEN_CLASS & !O_ACCMODE)),
        HasDatagrams => {
            let unconnected = [differs(1, SOCKET_TYPE, libc::SOCK_STREAM as u64)];
            let has_address = call != sendto || is_open(table, call, Has(4, u64::MAX));
            allows(table, call, &[])
                && has_address
                && (allows(table, socket, &unconnected) || allows(table, socketpair, &unconnected))
        }
        OddNetlink => {
            let netlink = Condition::masked(0, INT, libc::AF_NETLINK as u64);
            allows(table, call, &[netlink, differs(2, INT, 0)])
        }
    }
}

/// Whether `conditions` are sure to hold an `int` argument to one of the `ranges`.
fn is_among(conditions: &[Condition], index: u8, ranges: &[RangeInclusive<u32>]) -> bool {
    fixed_bits(conditions.iter(), index).is_none_or(|(mask, value)| {
        let (least, most) = (value as u32, (value | !mask) as u32);
        ranges
            .iter()
            .any(|range| range.contains(&least) && range.contains(&most))
    })
}
