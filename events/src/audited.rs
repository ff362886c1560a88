//! The syscalls that an audit in the interposer has to see.

use libc::*;

#[expect(non_upper_case_globals)]
pub fn is_audited(number: u32) -> bool {
    matches!(
        number.into(),
        SYS_open | SYS_openat | SYS_openat2 | SYS_creat | SYS_open_by_handle_at
            | SYS_mkdir | SYS_mkdirat | SYS_mknod | SYS_mknodat
            | SYS_link | SYS_linkat | SYS_symlink | SYS_symlinkat
            | SYS_rename | SYS_renameat | SYS_renameat2
            | SYS_unlink | SYS_unlinkat | SYS_rmdir
            | SYS_bind | SYS_accept | SYS_accept4 | SYS_connect
            | SYS_execve | SYS_execveat | SYS_exit_group
            | SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork
            // What is done through a ring is a gap in the record.
            | SYS_io_uring_setup
            // These decide what a relative path or a descriptor stands for.
            | SYS_chdir | SYS_fchdir | SYS_chroot | SYS_unshare | SYS_memfd_create
            | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl | SYS_close | SYS_close_range
            | SYS_wait4
    )
}
