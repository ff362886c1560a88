//! `@baseline`: what any program may do harmlessly, and why each call is. It is frozen for version 2.
//!
//! It opens no [ability](crate::Ability), with two exceptions that no filter can close:
//!
//! | Call | Opens | Because |
//! |---|---|---|
//! | `tgkill`, `tkill` | `signal-others` | `raise` and `abort` need them, and a filter does not know its caller's pid |
//! | `sendmsg`, `sendmmsg` | sending to any address, on a datagram socket that the process has | the address is in memory |
//!
//! `tests/tests/baseline.rs` tries every other way to each ability against the kernel.

use std::ops::RangeInclusive;

use ::syscalls::Sysno::{self, *};
use syscomb_config::classes::*;

use self::Form::*;
use crate::{Condition, Entry};

/// With which arguments a call is harmless.
enum Form {
    Any,
    /// For each of these arguments, the bits of a mask have a value.
    Bits(&'static [(u8, u64, u64)]),
    /// This `int` argument is one of these.
    OneOf(u8, &'static [RangeInclusive<u32>]),
    /// `setsockopt` at this level, with one of these options.
    Options(u32, &'static [RangeInclusive<u32>]),
    /// With none. It gets ENOSYS, on which programs fall back to a call that a filter can read.
    Missing,
}

const OWN_PROCESS: Form = Bits(&[(0, INT, 0)]);
const CLONE_VM_AND_SIGHAND: u64 = 0x900;
const THREAD: u64 = CLONE_THREAD | CLONE_VM_AND_SIGHAND;

/// In `ioctl`.
#[rustfmt::skip]
pub(crate) const HARMLESS_REQUESTS: &[RangeInclusive<u32>] = &[
    0x5401..=0x5401, 0x802c_542a..=0x802c_542a, // TCGETS and TCGETS2, which are `isatty`
    0x540f..=0x540f, 0x5413..=0x5413,           // TIOCGPGRP, TIOCGWINSZ
    0x5411..=0x5411, 0x541b..=0x541b,           // SIOCOUTQ and FIONREAD: how much is queued
    0x894b..=0x894b, 0x8905..=0x8905,           // SIOCOUTQNSD, SIOCATMARK
    0x5421..=0x5421, 0x5450..=0x5451,           // FIONBIO, FIONCLEX and FIOCLEX, as in `fcntl`
    0x8910..=0x8910, 0x8933..=0x8933,           // SIOCGIFNAME and SIOCGIFINDEX, for IPv6 scopes
];

#[rustfmt::skip]
const TABLE: &[(&[Sysno], Form)] = &[
    // ---- Memory
    // Data only. Whether an allocation reaches the kernel, and by which call, is chance.
    (&[mmap, mprotect, pkey_mprotect], Bits(&[(2, PROT_EXEC, 0)])),
    // They free, move or seal its own mappings, and make none executable.
    (&[brk, munmap, mremap, mseal], Any),
    // They query, flush or pin its own pages, within RLIMIT_MEMLOCK.
    (&[mincore, msync, mlock, mlock2, munlock, munlockall, get_mempolicy], Any),
    // Keys can only take access away.
    (&[pkey_alloc, pkey_free], Any),
    // Hints on its own pages, and the guard pages of glibc 2.42. Not the poisoning of pages.
    (&[madvise], OneOf(2, &[0..=4, 8..=25, 102..=103])),

    // ---- Threads
    // A thread has what the process has, under the same filters. No process, and no namespace.
    (&[clone], Bits(&[(0, THREAD | CLONE_NAMESPACES, THREAD)])),
    // Each new thread registers its own memory with these.
    (&[set_tid_address, set_robust_list, rseq, arch_prctl], Any),
    // Locks reach the kernel only when threads collide. An exception's unwinder takes one.
    (&[futex, futex_waitv, sched_yield, membarrier], Any),
    // It collects children that it already has.
    (&[wait4, waitid], Any),

    // ---- Time
    // Real calls wherever the vDSO cannot read the clock.
    (&[clock_gettime, clock_getres, gettimeofday, time, times], Any),
    (&[nanosleep, clock_nanosleep, pause], Any),
    // A timer can signal only its own process.
    (&[alarm, getitimer, setitimer, timer_create, timer_delete, timer_getoverrun], Any),
    (&[timer_gettime, timer_settime, timerfd_create, timerfd_gettime, timerfd_settime], Any),

    // ---- Its own signals
    (&[rt_sigaction, rt_sigprocmask, rt_sigpending, rt_sigsuspend, rt_sigtimedwait], Any),
    (&[sigaltstack, signalfd, signalfd4], Any),
    // The first exception above: `raise`, `abort`, `pthread_kill` and Go's preemption.
    (&[tgkill, tkill], Any),

    // ---- Descriptors that it holds. Each was opened under a policy, for reading or for writing.
    (&[read, readv, pread64, preadv, preadv2, getdents, getdents64, lseek], Any),
    (&[write, writev, pwrite64, pwritev, pwritev2], Any),
    // From one of them to another.
    (&[sendfile, splice, tee, copy_file_range], Any),
    // These change a file only through a descriptor that can write it anyway.
    (&[ftruncate, fallocate, fsync, fdatasync, sync_file_range], Any),
    (&[fadvise64, readahead, flock], Any),
    (&[close, close_range, dup, dup2, dup3], Any),
    // Duplicates, flags, locks, pipe sizes and seals. Not F_SETOWN or F_SETSIG, which send signals.
    (&[fcntl], OneOf(1, &[0..=7, 9..=9, 36..=38, 1030..=1034])),
    (&[ioctl], OneOf(1, HARMLESS_REQUESTS)),
    // Waiting.
    (&[poll, ppoll, select, pselect6, epoll_wait, epoll_pwait, epoll_pwait2], Any),
    (&[epoll_create, epoll_create1, epoll_ctl], Any),
    // New descriptors that lead only back to itself. A pair of datagram sockets could send elsewhere.
    (&[pipe, pipe2, eventfd, eventfd2], Any),
    (&[socketpair], Bits(&[(0, INT, 1), (1, SOCKET_TYPE, 1)])),

    // ---- Sockets that it holds
    (&[recvfrom, recvmsg, recvmmsg, shutdown, getsockname, getpeername, getsockopt], Any),
    // With no address, and without Fast Open, which connects.
    (&[sendto], Bits(&[(3, MSG_FASTOPEN, 0), (4, u64::MAX, 0)])),
    // The second exception above.
    (&[sendmsg], Bits(&[(2, MSG_FASTOPEN, 0)])),
    (&[sendmmsg], Bits(&[(3, MSG_FASTOPEN, 0)])),
    // Buffers, timeouts, keep-alives and pacing. Not socket filters, TCP_REPAIR, TCP_ULP,
    // multicast groups or netfilter.
    (&[setsockopt], Options(1, &[1..=2, 5..=10, 12..=13, 15..=16, 18..=21, 47..=47, 66..=67])),
    (&[setsockopt], Options(6, &[1..=13, 18..=18, 25..=25])),
    (&[setsockopt], Options(0, &[1..=2, 8..=8, 10..=11])),
    (&[setsockopt], Options(41, &[16..=16, 23..=23, 25..=26, 67..=67])),

    // ---- Names, without their contents
    // glibc's `fstat` was `newfstatat` until 2.39, and a filter cannot see that its path is empty.
    // So any file's metadata is in reach, and refusing the other look-ups would protect nothing.
    (&[fstat, newfstatat, statx, stat, lstat, fstatfs, statfs], Any),
    (&[access, faccessat, faccessat2, readlink, readlinkat], Any),
    // Its own place and mask, which open nothing that a whole path would not.
    (&[getcwd, chdir, fchdir, umask], Any),

    // ---- Itself
    (&[getpid, getppid, gettid, getpgrp, getpgid, getsid], Any),
    (&[getuid, geteuid, getresuid, getgid, getegid, getresgid, getgroups, capget], Any),
    (&[getrlimit, setrlimit, getrusage, getpriority, getcpu], Any),
    (&[sched_getaffinity, sched_getattr, sched_getparam, sched_getscheduler], Any),
    (&[sched_get_priority_max, sched_get_priority_min, sched_rr_get_interval], Any),
    // With another pid, these would starve that process.
    (&[prlimit64, sched_setaffinity], OWN_PROCESS),
    // Its name, timer slack and huge pages, the names of mappings, and queries of its own settings.
    // `no_new_privs` only takes away.
    (&[prctl], OneOf(0, &[
        2..=3, 7..=7, 15..=16, 21..=21, 23..=23, 27..=27, 29..=30, 38..=39, 41..=42,
        0x5356_4d41..=0x5356_4d41,
    ])),

    // ---- The machine, as any user sees it
    (&[uname, sysinfo, getrandom], Any),

    // ---- Calls that hide their arguments in memory. `clone3` gets ENOSYS in every policy.
    (&[io_uring_setup, openat2], Missing),
];

pub(super) fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for (calls, form) in TABLE {
        for number in calls.iter().map(|&call| call as u32) {
            let when = |conditions| Entry::Conditional { number, conditions };
            match *form {
                Any => entries.push(Entry::Call(number)),
                Bits(bits) => entries.push(when(Vec::from_iter(bits.iter().map(condition)))),
                OneOf(index, values) => {
                    entries.extend(blocks(index, values).map(|it| when(vec![it])))
                }
                Options(level, options) => {
                    let level = Condition::masked(1, INT, level.into());
                    entries.extend(blocks(2, options).map(|option| when(vec![level, option])));
                }
                Missing => entries.push(Entry::Errno {
                    number,
                    errno: libc::ENOSYS as u16,
                }),
            }
        }
    }
    entries
}

fn condition(&(index, mask, value): &(u8, u64, u64)) -> Condition {
    match mask {
        u64::MAX => Condition::equals(index, value),
        _ => Condition::masked(index, mask, value),
    }
}

/// Each range as aligned blocks, since a masked comparison is what every format can hold.
fn blocks(index: u8, ranges: &[RangeInclusive<u32>]) -> impl Iterator<Item = Condition> {
    ranges.iter().flat_map(move |range| {
        let (mut next, end) = (u64::from(*range.start()), u64::from(*range.end()) + 1);
        std::iter::from_fn(move || {
            let size = 1 << (end - next).checked_ilog2()?.min(next.trailing_zeros());
            next += size;
            Some(Condition::masked(index, INT & !(size - 1), next - size))
        })
    })
}
