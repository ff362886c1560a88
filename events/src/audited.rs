//! What an audit needs from the interposer: a few syscalls, and what they alone do not tell.

use libc::*;

/// What is posted for an audit alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditNote<'a> {
    /// Comes before a call that names a file or an address. The thread may die in the call, and
    /// the call may move the directories that its paths start from.
    Begun {
        number: u32,
        args: [u64; 6],
        /// From [`crate::capture`].
        captured: &'a [u8],
        bases: [Option<Base<'a>>; 2],
        /// While the thread waits for the collector to name its bases, this address holds the
        /// event's time. Zero if it does not wait.
        waiting_at: u64,
    },
    /// A file that was opened to start the program, before the library ran.
    Loaded(&'a [u8]),
    Gap(Gap),
}

/// What a relative path starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Base<'a> {
    /// Or `AT_FDCWD`.
    pub descriptor: i32,
    /// The kernel's name for it, from the process's root. Empty if the library could not ask.
    pub path: &'a [u8],
}

/// Why events are missing from a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Exec,
    Exit,
    IoUring,
    I386,
    Datagram,
    Namespace,
}

impl Gap {
    pub const ALL: [Gap; 6] = [
        Gap::Exec,
        Gap::Exit,
        Gap::IoUring,
        Gap::I386,
        Gap::Datagram,
        Gap::Namespace,
    ];

    /// As the record spells it.
    pub fn name(self) -> &'static str {
        match self {
            Gap::Exec => "exec",
            Gap::Exit => "exit",
            Gap::IoUring => "io_uring",
            Gap::I386 => "i386",
            Gap::Datagram => "datagram",
            Gap::Namespace => "namespace",
        }
    }
}

/// Whether the call is preceded by [`AuditNote::Begun`].
#[expect(non_upper_case_globals)]
pub fn is_announced(number: u32) -> bool {
    matches!(
        number.into(),
        SYS_open
            | SYS_openat
            | SYS_openat2
            | SYS_creat
            | SYS_open_by_handle_at
            | SYS_mkdir
            | SYS_mkdirat
            | SYS_mknod
            | SYS_mknodat
            | SYS_link
            | SYS_linkat
            | SYS_symlink
            | SYS_symlinkat
            | SYS_rename
            | SYS_renameat
            | SYS_renameat2
            | SYS_unlink
            | SYS_unlinkat
            | SYS_rmdir
            | SYS_bind
            | SYS_connect
            | SYS_execve
            | SYS_execveat
            | SYS_chroot
    )
}

#[expect(non_upper_case_globals)]
pub fn is_audited(number: u32) -> bool {
    is_announced(number)
        || matches!(
            number.into(),
            SYS_accept | SYS_accept4 | SYS_exit_group
                | SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork
                // Fast Open connects in these.
                | SYS_sendto | SYS_sendmsg | SYS_sendmmsg
                // Only its parent hears of a process that a signal kills.
                | SYS_wait4 | SYS_waitid
                // These can begin a gap.
                | SYS_io_uring_setup | SYS_io_uring_enter | SYS_unshare | SYS_setns
                // These decide which bound socket a descriptor stands for.
                | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl | SYS_close | SYS_close_range
        )
}
