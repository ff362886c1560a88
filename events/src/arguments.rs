//! Which registers are a call's arguments. The others hold whatever the program last had there.

use core::array;

use libc::*;
use syscomb_config::Table;
use syscomb_config::classes::class_bits;

use crate::signatures::{Kind, signature};

/// `registers`, with zeros in place of all that this form of the call ignores.
pub fn own_arguments(number: u32, registers: &[u64; 6]) -> [u64; 6] {
    let kinds = signature(number).map_or(&[][..], |signature| signature.args());
    let count = argument_count(number, registers);
    array::from_fn(|index| match (kinds.get(index), registers[index]) {
        _ if index >= count || is_skipped(number, registers, index) => 0,
        (Some(kind), value) if is_narrow(*kind) && value != value as i32 as u64 => {
            u64::from(value as u32)
        }
        (_, value) => value,
    })
}

/// The bits of each argument of `number` that a condition in one of `tables` is as wide as,
/// and those of its class.
pub fn tested_bits<'a>(tables: impl Iterator<Item = &'a Table>, number: u32) -> [u64; 6] {
    let mut tested = class_bits(number);
    for condition in tables
        .flat_map(|table| table.alternatives(number))
        .flatten()
    {
        if let Some(bits) = tested.get_mut(usize::from(condition.index)) {
            *bits |= u64::MAX >> (64 - condition.width.bits());
        }
    }
    tested
}

/// How many leading arguments this form of the call takes. An unknown call has none.
#[expect(non_upper_case_globals)]
pub fn argument_count(number: u32, registers: &[u64; 6]) -> usize {
    const F_GETSIG: c_int = 11;
    let [first, second, third, fourth, ..] = registers.map(|register| register as c_int);
    let creates = |flags: c_int| flags & (O_CREAT | O_TMPFILE & !O_DIRECTORY) != 0;
    let all = signature(number).map_or(0, |signature| signature.args().len());
    match number.into() {
        SYS_open | SYS_mq_open if !creates(second) => 2,
        SYS_openat if !creates(third) => 3,
        SYS_mremap if fourth & (MREMAP_FIXED | MREMAP_DONTUNMAP) == 0 => 4,
        SYS_fcntl => match second {
            F_GETFD | F_GETFL | F_GETOWN | F_GETSIG | F_GETLEASE | F_GETPIPE_SZ | F_GET_SEALS => 2,
            _ => all,
        },
        SYS_ioctl => match u64::from(second as u32) {
            FIOCLEX | FIONCLEX | TIOCNOTTY | TIOCEXCL | TIOCNXCL | TIOCCONS | TIOCSBRK
            | TIOCCBRK | TIOCVHANGUP => 2,
            _ => all,
        },
        SYS_futex => match second & FUTEX_CMD_MASK {
            FUTEX_UNLOCK_PI | FUTEX_TRYLOCK_PI => 2,
            FUTEX_WAKE => 3,
            FUTEX_WAIT | FUTEX_LOCK_PI | FUTEX_LOCK_PI2 => 4,
            FUTEX_REQUEUE | FUTEX_WAIT_REQUEUE_PI => 5,
            _ => all,
        },
        SYS_semctl if matches!(third, IPC_RMID | GETPID | GETVAL | GETNCNT | GETZCNT) => 3,
        SYS_prctl => prctl_count(first).unwrap_or(all),
        SYS_keyctl => keyctl_count(first as u32).unwrap_or(all),
        SYS_ptrace => match first as c_uint {
            PTRACE_TRACEME => 1,
            PTRACE_ATTACH | PTRACE_KILL | PTRACE_INTERRUPT | PTRACE_LISTEN => 2,
            _ => all,
        },
        SYS_sysfs if first == 1 => 2,
        SYS_sysfs if first == 3 => 1,
        SYS_reboot if third != LINUX_REBOOT_CMD_RESTART2 => 3,
        _ => all,
    }
}

/// Whether the call passes over an argument that keeps its place.
#[expect(non_upper_case_globals)]
fn is_skipped(number: u32, registers: &[u64; 6], index: usize) -> bool {
    let [first, second, third, ..] = registers.map(|register| register as c_int);
    let is_device = |mode: c_int| matches!(mode as mode_t & S_IFMT, S_IFCHR | S_IFBLK);
    match (number.into(), index) {
        (SYS_clone, 2) => first & (CLONE_PARENT_SETTID | CLONE_PIDFD) == 0,
        (SYS_clone, 3) => first & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID) == 0,
        (SYS_clone, 4) => first & CLONE_SETTLS == 0,
        (SYS_futex, _) => matches!(
            (second & FUTEX_CMD_MASK, index),
            (FUTEX_WAIT_BITSET, 4)
                | (FUTEX_WAKE_BITSET, 3 | 4)
                | (FUTEX_LOCK_PI | FUTEX_LOCK_PI2, 2)
        ),
        (SYS_mknod, 2) => !is_device(second),
        (SYS_mknodat, 3) => !is_device(third),
        (SYS_epoll_ctl, 3) => second == EPOLL_CTL_DEL,
        (SYS_shmctl | SYS_msgctl, 2) => second == IPC_RMID,
        (SYS_sendto | SYS_recvfrom, 5) => registers[4] == 0,
        (SYS_accept | SYS_accept4, 2) => registers[1] == 0,
        (SYS_membarrier, 2) => second == 0,
        (SYS_getcpu, 2) => true,
        _ => false,
    }
}

/// With the option itself. libc passes five, whatever it was given.
fn prctl_count(option: c_int) -> Option<usize> {
    const PR_GET_IO_FLUSHER: c_int = 58;
    const PR_SET_IO_FLUSHER: c_int = 57;
    Some(match option {
        PR_GET_DUMPABLE
        | PR_GET_KEEPCAPS
        | PR_GET_TIMING
        | PR_GET_SECCOMP
        | PR_GET_SECUREBITS
        | PR_GET_TIMERSLACK
        | PR_TASK_PERF_EVENTS_DISABLE
        | PR_TASK_PERF_EVENTS_ENABLE
        | PR_MCE_KILL_GET
        | PR_GET_NO_NEW_PRIVS
        | PR_GET_THP_DISABLE
        | PR_GET_IO_FLUSHER
        | PR_GET_MDWE => 1,
        PR_SET_PDEATHSIG
        | PR_GET_PDEATHSIG
        | PR_SET_DUMPABLE
        | PR_SET_KEEPCAPS
        | PR_SET_TIMING
        | PR_SET_NAME
        | PR_GET_NAME
        | PR_CAPBSET_READ
        | PR_CAPBSET_DROP
        | PR_GET_TSC
        | PR_SET_TSC
        | PR_SET_SECUREBITS
        | PR_SET_TIMERSLACK
        | PR_SET_CHILD_SUBREAPER
        | PR_GET_CHILD_SUBREAPER
        | PR_SET_NO_NEW_PRIVS
        | PR_GET_TID_ADDRESS
        | PR_SET_PTRACER
        | PR_GET_SPECULATION_CTRL
        | PR_SET_IO_FLUSHER
        | PR_SET_MDWE => 2,
        PR_SET_SECCOMP
        | PR_MCE_KILL
        | PR_SET_THP_DISABLE
        | PR_CAP_AMBIENT
        | PR_SET_SPECULATION_CTRL => 3,
        PR_SET_MM => 4,
        _ => return None,
    })
}

/// With the operation itself.
fn keyctl_count(operation: u32) -> Option<usize> {
    Some(match operation {
        KEYCTL_SESSION_TO_PARENT => 1,
        KEYCTL_JOIN_SESSION_KEYRING
        | KEYCTL_REVOKE
        | KEYCTL_CLEAR
        | KEYCTL_INVALIDATE
        | KEYCTL_SET_REQKEY_KEYRING
        | KEYCTL_ASSUME_AUTHORITY => 2,
        KEYCTL_GET_KEYRING_ID
        | KEYCTL_SETPERM
        | KEYCTL_LINK
        | KEYCTL_UNLINK
        | KEYCTL_SET_TIMEOUT
        | KEYCTL_GET_PERSISTENT => 3,
        KEYCTL_UPDATE | KEYCTL_CHOWN | KEYCTL_DESCRIBE | KEYCTL_READ | KEYCTL_NEGATE
        | KEYCTL_GET_SECURITY => 4,
        _ => return None,
    })
}

/// Whether the kernel takes only the lower half of the register.
fn is_narrow(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Int | Uint
            | Mode
            | Fd
            | DirFd
            | AccessMode
            | Advice
            | ArchOption
            | AtFlags
            | Clock
            | EpollOp
            | FcntlOp
            | FdFlags
            | FlockOp
            | FutexOp
            | IoctlOp
            | MaskOp
            | MessageFlags
            | OpenFlags
            | PrctlOption
            | RandomFlags
            | Resource
            | ShutdownHow
            | Signal
            | SocketFamily
            | SocketFlags
            | SocketLevel
            | SocketOption
            | SocketType
            | AccessFlags
            | WaitFlags
            | Whence
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const STALE: u64 = 0x5ec2_e75e_c2e7_5ec2;

    #[track_caller]
    fn check(number: c_long, given: &[u64], own: &[u64]) {
        let padded = |first: &[u64], rest| array::from_fn(|at| *first.get(at).unwrap_or(&rest));
        let found = own_arguments(number as u32, &padded(given, STALE));
        assert_eq!(found, padded(own, 0));
    }

    #[test]
    fn only_what_the_call_takes_is_left() {
        let here = AT_FDCWD as u64;
        check(SYS_getpid, &[], &[]);
        check(500, &[], &[]);
        check(SYS_close, &[STALE << 32 | 3], &[3]);
        check(SYS_openat, &[here, 8, 0], &[here, 8, 0]);
        check(
            SYS_openat,
            &[here, 8, 0o100, 0o600],
            &[here, 8, 0o100, 0o600],
        );
        check(SYS_fcntl, &[1, F_GETFL as u64], &[1, F_GETFL as u64]);
        check(
            SYS_prctl,
            &[PR_SET_NAME as u64, 8],
            &[PR_SET_NAME as u64, 8],
        );
        check(SYS_clone, &[SIGCHLD as u64, 0], &[SIGCHLD as u64]);
        check(SYS_futex, &[8, 9, 1, 0, STALE, 7], &[8, 9, 1, 0, 0, 7]);
    }
}
