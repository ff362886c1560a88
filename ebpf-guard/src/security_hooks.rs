//! The security hooks at which a marked call is failed, and the calls that reach
//! one before they have any effect.
//!
//! Nothing rests on this list but promptness and wording: whether a call was
//! stopped is decided by what happened to it. A call that is not listed ends its
//! process on entry, so that it cannot block first.

use syscomb_policy::syscalls;

/// No hook here takes a result of 0 to mean "handled", as `task_prctl` does.
pub const HOOKS: [(&str, &str); 34] = [
    ("bpf", "bpf"),
    (
        "capable",
        "acct chroot delete_module finit_module init_module kexec_file_load kexec_load reboot setdomainname sethostname swapoff swapon vhangup",
    ),
    ("capset", "capset"),
    ("file_fcntl", "fcntl"),
    ("file_ioctl", "ioctl"),
    ("file_lock", "flock"),
    ("file_mprotect", "mprotect pkey_mprotect"),
    (
        "file_permission",
        "copy_file_range fallocate getdents getdents64 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readv sendfile write writev",
    ),
    ("inode_getattr", "fstat"),
    (
        "inode_permission",
        "access chdir chmod chown creat execve execveat faccessat faccessat2 fchdir fchmodat \
         fchownat getxattr inotify_add_watch lchown lgetxattr link linkat listxattr llistxattr \
         lremovexattr lsetxattr lstat mkdir mkdirat mknod mknodat mount newfstatat open openat \
         openat2 readlink readlinkat removexattr rename renameat renameat2 rmdir setxattr stat \
         statfs statx symlink symlinkat truncate umount2 unlink unlinkat utime utimensat utimes",
    ),
    ("inode_setattr", "fchmod fchown ftruncate"),
    ("mmap_file", "mmap"),
    ("perf_event_open", "perf_event_open"),
    ("sb_statfs", "fstatfs"),
    ("socket_accept", "accept accept4"),
    ("socket_bind", "bind"),
    ("socket_connect", "connect"),
    ("socket_create", "socket socketpair"),
    ("socket_getpeername", "getpeername"),
    ("socket_getsockname", "getsockname"),
    ("socket_getsockopt", "getsockopt"),
    ("socket_listen", "listen"),
    ("socket_recvmsg", "recvfrom recvmmsg recvmsg"),
    ("socket_sendmsg", "sendmmsg sendmsg sendto"),
    ("socket_setsockopt", "setsockopt"),
    ("socket_shutdown", "shutdown"),
    ("task_alloc", "clone clone3 fork vfork"),
    ("task_fix_setgid", "setgid setregid"),
    ("task_fix_setuid", "setreuid setuid"),
    (
        "task_kill",
        "kill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo tgkill tkill",
    ),
    ("task_setnice", "setpriority"),
    ("task_setpgid", "setpgid"),
    ("task_setrlimit", "setrlimit"),
    ("task_setscheduler", "sched_setaffinity sched_setscheduler"),
];

pub fn cover(number: u32) -> bool {
    let mut names = HOOKS.iter().flat_map(|(_, calls)| calls.split_whitespace());
    names.any(|name| syscalls::name(number) == Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_call_exists() {
        for name in HOOKS.iter().flat_map(|(_, calls)| calls.split_whitespace()) {
            assert!(syscalls::number(name).is_some_and(cover), "{name}");
        }
    }
}
