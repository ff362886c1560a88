//! What each group holds. A released policy means these calls, so
//! the lists never change.
//!
//! All but `@exec` are the x86-64 calls of systemd 252.38's sets; `@sandbox` is systemd 254's.

use ::syscalls::Sysno;

use super::Group;

/// The groups inside `group`.
#[rustfmt::skip]
pub(super) fn nested(group: Group) -> &'static [Group] {
    use Group::*;
    match group {
        Privileged => &[Chown, Clock, Module, RawIo, Reboot, Swap],
        SystemService => &[
            Aio, BasicIo, Chown, Default, FileSystem, IoEvent, Ipc, Keyring, Memlock, NetworkIo,
            Process, Resources, Setuid, Signal, Sync, Timer,
        ],
        SystemServiceV2 => &[SystemService],
        _ => &[],
    }
}

/// `@known` is shorter to give by what it lacks.
pub(super) fn is_known(number: u32) -> bool {
    use Sysno::*;
    let lacking = [nfsservctl, uretprobe, uprobe, cachestat];
    number <= futex_requeue as u32 && lacking.iter().all(|&call| call as u32 != number)
}

/// The calls that `group` names itself.
#[rustfmt::skip]
pub(super) fn listed(group: Group) -> &'static [Sysno] {
    use Sysno::*;
    match group {
        Group::Exec => &[
            access, arch_prctl, brk, close, fgetxattr, flock, fstat, getcwd, getegid, geteuid,
            getgid, getpid, getrandom, getuid, mmap, mprotect, munmap, newfstatat, openat, pread64,
            read, readlink, readlinkat, rseq, rt_sigaction, rt_sigprocmask, set_robust_list,
            set_tid_address, sigaltstack, uname, write, writev,
        ],
        Group::Known | Group::Baseline | Group::SystemServiceV2 => &[],
        Group::Aio => &[
            io_cancel, io_destroy, io_getevents, io_pgetevents, io_setup, io_submit, io_uring_enter,
            io_uring_register, io_uring_setup,
        ],
        Group::BasicIo => &[
            close, close_range, dup, dup2, dup3, lseek, pread64, preadv, preadv2, pwrite64, pwritev,
            pwritev2, read, readv, write, writev,
        ],
        Group::Chown => &[chown, fchown, fchownat, lchown],
        Group::Clock => &[adjtimex, clock_adjtime, clock_settime, settimeofday],
        Group::CpuEmulation => &[modify_ldt],
        Group::Debug => &[lookup_dcookie, perf_event_open, pidfd_getfd, ptrace],
        Group::Default => &[
            arch_prctl, brk, clock_getres, clock_gettime, clock_nanosleep, execve, exit, exit_group,
            futex, futex_waitv, get_robust_list, get_thread_area, getegid, geteuid, getgid,
            getgroups, getpgid, getpgrp, getpid, getppid, getrandom, getresgid, getresuid,
            getrlimit, getsid, gettid, gettimeofday, getuid, membarrier, mmap, mprotect, munmap,
            nanosleep, pause, prlimit64, restart_syscall, rseq, rt_sigreturn, sched_getaffinity,
            sched_yield, set_robust_list, set_thread_area, set_tid_address, time, uretprobe,
        ],
        Group::FileSystem => &[
            access, chdir, chmod, close, creat, faccessat, faccessat2, fallocate, fchdir, fchmod,
            fchmodat, fchmodat2, fcntl, fgetxattr, flistxattr, fremovexattr, fsetxattr, fstat,
            fstatfs, ftruncate, futimesat, getcwd, getdents, getdents64, getxattr,
            inotify_add_watch, inotify_init, inotify_init1, inotify_rm_watch, lgetxattr, link,
            linkat, listxattr, llistxattr, lremovexattr, lsetxattr, lstat, mkdir, mkdirat, mknod,
            mknodat, newfstatat, open, openat, openat2, readlink, readlinkat, removexattr, rename,
            renameat, renameat2, rmdir, setxattr, stat, statfs, statx, symlink, symlinkat, truncate,
            unlink, unlinkat, utime, utimensat, utimes,
        ],
        Group::IoEvent => &[
            epoll_create, epoll_create1, epoll_ctl, epoll_ctl_old, epoll_pwait, epoll_pwait2,
            epoll_wait, epoll_wait_old, eventfd, eventfd2, poll, ppoll, pselect6, select,
        ],
        Group::Ipc => &[
            memfd_create, mq_getsetattr, mq_notify, mq_open, mq_timedreceive, mq_timedsend,
            mq_unlink, msgctl, msgget, msgrcv, msgsnd, pipe, pipe2, process_madvise,
            process_vm_readv, process_vm_writev, semctl, semget, semop, semtimedop, shmat, shmctl,
            shmdt, shmget,
        ],
        Group::Keyring => &[add_key, keyctl, request_key],
        Group::Memlock => &[mlock, mlock2, mlockall, munlock, munlockall],
        Group::Module => &[delete_module, finit_module, init_module],
        Group::Mount => &[
            chroot, fsconfig, fsmount, fsopen, fspick, mount, mount_setattr, move_mount, open_tree,
            pivot_root, umount2,
        ],
        Group::NetworkIo => &[
            accept, accept4, bind, connect, getpeername, getsockname, getsockopt, listen, recvfrom,
            recvmmsg, recvmsg, sendmmsg, sendmsg, sendto, setsockopt, shutdown, socket, socketpair,
        ],
        Group::Obsolete => &[
            _sysctl, afs_syscall, create_module, get_kernel_syms, getpmsg, putpmsg, query_module,
            security, sysfs, tuxcall, uselib, ustat, vserver,
        ],
        Group::Pkey => &[pkey_alloc, pkey_free, pkey_mprotect],
        Group::Privileged => &[
            _sysctl, acct, bpf, capset, chroot, fanotify_init, fanotify_mark, nfsservctl,
            open_by_handle_at, pivot_root, quotactl, quotactl_fd, setdomainname, setfsuid,
            setgroups, sethostname, setresuid, setreuid, setuid, vhangup,
        ],
        Group::Process => &[
            capget, clone, clone3, execveat, fork, getrusage, kill, pidfd_open, pidfd_send_signal,
            prctl, rt_sigqueueinfo, rt_tgsigqueueinfo, setns, tgkill, times, tkill, unshare, vfork,
            wait4, waitid,
        ],
        Group::RawIo => &[ioperm, iopl],
        Group::Reboot => &[kexec_file_load, kexec_load, reboot],
        Group::Resources => &[
            ioprio_set, mbind, migrate_pages, move_pages, sched_setaffinity, sched_setattr,
            sched_setparam, sched_setscheduler, set_mempolicy, set_mempolicy_home_node, setpriority,
            setrlimit,
        ],
        Group::Sandbox => &[
            landlock_add_rule, landlock_create_ruleset, landlock_restrict_self, seccomp,
        ],
        Group::Setuid => &[setgid, setgroups, setregid, setresgid, setresuid, setreuid, setuid],
        Group::Signal => &[
            rt_sigaction, rt_sigpending, rt_sigprocmask, rt_sigsuspend, rt_sigtimedwait,
            sigaltstack, signalfd, signalfd4,
        ],
        Group::Swap => &[swapoff, swapon],
        Group::Sync => &[fdatasync, fsync, msync, sync, sync_file_range, syncfs],
        Group::SystemService => &[
            capget, capset, copy_file_range, fadvise64, flock, get_mempolicy, getcpu, getpriority,
            ioctl, ioprio_get, kcmp, madvise, mremap, name_to_handle_at, personality, readahead,
            remap_file_pages, sched_get_priority_max, sched_get_priority_min, sched_getattr,
            sched_getparam, sched_getscheduler, sched_rr_get_interval, sched_yield, sendfile,
            setfsgid, setfsuid, setpgid, setsid, splice, sysinfo, tee, umask, uname, userfaultfd,
            vmsplice,
        ],
        Group::Timer => &[
            alarm, getitimer, setitimer, timer_create, timer_delete, timer_getoverrun,
            timer_gettime, timer_settime, timerfd_create, timerfd_gettime, timerfd_settime, times,
        ],
    }
}
