//! The ways to each ability, written down apart from the product's own table.

/// An ability, and a call with its arguments. One that is no number is a path.
#[rustfmt::skip]
pub const ROUTES: &[(&str, &str)] = &[
    ("run-programs", "execve /bin/true"), ("run-programs", "execveat -100 /bin/true"),
    ("start-processes", "fork"), ("start-processes", "vfork"), ("start-processes", "clone 17"),
    ("start-processes", "clone 0x4111"), ("start-processes", "clone3"),
    ("make-code", "mmap 0 4096 7 0x22 -1"), ("make-code", "mmap 0 4096 4 0x22 -1"),
    ("make-code", "mprotect 0 0 5"), ("make-code", "pkey_mprotect 0 0 5 -1"),
    ("make-code", "shmat -1 0 0100000"), ("make-code", "personality 0x400000"),
    ("connect", "connect 1"), ("connect", "sendto 1 x 1 0x20000000"),
    ("connect", "sendmsg 1 0 0x20000000"), ("connect", "sendmmsg 1 0 0 0x20000000"),
    ("connect", "sendto 1 x 1 0 address 16"),
    ("listen", "bind 1"), ("listen", "listen 1"),
    ("read-files", "open file 0"), ("read-files", "openat -100 file 0"),
    ("read-files", "openat2 -100 file"), ("read-files", "open_by_handle_at -100"),
    ("write-files", "open file 1"), ("write-files", "openat -100 file 2"),
    ("write-files", "openat -100 made 0100 0644"), ("write-files", "openat -100 file 01000"),
    ("write-files", "creat made 0644"), ("write-files", "truncate file 0"),
    ("write-files", "unlink file"), ("write-files", "unlinkat -100 file"),
    ("write-files", "rename file made"), ("write-files", "renameat2 -100 file -100 made"),
    ("write-files", "link file made"), ("write-files", "symlink file made"),
    ("write-files", "mkdir made 0755"), ("write-files", "mknod made 010644"),
    ("write-files", "chmod file 0"), ("write-files", "fchmodat -100 file 0"),
    ("write-files", "fchmod 1 0600"), ("write-files", "chown file -1 -1"),
    ("write-files", "utimensat -100 file"), ("write-files", "setxattr file user.x x 1"),
    ("change-user", "setuid 1"), ("change-user", "setreuid 1 1"), ("change-user", "setresuid 1 1 1"),
    ("change-user", "setfsuid 1"), ("change-user", "setgid 1"), ("change-user", "setregid 1 1"),
    ("change-user", "setresgid 1 1 1"), ("change-user", "setfsgid 1"),
    ("change-user", "setgroups 0"), ("change-user", "capset"),
    ("control-processes", "ptrace 16 -1"), ("control-processes", "process_vm_writev -1"),
    ("control-processes", "process_vm_readv -1"), ("control-processes", "pidfd_getfd -1"),
    ("signal-others", "kill 0 0"), ("signal-others", "rt_sigqueueinfo -1"),
    ("signal-others", "rt_tgsigqueueinfo -1"), ("signal-others", "pidfd_send_signal -1"),
    ("signal-others", "fcntl 1 8 0"), ("signal-others", "ioctl 1 0x8901"),
    ("namespaces", "unshare 0x10000000"), ("namespaces", "setns -1"), ("namespaces", "chroot file"),
    ("namespaces", "mount file file"), ("namespaces", "fsopen none"), ("namespaces", "clone3"),
    ("namespaces", "clone 0x10000011"), ("namespaces", "clone 0x40010900"),
    ("rare-kernel-interfaces", "bpf -1"), ("rare-kernel-interfaces", "io_uring_setup"),
    ("rare-kernel-interfaces", "io_uring_enter -1"), ("rare-kernel-interfaces", "userfaultfd -1"),
    ("rare-kernel-interfaces", "perf_event_open"), ("rare-kernel-interfaces", "keyctl -1"),
    ("rare-kernel-interfaces", "add_key"), ("rare-kernel-interfaces", "finit_module -1"),
    ("rare-kernel-interfaces", "socket 17 3 0"), ("rare-kernel-interfaces", "socket 16 3 12"),
    ("rare-kernel-interfaces", "socketpair 30 1 0"), ("rare-kernel-interfaces", "ioctl 1 0x5412"),
    ("rare-kernel-interfaces", "ioctl 1 0x100005412"),
];

/// The number of a route's call, and its arguments, with a pointer for each path.
#[track_caller]
pub fn parse_route(route: &str) -> (u32, [u64; 6]) {
    let mut words = route.split(' ');
    let number = syscomb_policy::syscalls::number(words.next().unwrap()).unwrap();
    let value = |word: &str| match (word.strip_prefix("0x"), word.strip_prefix('0')) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).unwrap(),
        (_, Some(digits)) => u64::from_str_radix(digits, 8).unwrap_or(0),
        _ => word.parse::<i64>().map_or(0x7000_0000, i64::cast_unsigned),
    };
    (
        number,
        std::array::from_fn(|_| words.next().map_or(0, value)),
    )
}
