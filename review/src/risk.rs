//! The calls that deserve a second look.

use syscalls::Sysno::{self, *};
use syscomb_policy::Entry;
use syscomb_policy::syscalls::is_sensitive;

use crate::expanded;

/// Calls that do one job. Blocking one of a row is worth little while another is allowed.
const ALIKE: [&[Sysno]; 9] = [
    &[accept, accept4],
    &[chmod, fchmod, fchmodat, fchmodat2],
    &[clone, clone3, fork, vfork],
    &[execve, execveat],
    &[mprotect, pkey_mprotect],
    &[ptrace, process_vm_writev],
    &[recvfrom, recvmsg, recvmmsg],
    &[setgid, setregid, setresgid],
    &[setuid, setreuid, setresuid],
];

const IO_URING: [Sysno; 3] = [io_uring_setup, io_uring_enter, io_uring_register];

/// The sensitive calls that io_uring has an operation for.
const IN_IO_URING: [Sysno; 7] = [accept, accept4, bind, connect, listen, recvfrom, socket];

/// Calls that change the kernel or the process's confinement, or reach into other processes.
#[rustfmt::skip]
const POWERFUL: [Sysno; 31] = [
    add_key, bpf, capset, chroot, delete_module, finit_module, fsconfig, fsmount, fsopen,
    init_module, ioperm, iopl, kexec_file_load, kexec_load, keyctl, mount, mount_setattr,
    move_mount, open_by_handle_at, perf_event_open, personality, pidfd_getfd, pivot_root,
    process_vm_readv, reboot, request_key, setgroups, setns, umount2, unshare, userfaultfd,
];

fn holds(calls: &[Sysno], number: u32) -> bool {
    calls.iter().any(|&call| call as u32 == number)
}

/// Whether the call is one of the paper's 17, can stand in for one, or is as powerful.
pub fn is_risky(number: u32) -> bool {
    let mut lists = ALIKE.into_iter().chain([&IO_URING[..], &POWERFUL]);
    is_sensitive(number) || lists.any(|calls| holds(calls, number))
}

/// Whether the entry allows a risky call.
pub fn widens_sensitive(entry: &Entry) -> bool {
    let allows_risky = |entry: &Entry| {
        !matches!(entry, Entry::Errno { .. }) && entry.number().is_some_and(is_risky)
    };
    expanded(std::slice::from_ref(entry))
        .iter()
        .any(allows_risky)
}

/// The other calls that can do the job of the sensitive call `number`.
pub(crate) fn substitutes(number: u32) -> impl Iterator<Item = u32> {
    let alike = ALIKE.into_iter().filter(move |calls| holds(calls, number));
    // With a polling thread, a ring needs no `io_uring_enter`.
    let ring = holds(&IN_IO_URING, number).then_some(&IO_URING[..2]);
    let calls = alike.chain(ring).flatten().map(|&call| call as u32);
    calls.filter(move |&call| call != number)
}
